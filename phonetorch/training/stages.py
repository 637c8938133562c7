"""Fitting one transform or one model."""

import time
from typing import Any

import torch
from torch import Tensor, nn

from phonetorch.core.tensor_files import keep, kept
from phonetorch.models.base import Model
from phonetorch.models.gaussian.likelihood import Likelihood
from phonetorch.models.neural.network import Network
from phonetorch.ops.frames import Frames
from phonetorch.training.job import Job
from phonetorch.transforms.base import Transform

# Frames are many and alike, so a transform is fitted on an even sample of at most this many.
MOST_FRAMES = 250_000
WORTH_KEEPING_SECONDS = 2.0


@torch.no_grad()
def fit_transform(transform: Transform, x: Tensor | Frames, y: Tensor, job: Job) -> None:
    if isinstance(x, Frames):
        index, segment = x.inside()
        stride = -(-len(index) // MOST_FRAMES)
        x, y = x.values[index[::stride]], y[segment[::stride]]
    with job.seeded(x.device):
        transform.estimate(x, y)


def warm_up(model: Model) -> None:
    """Pay for imports now, so that they do not count as the first fit's time."""
    if isinstance(model, Network | Likelihood):
        import phonetorch.training.trainer  # noqa: F401


def fit_model(
    model: Model,
    x: Tensor | Frames,
    y: Tensor,
    validation: tuple[Any, Tensor] | None,
    job: Job,
    transform: nn.Module | None = None,
    finetuning: bool = False,
    narrow: Tensor | Frames | None = None,
) -> Tensor | None:
    """Fit on transformed rows. Validation rows set the epochs and the calibration; without
    them, the model keeps those that it has.

    Args:
        transform: For a network that takes frames, x comes untransformed, with this.
        narrow: For a network, x as it is in narrow-band copies of the recordings.

    Returns:
        The validation rows' log-probabilities.
    """
    model.admit(len(y))
    finished = job.checkpoint(".safetensors")
    if finished and (state := kept(finished)):
        model.load_state_dict(state)
        with torch.no_grad():
            return validation and model(validation[0])
    began, transform = time.monotonic(), transform or nn.Identity()
    with job.seeded(model.device):
        if not finetuning:
            row = (x.values if isinstance(x, Frames) else x)[:1]
            model.resize(transform(row).shape[1], int(y.max()) + 1)
        # Lightning takes seconds to import, so it waits for a model that needs it.
        if isinstance(model, Network):
            from phonetorch.training.gradient import GradientLearner
            from phonetorch.training.trainer import train

            settings = transform, validation, job.seed, finetuning, narrow
            train(GradientLearner(model, x, y, *settings), job)
        elif isinstance(model, Likelihood):
            from phonetorch.training.statistics import StatisticsLearner
            from phonetorch.training.trainer import train

            model.initialize(x, y)
            train(StatisticsLearner(model, x, y), job)
        else:
            model.estimate(x, y)
    opinions = None
    if validation:
        with torch.no_grad():
            opinions = model.calibrate(model.scores(validation[0]), validation[1], y)
    if finished and time.monotonic() - began > WORTH_KEEPING_SECONDS:
        keep(finished, model.state_dict(), durable=True)
    return opinions
