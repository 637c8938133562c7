"""The HMM's Gaussians as a frame model."""

from typing import Literal

from torch import Tensor

from phonetorch.models.frames.base import FrameModel, FrameScores
from phonetorch.models.gaussian.hmm import HMM

# Densities of many dimensions are surer than a network by about this factor.
SURENESS = 2.5


class FrameHMM(FrameModel, HMM):
    """Each state's mixture gives a frame's likelihood."""

    states: Literal[3] = 3

    def hear(self, values: Tensor) -> FrameScores:
        densities = self.mixtures.densities().every(self.mixtures.expand(values))
        states = densities.flatten(0, 1).T.float()
        nothing = states.new_zeros(len(values), self.classes)
        states = (states - states.amax(1, keepdim=True)) / SURENESS
        return FrameScores(states, nothing, nothing, nothing[:, 0])
