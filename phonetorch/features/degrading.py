"""Copies of recordings as if made in a room, in noise or over a telephone, to train on."""

import math
import zlib
from collections.abc import Iterable, Iterator

import numpy as np
import torch
from torch import Tensor

from phonetorch.features.narrowing import narrowed
from phonetorch.features.spectral import fast_length

# The number of a recording's narrow-band copy. 0 is itself, and the degraded ones follow.
NARROW = 1
# The chance of each fault.
REVERBERANT, NOISY, BABBLING, TELEPHONED = 0.5, 0.65, 0.2, 0.3
# Seconds in which a room's echo falls by 60 dB, and the direct sound's lead over it in dB.
REVERBERATION_TIMES, DIRECT_LEADS = (0.15, 0.9), (-4.0, 12.0)
# The speech's lead in dB.
NOISE_LEADS, BABBLE_LEADS = (3.0, 30.0), (10.0, 25.0)
VOICES, COLOUR_TERMS = 4, 6


def copied(pieces: Iterable[Tensor], sample_rate: int, copy: int) -> Iterable[Tensor]:
    """Copy number `copy`. It is drawn from the recording's own samples, and keeps its timing."""
    if copy <= NARROW:
        return narrowed(pieces, sample_rate) if copy else pieces
    return _degraded(pieces, sample_rate, copy)


def _degraded(pieces: Iterable[Tensor], rate: int, copy: int) -> Iterator[Tensor]:
    for piece in filter(len, pieces):
        rng = np.random.default_rng([zlib.crc32(piece[:rate].numpy().data), copy])
        sound = _reverberated(piece, rate, rng) if rng.random() < REVERBERANT else piece
        if rng.random() < BABBLING:
            # Played backwards, the recording has a voice's spectrum and says nothing.
            voices = [sound.flip(0).roll(int(rng.integers(len(sound)))) for _ in range(VOICES)]
            sound = sound + _scaled(torch.stack(voices).sum(0), sound, rng.uniform(*BABBLE_LEADS))
        if rng.random() < NOISY:
            noise = _noise(len(sound), rate, rng)
            sound = sound + _scaled(noise, sound, rng.uniform(*NOISE_LEADS))
        sound = _scaled(sound, piece, 0.0)
        yield from narrowed([sound], rate) if rng.random() < TELEPHONED else [sound]


def _scaled(sound: Tensor, other: Tensor, lead: float) -> Tensor:
    """The sound, so many dB below the other."""
    return sound * (other.norm() / sound.norm().clamp(min=1e-9) * 10 ** (-lead / 20))


def _white(samples: int, rng: np.random.Generator) -> Tensor:
    return torch.from_numpy(rng.standard_normal(samples, np.float32))


def _reverberated(sound: Tensor, rate: int, rng: np.random.Generator) -> Tensor:
    length = math.ceil(rng.uniform(*REVERBERATION_TIMES) * rate)
    echo = _white(length, rng) * torch.logspace(0, -3, length, device="cpu")
    response = _scaled(echo, echo.new_ones(1), rng.uniform(*DIRECT_LEADS))
    response[0] += 1
    size = fast_length(len(sound) + length)
    spectrum = torch.fft.rfft(sound, size) * torch.fft.rfft(response, size)
    return torch.fft.irfft(spectrum, size)[: len(sound)]


def _noise(samples: int, rate: int, rng: np.random.Generator) -> Tensor:
    """From white to brown, with bumps in its spectrum, and a level that may swell."""
    size = fast_length(max(samples, rate))
    octaves = torch.fft.rfftfreq(size, 1 / rate, device="cpu").div_(100).log1p_()
    gain = -rng.uniform(0, 1) * octaves
    for term in range(1, COLOUR_TERMS):
        gain += rng.normal(0, 0.3) * torch.cos(octaves * term + rng.uniform(0, math.tau))
    noise = torch.fft.irfft(torch.fft.rfft(_white(size, rng)) * gain.exp_(), size)[:samples]
    phase = torch.arange(samples, device="cpu") * (math.tau * rng.uniform(0.1, 3) / rate)
    return noise * (1 + max(rng.uniform(-0.8, 0.8), 0) * phase.sin_())
