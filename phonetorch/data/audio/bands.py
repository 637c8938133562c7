"""How high a recording's sound reaches, whatever its header says.

Upsampling and telephone lines leave a cliff in the long-term spectrum, with nothing above it. Crude
upsampling from 8 kHz, by repeating or interpolating samples, leaves a mirror image there instead.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

HERTZ_A_BIN = 125
MOST_FRAMES_A_PIECE = 1024
LOWEST_EDGE = 1500
# A cliff falls from the kilohertz before it to the four after it, within half a kilohertz.
BEFORE, WITHIN, AFTER = (hertz // HERTZ_A_BIN for hertz in (1000, 500, 4000))
# Decibels. A lone vowel can fall steeply by itself, so a short recording needs a higher cliff.
LEAST_DROP, LEAST_DROP_IF_SHORT = 27.0, 42.0
SHORT_SECONDS = 2.0
# The band ends where the level is this many decibels below that before the cliff.
EDGE_DROP = 15.0
# The bin of 4 kHz, and the distances from it at which the two sides are compared.
MIRROR, MIRRORED = 4000 // HERTZ_A_BIN, np.arange(3, 13)
LEAST_MIRROR_FRAMES = 20
# Whole speech has about 1, a mirror image 0.1, and one that a lossy codec has blurred 0.7.
MOST_ASYMMETRY, MOST_ASYMMETRY_IF_SHORT = 0.85, 0.5
# Audio that keeps less of a band than this is narrow for it.
LEAST_SHARE = 2 / 3
TELEPHONE = 3400.0
RATES = (4000, 6000, 8000, 11025, 12000, 16000, 22050)


def rate_for(edge: float) -> int:
    """The usual sample rate of audio whose band ends here. Filters blur the edge by a tenth."""
    return next((rate for rate in RATES if edge <= 1.1 * rate / 2), RATES[-1])


class Survey:
    """Gathers a recording's long-term spectrum piece by piece, from frames spread evenly."""

    def __init__(self, sample_rate: int) -> None:
        self.sample_rate, self.size = sample_rate, max(round(sample_rate / HERTZ_A_BIN), 2)
        self.energy, self.samples = np.zeros(self.size // 2 + 1), 0
        self.asymmetry = np.zeros(2)

    def add(self, piece: np.ndarray) -> None:
        self.samples += len(piece)
        if len(piece) < self.size:
            return
        step = max(len(piece) // MOST_FRAMES_A_PIECE, self.size)
        frames = sliding_window_view(piece, self.size)[::step]
        # Other windows would leak across the cliff.
        window = np.hanning(self.size).astype(np.float32) ** 2
        power = np.square(np.abs(np.fft.rfft(frames * window)))
        self.energy += power.mean(0, np.float64) * len(piece)
        if len(self.energy) > MIRROR + MIRRORED.max() and len(power) >= LEAST_MIRROR_FRAMES:
            self.asymmetry += _asymmetry(power)

    @property
    def band(self) -> float:
        """How high the sound reaches, in Hz."""
        seconds = self.samples / self.sample_rate
        edge = upper_edge(self.energy, self.sample_rate, seconds)
        most = MOST_ASYMMETRY_IF_SHORT if seconds < SHORT_SECONDS else MOST_ASYMMETRY
        mirrored = self.asymmetry[0] < most * self.asymmetry[1]
        return min(edge, MIRROR * HERTZ_A_BIN) if mirrored else edge


def _asymmetry(power: np.ndarray) -> np.ndarray:
    """How much the bins above `MIRROR` vary apart from their mirror images, and from other bins."""
    below, above = (np.log(power[:, MIRROR + side * MIRRORED] + 1e-30) for side in (-1, 1))
    ratios = np.stack([above - below, above - below[:, ::-1]])
    return np.abs(np.diff(ratios, axis=1)).mean((1, 2))


def upper_edge(energy: np.ndarray, sample_rate: int, seconds: float) -> float:
    """In Hz: the top of the lowest cliff or, if there is none, half the sample rate."""
    level = 10 * np.log10(energy + 1e-30)
    least = LEAST_DROP_IF_SHORT if seconds < SHORT_SECONDS else LEAST_DROP
    tops = np.arange(LOWEST_EDGE // HERTZ_A_BIN, len(level) - WITHIN - BEFORE)
    if not len(tops):
        return sample_rate / 2
    before = np.median(sliding_window_view(level, BEFORE)[tops - BEFORE], 1)
    # Mirroring keeps the median of what is left, where fewer than `AFTER` bins are.
    after = np.median(sliding_window_view(np.pad(level, (0, AFTER), "reflect"), AFTER), 1)
    near = np.median(sliding_window_view(level, BEFORE)[tops + WITHIN], 1)
    cliffs = np.flatnonzero(before - np.maximum(after[tops + WITHIN], near) > least)
    if not len(cliffs):
        return sample_rate / 2
    top, floor = tops[cliffs[0]], before[cliffs[0]] - EDGE_DROP
    return float(HERTZ_A_BIN * np.flatnonzero(level[: top + WITHIN + BEFORE] > floor)[-1])
