"""Subtracting the mean frame, which removes much of a microphone's and a voice's colour."""

import torch
from torch import Tensor

from phonetorch.ops.frames import Frames

BLOCK_FRAMES = 2**14


def less_recording_means(values: Tensor, lengths: Tensor) -> Tensor:
    """Packed frames (frames, dims), each less the mean of its own recording."""
    means = torch.segment_reduce(values, "mean", lengths=lengths, unsafe=True)
    return values - means.repeat_interleave(lengths, 0)


def less_speaker_means(frames: Frames, speakers: Tensor) -> Tensor:
    """The frames' values, each less the mean of all its speaker's segments.

    Args:
        speakers: Each recording's speaker, numbered from 0.
    """
    values, count = frames.values, int(speakers.max()) + 1
    index, _ = frames.everything().inside()
    owner = speakers[frames.recording_of(index)]
    sums = values.new_zeros(count, values.shape[1], dtype=torch.float64)
    for rows, owners in zip(index.split(BLOCK_FRAMES), owner.split(BLOCK_FRAMES), strict=True):
        sums.index_add_(0, owners, values[rows].double())
    means = sums / owner.bincount(minlength=count).clamp(min=1)[:, None]
    return values - means.float()[speakers].repeat_interleave(frames.offsets.diff(), 0)
