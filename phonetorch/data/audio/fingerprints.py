"""Knowing a recording by its sound, in any format, at any level and from any offset.

A mark lies at each steep rise in loudness, and so moves with the sound. It describes how the fine
structure of the spectrum changes over the next fifth of a second. That is chance detail: a copy
keeps it, and a second utterance of the same words by the same person does not. Only the signs of
256 fixed random sums are kept, which is far too little to rebuild the speech.

Saved models hold marks, so a change to how they are made needs a new format.
"""

import hashlib
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view

from phonetorch.data.audio.decoding import LEVEL

# Every telephone line and codec keeps the band below half of this rate.
RATE = 6000
# Loudness is followed in blocks of 2 ms and smoothed over 50, and marks lie 60 ms apart at least.
BLOCK, SMOOTHING, SPACING = 12, 25, 30
# Frames of 32 ms, 16 ms apart, each with the bins from 375 to 2,470 Hz.
WINDOW, HOP, FRAMES = 192, 96, 12
BINS = np.arange(12, 79)
# A logarithm would give the weak bins, which codecs change, the weight of the strong ones.
EXPONENT = 0.3
FAINTEST = LEVEL / 10
BITS = 256
MARK = np.dtype([("millisecond", "<i4"), ("bits", "<u8", 4)])

# Marks that differ in no more bits than this are alike. Unrelated ones differ in 128.
MOST_DIFFERENT_BITS = 64
# Marks are sorted by each 16th of their bits in turn, and compared with this many that follow.
ORDERS, NEIGHBOURS = 16, 4
SLACK_MILLISECONDS = 12
# A shared stretch goes on over gaps of this many milliseconds between like marks.
LONGEST_GAP = 2500
LONG_RUN = 6
# A shorter cut from a recording may hold no whole mark.
SHORTEST_CUT_SECONDS = 0.4
# Each like mark adds the bits that it has to spare to the evidence, and each other mark costs some.
LEAST_EVIDENCE, COST_OF_UNLIKE = 30, 15


class Match(NamedTuple):
    """From `start` to `end`, recording `first` sounds as `second` does `shift` seconds later."""

    first: int
    second: int
    start: float
    end: float
    shift: float

    @classmethod
    def whole(cls, first: int, second: int) -> "Match":
        return cls(first, second, -np.inf, np.inf, 0.0)

    def reversed(self) -> "Match":
        start, end = self.start + self.shift, self.end + self.shift
        return Match(self.second, self.first, start, end, -self.shift)


