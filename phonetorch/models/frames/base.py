"""The contract of a frame model."""

from typing import ClassVar, NamedTuple

from torch import Tensor

from phonetorch.core.errors import InputError
from phonetorch.models.base import Model

# Of each phone, from left to right.
STATES = 3


class FrameScores(NamedTuple):
    """Log-likelihood ratios for each frame. Those that a model has no view on are 0.

    Attributes:
        states: For being in each state, shape (frames, classes * 3).
        previous: For the class of the segment before the frame's own, shape (frames, classes).
        following: For that of the segment after it.
        boundary: For a segment's beginning with this frame, shape (frames).
    """

    states: Tensor
    previous: Tensor
    following: Tensor
    boundary: Tensor


class FrameModel(Model):
    """It learns from segments, as a classifier's model does, and then needs no boundaries."""

    group: ClassVar[str] = "frame model"
    takes_frames: ClassVar[bool] = True

    def setup(self) -> None:
        super().setup()
        if self.balance:
            raise InputError("model.balance is for classifiers: a recogniser needs the priors.")

    def hear(self, values: Tensor) -> FrameScores:
        """Score consecutive transformed frames, shape (frames, dims)."""
        raise NotImplementedError
