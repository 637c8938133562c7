"""Uncertainty that comes from the choice of speakers.

A speaker's segments are right or wrong together, so each speaker, not each segment, is one draw.
"""

import numpy as np

LEAST_SPEAKERS_FOR_INTERVAL = 3
# With five, even a win on every speaker has p = 2 / 32.
LEAST_SPEAKERS_FOR_TEST = 6
MOST_SPEAKERS_ENUMERATED = 14


def speaker_interval(correct: np.ndarray, total: np.ndarray) -> tuple[float, float] | None:
    """A 95% interval for accuracy: a jackknife over speakers, with Student's t on log-odds."""
    count, rows = len(total), total.sum()
    if count < LEAST_SPEAKERS_FOR_INTERVAL:
        return None
    accuracy = correct.sum() / rows
    if accuracy < 0:
        # A recogniser can insert more phones than it gets right.
        return None
    if accuracy in (0, 1):
        # With no spread to measure, the exact binomial bound is all that can be said.
        bound = float(0.025 ** (1 / rows))
        return (bound, 1.0) if accuracy else (0.0, 1 - bound)
    without = (correct.sum() - correct) / (rows - total)
    error = np.sqrt((count - 1) * without.var()) / (accuracy * (1 - accuracy))
    if error < 1e-9:
        error = (rows * accuracy * (1 - accuracy)) ** -0.5
    from scipy.special import expit, logit, stdtrit

    low, high = expit(logit(accuracy) + np.array([-1, 1]) * stdtrit(count - 1, 0.975) * error)
    return float(low), float(high)


def paired_tests(differences: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two-sided permutation tests that swap each speaker's two counts of right answers.

    Args:
        differences: Of those counts, shape (comparisons, speakers).

    Returns:
        Each comparison's p alone, and corrected for all of them (Westfall and Young's step-down).
    """
    count = differences.shape[1]
    draws = 1 << min(count, MOST_SPEAKERS_ENUMERATED)
    if count <= MOST_SPEAKERS_ENUMERATED:
        swapped = (np.arange(draws)[:, None] >> np.arange(count)) & 1
    else:
        swapped = np.random.default_rng(0).integers(0, 2, (draws, count), dtype=np.int8)
        swapped[0] = 0
    scaled = differences / np.linalg.norm(differences, axis=1, keepdims=True).clip(min=1e-12)
    statistics = np.abs((1 - 2 * swapped) @ scaled.T)
    observed = statistics[0] - 1e-9
    rising = observed.argsort()
    reached = np.maximum.accumulate(statistics[:, rising], axis=1) >= observed[rising]
    corrected = np.maximum.accumulate(reached.mean(0)[::-1])[::-1]
    return (statistics >= observed).mean(0), corrected[rising.argsort()]
