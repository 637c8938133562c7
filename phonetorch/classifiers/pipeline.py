"""One way through: features, pooling, transform and model."""

import torch
from torch import Tensor

from phonetorch.classifiers.base import Classifier
from phonetorch.classifiers.speech import Speech
from phonetorch.frames import Frames


class Pipeline(Classifier):
    def pipelines(self) -> list["Pipeline"]:
        return [self]

    def inputs(self, speech: Speech) -> Tensor | Frames:
        """What the transform takes: pooled vectors or, for a frame model, frames."""
        deltas = self.features.deltas
        deltas = self.model.default_deltas if deltas is None else deltas
        if self.model.takes_frames:
            return speech.frames(self.features, deltas)
        return speech.vectors(self.features, deltas, self.pooling)

    @torch.no_grad()
    def transformed(self, inputs: Tensor | Frames) -> Tensor | Frames:
        if isinstance(inputs, Frames):
            inputs = inputs.own_recordings()
            return inputs.with_values(self.transform(inputs.values))
        return self.transform(inputs)

    def forward(self, speech: Speech) -> Tensor:
        return self.model(self.transformed(self.inputs(speech)))