def find_marks(piece: np.ndarray, sample_rate: int, offset: float) -> np.ndarray:
    """The marks of a piece at the usual level, which begins `offset` seconds into a recording."""
    margin = WINDOW + HOP * (FRAMES + 1)
    wave = np.pad(soxr.resample(piece, sample_rate, RATE, "LQ"), margin)
    # Differencing weighs the formants above the pitch, which a telephone removes.
    blocks = np.diff(wave)[: (len(wave) - 1) // BLOCK * BLOCK].reshape(-1, BLOCK)
    smoothing = np.hanning(SMOOTHING)
    power = np.convolve(np.einsum("bt,bt->b", blocks, blocks), smoothing / smoothing.sum(), "same")
    rise = np.convolve(np.gradient(np.sqrt(power)), smoothing, "same")
    peaks = 1 + np.flatnonzero((rise[1:-1] > rise[:-2]) & (rise[1:-1] >= rise[2:]))
    around = sliding_window_view(np.pad(rise, SPACING), 2 * SPACING + 1)[peaks]
    starts = peaks[rise[peaks] >= around.max(1, initial=1e-9)] * BLOCK
    # Sound that is there from the first sample rises just before it.
    inside = (starts >= margin - SMOOTHING * BLOCK) & (starts < len(wave) - margin - WINDOW)
    starts = starts[inside]

    frames = sliding_window_view(wave, WINDOW)[starts[:, None] + HOP * np.arange(1, FRAMES + 1)]
    loud = np.einsum("mft,mft->m", frames, frames) > FAINTEST**2 * FRAMES * WINDOW
    spectra = np.fft.rfft(frames[loud] * np.hanning(WINDOW).astype(np.float32))[..., BINS]
    levels = (np.abs(spectra) * BINS.astype(np.float32)) ** (2 * EXPONENT)
    detail = np.diff(np.diff(levels), axis=1).reshape(len(levels), len(_signs()))
    marks = np.empty(len(detail), MARK)
    marks["millisecond"] = np.round(1000 * (offset + (starts[loud] - margin) / RATE))
    marks["bits"] = np.packbits(detail @ _signs() > 0, axis=1).view("<u8")
    return marks if len(marks) or offset or not piece.any() else _mark_of_samples(piece)


def _mark_of_samples(piece: np.ndarray) -> np.ndarray:
    """For a lone fricative, say, which has no other mark. Only a lossless copy has the same."""
    mark = np.zeros(1, MARK)
    mark["bits"] = np.frombuffer(hashlib.sha256((piece > 0).data).digest(), "<u8")
    return mark


@cache
def _signs() -> np.ndarray:
    """A random matrix of 1 and -1. A hash, unlike a generator, is the same in every release."""
    values = (FRAMES - 1) * (len(BINS) - 1)
    stream = np.frombuffer(hashlib.shake_128(b"marks").digest(values * BITS // 8), np.uint8)
    return np.unpackbits(stream).reshape(values, BITS).astype(np.float32) * 2 - 1


def find_matches(recordings: Sequence[np.ndarray], known: int = 0) -> Iterator[Match]:
    """The stretches that any two of these recordings' marks share, with `first` < `second`.

    Args:
        known: If given, only this many at the start are compared with the rest.
    """
    marks = np.concatenate([np.empty(0, MARK), *recordings])
    owner = np.repeat(np.arange(len(recordings)), [len(own) for own in recordings])
    a, b = _like_pairs(marks["bits"], owner >= known if known else owner)
    shifts = marks["millisecond"][b] - marks["millisecond"][a]
    previous = None
    for first, second, shift in np.unique(
        np.stack([owner[a], owner[b], shifts], 1), axis=0
    ).tolist():
        if (
            previous
            and previous[:2] == (first, second)
            and shift - previous[2] < SLACK_MILLISECONDS
        ):
            continue
        previous = first, second, shift
        for start, end in _shared(recordings[first], recordings[second], shift):
            yield Match(first, second, start / 1000, end / 1000, shift / 1000)


def _distance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("mw->m", np.bitwise_count(a ^ b).astype(np.int16))


def _like_pairs(bits: np.ndarray, group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Most pairs of like marks from different groups, in time that grows as n log n."""
    halves = np.ascontiguousarray(bits).view("<u2").astype(np.uint32)
    pairs = [np.empty((2, 0), np.int64)]
    for turn in range(ORDERS):
        order = np.argsort(halves[:, turn] << 16 | halves[:, (turn + 1) % ORDERS], kind="stable")
        ordered = bits[order]
        for step in range(1, NEIGHBOURS + 1):
            like = np.flatnonzero(_distance(ordered[:-step], ordered[step:]) <= MOST_DIFFERENT_BITS)
            pairs.append(np.sort([order[like], order[like + step]], axis=0))
    a, b = np.concatenate(pairs, 1)
    return a[group[a] != group[b]], b[group[a] != group[b]]


def _shared(first: np.ndarray, second: np.ndarray, shift: int) -> Iterator[tuple[int, int]]:
    """The stretches of `first`, in milliseconds, in which its marks recur at this shift."""
    times, later = first["millisecond"], second["millisecond"] - shift
    twin = np.searchsorted(later, times - 2 * SLACK_MILLISECONDS).clip(max=len(later) - 1)
    near = np.abs(later[twin] - times) <= 2 * SLACK_MILLISECONDS
    likeness = (MOST_DIFFERENT_BITS - _distance(first["bits"], second["bits"][twin])) * near
    like = np.flatnonzero(likeness > 0)
    fewest = min(len(first), len(second))
    for run in np.split(like, 1 + np.flatnonzero(np.diff(times[like]) > LONGEST_GAP)):
        # A short run counts only if it is much of a recording, which must then agree throughout.
        compared = run[-1] - run[0] + 1 if len(run) >= LONG_RUN else fewest
        unlike = compared - len(run)
        if likeness[run].sum() - COST_OF_UNLIKE * unlike >= LEAST_EVIDENCE:
            yield int(times[run[0]]) - LONGEST_GAP, int(times[run[-1]]) + LONGEST_GAP
