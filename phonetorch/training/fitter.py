"""Fitting one transform or one model. Lightning takes seconds to import, so it waits for a loop."""

import time
from typing import Any

import torch
from torch import Tensor

from phonetorch.core.process import undisturbed
from phonetorch.core.tensor_files import State, keep, kept
from phonetorch.features.store import Recall, no_recall
from phonetorch.models.base import Model
from phonetorch.models.fitting import Examples
from phonetorch.ops.frames import Frames
from phonetorch.training.context import FitContext
from phonetorch.transforms.base import Transform

WORTH_KEEPING_SECONDS = 2.0


class Fitter(FitContext):
    """What classifiers know as `Fitting`, and models as `Loops`."""

    @torch.no_grad()
    def fit_transform(
        self, transform: Transform, x: Tensor | Frames, y: Tensor, recall: Recall = no_recall
    ) -> None:
        rows, classes = _sample(x, y, transform.most_frames) if isinstance(x, Frames) else (x, y)
        estimate = transform.estimate_on_frames if isinstance(x, Frames) else transform.estimate

        def compute() -> State:
            with self.seeded(rows.device):
                estimate(rows, classes)
            return transform.state_dict()

        if recall is no_recall:
            compute()
        else:
            transform.load_state_dict(recall(transform, [rows, classes, self.seed], compute))

    def fit_model(self, model: Model, examples: Examples) -> Tensor | None:
        """Validation rows set the epochs and the calibration. Without them, the model keeps those
        that it has.

        Returns:
            The validation rows' log-probabilities.
        """
        model.admit(len(examples.y))
        validation, finished = examples.validation, self.checkpoint(".safetensors")
        if finished and (state := kept(finished)):
            model.load_state_dict(state)
            with torch.no_grad():
                return validation and model(validation[0])

        began, log_p = time.monotonic(), None
        with self.seeded(model.device):
            model.learn(examples, self)
        if validation:
            with torch.no_grad():
                log_p = model.calibrate(model.scores(validation[0]), validation[1], examples.y)
        if finished and time.monotonic() - began > WORTH_KEEPING_SECONDS:
            keep(finished, model.state_dict(), durable=True)
        return log_p

    @undisturbed()
    def descend(self, network: Any, examples: Examples, finetuning: bool) -> None:
        from phonetorch.training.gradient import GradientModule
        from phonetorch.training.loop import run_loop

        run_loop(GradientModule(network, examples, self.seed, finetuning), self)

    @undisturbed()
    def maximize(self, model: Any, examples: Examples) -> None:
        from phonetorch.training.loop import run_loop
        from phonetorch.training.statistics import StatisticsModule

        run_loop(StatisticsModule(model, examples), self)


@undisturbed()
def warm_up(model: Any) -> None:
    """Pay for imports now, so that they do not count as the first fit's time."""
    if model.loop:
        import phonetorch.training.loop  # noqa: F401


def _sample(frames: Frames, y: Tensor, most: int) -> tuple[Tensor, Tensor]:
    index, segment = frames.inside()
    stride = -(-len(index) // most)
    return frames.values[index[::stride]], y[segment[::stride]]
