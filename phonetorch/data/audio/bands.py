"""How high a recording's sound reaches, whatever its header says.

Upsampling and telephone lines leave a cliff in the long-term spectrum, with nothing above it.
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
# Audio that keeps less of a band than this is narrow for it.
LEAST_SHARE = 2 / 3
TELEPHONE = 3400.0
RATES = (4000, 6000, 8000, 11025, 12000, 16000, 22050)


def rate_for(edge: float) -> int:
    """The usual sample rate of audio whose band ends here. Filters blur the edge by a tenth."""
    return next((rate for rate in RATES if edge <= 1.1 * rate / 2), RATES[-1])


def spectrum(piece: np.ndarray, sample_rate: int) -> np.ndarray:
    """The piece's energy in each bin, estimated from frames spread evenly over it."""
    size = max(round(sample_rate / HERTZ_A_BIN), 2)
    if len(piece) < size:
        return np.zeros(size // 2 + 1)
    frames = sliding_window_view(piece, size)[:: max(len(piece) // MOST_FRAMES_A_PIECE, size)]
    # Other windows would leak across the cliff.
    window = np.hanning(size).astype(np.float32) ** 2
    return np.square(np.abs(np.fft.rfft(frames * window))).mean(0, np.float64) * len(piece)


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
