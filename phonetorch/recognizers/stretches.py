"""Recordings as a recogniser takes them: in stretches of some seconds, cut where it is quiet."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import avg_pool1d, max_pool1d

from phonetorch.recognizers.cues import resampled, speech_in

# In frames. A cut lies in the middle of the quietest run of the third length.
SHORTEST, LONGEST, QUIET = 800, 2400, 21
# A stretch's mean is drawn towards the training speech's, as if by this many frames.
MEAN_PRIOR = 50.0
# No phone lies further than this many frames from a loud one.
NEAR = 50


@dataclass(frozen=True)
class Stretch:
    """The frames of one of a store's recordings from `first` on, and which of them are `loud`."""

    recording: int
    first: int
    values: Tensor
    loud: Tensor

    def __len__(self) -> int:
        return len(self.values)

    @property
    def silent(self) -> Tensor:
        """Whether each frame is too far from any loud one to be speech."""
        return max_pool1d(self.loud[None].float(), 2 * NEAR + 1, 1, NEAR)[0] == 0

    def normalized(self, usual: Tensor) -> Self:
        """Less the mean of its loud frames. A lone word keeps much of its own colour."""
        weights = self.loud.float()
        mean = (weights @ self.values + MEAN_PRIOR * usual) / (weights.sum() + MEAN_PRIOR)
        return replace(self, values=self.values - mean)


def stretches_of(recording: int, bands: Tensor, frames: Tensor, step: float) -> Iterator[Stretch]:
    """From a recording's log mel `bands`, and a front end's `frames`, `step` to each of those."""
    power, frames, first = bands.exp(), resampled(frames, len(bands), step), 0
    while first < len(power):
        stop = len(power)
        if stop - first > LONGEST:
            levels = power[first + SHORTEST : min(first + LONGEST, stop - SHORTEST // 2)].sum(1)
            quietest = int(avg_pool1d(levels[None], QUIET, 1).argmin())
            stop = first + SHORTEST + quietest + QUIET // 2
        yield Stretch(recording, first, frames[first:stop], speech_in(power[first:stop]))
        first = stop


def loud_mean(stretches: list[Stretch]) -> Tensor:
    sums = torch.stack([stretch.loud.float() @ stretch.values for stretch in stretches]).sum(0)
    return sums / torch.stack([stretch.loud.sum() for stretch in stretches]).sum().clamp(min=1)
