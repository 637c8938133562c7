"""Narrow-band copies of recordings, from which a network learns to cope with telephone speech."""

import zlib
from collections.abc import Iterable, Iterator

import numpy as np
import torch
from torch import Tensor

from phonetorch.data.audio.bands import TELEPHONE
from phonetorch.features.spectral import fast_length

# The upper edges of the copies' bands, from a telephone line's to that of audio at 8 kHz.
LOWEST_EDGE, HIGHEST_EDGE = TELEPHONE, 4100.0
# This share of the copies ends anywhere above that, as audio at 11 or 16 kHz does.
WIDER_SHARE = 0.15
# This share also loses the lowest frequencies, up to a cutoff in this range.
HIGH_PASSED_SHARE = 0.4
CUTOFFS = (150.0, 350.0)


def narrowed(pieces: Iterable[Tensor], sample_rate: int) -> Iterator[Tensor]:
    """A recording through a random band-pass filter, at the level that it had.

    The filter is drawn from the recording's own samples, so it depends on no other recording.
    """
    edge = cutoff = 0.0
    for piece in filter(len, pieces):
        if not edge:
            edge, cutoff = _draw(zlib.crc32(piece[:sample_rate].numpy().data), sample_rate / 2)
        size = fast_length(len(piece) + sample_rate // 100)
        hertz = torch.fft.rfftfreq(size, 1 / sample_rate, device=piece.device)
        gain = ((edge - hertz) / (0.08 * edge)).clamp_(0, 1).square_()
        if cutoff:
            gain *= (hertz / cutoff).clamp_(max=1).pow_(4)
        copy = torch.fft.irfft(torch.fft.rfft(piece, size).mul_(gain), size)[: len(piece)]
        yield copy.mul_(piece.norm() / copy.norm().clamp(min=1e-9))


def _draw(seed: int, nyquist: float) -> tuple[float, float]:
    """The band's upper edge, and its lower one or 0."""
    rng = np.random.default_rng(seed)
    if rng.random() < WIDER_SHARE:
        return rng.uniform(HIGHEST_EDGE, max(0.85 * nyquist, HIGHEST_EDGE)), 0.0
    cutoff = rng.uniform(*CUTOFFS) if rng.random() < HIGH_PASSED_SHARE else 0.0
    return rng.uniform(LOWEST_EDGE, HIGHEST_EDGE), cutoff
