"""Uncertainty that comes from the choice of speakers.

A speaker's segments are right or wrong together, so each speaker, not each segment, is one draw.
"""

import numpy as np
from scipy.special import expit, logit, stdtrit

LEAST_SPEAKERS_FOR_INTERVAL = 3
# With five, even a win on every speaker has p = 2 / 32.
LEAST_SPEAKERS_FOR_TEST = 6
MOST_SPEAKERS_ENUMERATED = 14


def speaker_interval(correct: np.ndarray, total: np.ndarray) -> tuple[float, float] | None:
    """A 95% interval for the accuracy: the jackknife over speakers, with Student's t on log-odds."""
    count, rows = len(total), total.sum()
    if count < LEAST_SPEAKERS_FOR_INTERVAL:
        return None
    accuracy = correct.sum() / rows
    if accuracy in (0, 1):
        # With no spread to measure, the exact binomial bound is all that can be said.
        bound = float(0.025 ** (1 / rows))
        return (bound, 1.0) if accuracy else (0.0, 1 - bound)
    without = (correct.sum() - correct) / (rows - total)
    error = np.sqrt((count - 1) * without.var()) / (accuracy * (1 - accuracy))
    if error < 1e-9:
        error = (rows * accuracy * (1 - accuracy)) ** -0.5
    low, high = expit(logit(accuracy) + np.array([-1, 1]) * stdtrit(count - 1, 0.975) * error)
    return float(low), float(high)


def paired_p(first: np.ndarray, second: np.ndarray) -> float | None:
    """Two-sided p of the permutation test that swaps each speaker's two counts of right answers."""
    differences, count = first - second, len(first)
    if count < LEAST_SPEAKERS_FOR_TEST:
        return None
    draws = 1 << min(count, MOST_SPEAKERS_ENUMERATED)
    if count <= MOST_SPEAKERS_ENUMERATED:
        swapped = (np.arange(draws)[:, None] >> np.arange(count)) & 1
    else:
        swapped = np.random.default_rng(0).integers(0, 2, (draws, count), dtype=np.int8)
        swapped[0] = 0
    return float((np.abs((1 - 2 * swapped) @ differences) >= abs(differences.sum()) - 1e-9).mean())


def holm(p_values: list[float]) -> list[float]:
    """Correct p-values for having made all of these comparisons."""
    order = np.argsort(p_values)
    raised = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1))
    return [float(p) for p in raised.clip(max=1)[order.argsort()]]
