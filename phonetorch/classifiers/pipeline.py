"""One way through: features, pooling, transform and model."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from phonetorch.classifiers.base import Classifier
from phonetorch.classifiers.speech import Speech
from phonetorch.data.records import Utterance
from phonetorch.features.narrowing import HIGHEST_EDGE
from phonetorch.models.calibration import Calibration
from phonetorch.models.neural.network import Network
from phonetorch.ops.frames import Frames


class Pipeline(Classifier):
    def setup(self) -> None:
        super().setup()
        self.sentences: Tensor = nn.Buffer(torch.tensor(False))

    def adapt(self, utterances: Sequence[Utterance]) -> None:
        """Settle `normalize="auto"`: do nearly all of these recordings hold enough sounds?"""
        long = [u.duration >= 1.5 and len(u.segments) + len(u.context) >= 10 for u in utterances]
        self.sentences.fill_(sum(long) >= 0.9 * len(long))
        self.restored()

    def restored(self) -> None:
        if self.features.normalize == "auto":
            self.features.normalize = "recording" if self.sentences else "none"

    def pipelines(self) -> list["Pipeline"]:
        return [self]

    @property
    def deltas(self) -> int:
        return self.model.default_deltas if self.features.deltas is None else self.features.deltas

    @property
    def learns_narrow_band(self) -> bool:
        """Whether training takes narrow-band copies of the recordings too."""
        wide = self.sample_rate / 2 > HIGHEST_EDGE
        return wide and isinstance(self.model, Network) and self.model.narrow_band > 0

    def inputs(self, speech: Speech) -> Tensor | Frames:
        """What the transform takes: pooled vectors or, for a frame model, frames."""
        if self.model.takes_frames:
            return speech.frames(self.features, self.deltas)
        return speech.vectors(self.features, self.deltas, self.pooling)

    @torch.no_grad()
    def transformed(self, speech: Speech) -> Tensor | Frames:
        """What the model takes."""
        if self.model.takes_frames:
            return speech.frames(self.features, self.deltas, self.transform)
        return self.transform(self.inputs(speech))

    def scores(self, speech: Speech) -> Tensor:
        return self.model.scores(self.model.checked(self.transformed(speech)))

    @property
    def final_calibration(self) -> Calibration:
        return self.model.calibration

    def calibrate(self, scores: Tensor, y: Tensor, trained: Tensor) -> Tensor:
        return self.model.calibrate(scores, y, trained)

    def forward(self, speech: Speech) -> Tensor:
        return self.model(self.transformed(speech))

    def consistent(self) -> bool:
        return self.model.classes in (0, len(self.classes)) or not self.classes
