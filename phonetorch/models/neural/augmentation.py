"""Random changes to stretches of frames, as other voices and channels would make."""

from dataclasses import dataclass

import torch
from torch import Tensor

COLOUR_TERMS = 5
MASKED_BAND_RUNS, MASKED_FRAME_RUN = 2, 4
# Of the warp, which also bends the frequency axis by this share.
RIPPLE = 0.1


@dataclass(frozen=True)
class Augmentable:
    """Excerpts end to end. Each is changed in its own way.

    Attributes:
        values: Shape (frames, dims).
        owner: Each frame's excerpt, of `count`.
    """

    values: Tensor
    owner: Tensor
    count: int

    def random(self, columns: int = 1) -> Tensor:
        """Uniform numbers from -1 to 1, a row for each excerpt."""
        return torch.rand(self.count, columns, device=self.values.device) * 2 - 1

    def uniform(self, columns: int) -> Tensor:
        """The same from 0 to 1."""
        return self.random(columns) / 2 + 0.5

    def disturb(self, standardized: Tensor, colour: float, mask: float) -> Tensor:
        """Add a random channel, and blank some runs of bands and of frames."""
        frames, dims = standardized.shape
        device = standardized.device
        band = torch.arange(dims, device=device) / dims

        centres = self.uniform(MASKED_BAND_RUNS)[..., None]
        reaches = self.uniform(MASKED_BAND_RUNS)[..., None] * mask / (2 * MASKED_BAND_RUNS)
        kept = ((band - centres).abs() >= reaches).all(1)

        cosines = torch.cos(torch.arange(COLOUR_TERMS, device=device)[:, None] * band * torch.pi)
        gain = (1 + colour * self.random()) * kept
        offset = colour * self.random(COLOUR_TERMS) @ cosines * kept
        coloured = torch.addcmul(offset[self.owner], standardized, gain[self.owner])

        heard = torch.rand(frames // MASKED_FRAME_RUN, device=device) >= mask
        return coloured * heard.repeat_interleave(MASKED_FRAME_RUN)[:, None]

    def warped(self, warp: float) -> Tensor:
        """The frames with their bands moved, as by a vocal tract of another length."""
        values, dims = self.values, self.values.shape[1]
        if not warp or dims < 2:
            return values
        band = torch.arange(dims, device=values.device) / dims
        shift = self.random() * scaling(band)
        ripple = self.random() * RIPPLE * torch.sin(2 * torch.pi * band)
        return moved(values, (warp * (shift + ripple))[self.owner])


def scaling(band: Tensor) -> Tensor:
    """On an auditory scale, scaling the frequencies shifts all but the lowest bands alike."""
    return (2 * band).clamp(max=0.5)


def moved(values: Tensor, shifts: Tensor) -> Tensor:
    """Frames (frames, dims), with each band read so many shares of the whole axis higher."""
    dims = values.shape[1]
    position = (torch.arange(dims, device=values.device) + shifts * dims).clamp_(0, dims - 1.001)
    below = position.long().expand_as(values)
    return values.gather(1, below).lerp_(values.gather(1, below + 1), position.frac())
