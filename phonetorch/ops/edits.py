"""Pairing two sequences of timed labels with the fewest edits."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

# Among pairings with equally few edits, the nearest in time wins.
COST_A_SECOND = 1e-5
# A long sequence is paired only this many places to each side of where its times say.
REACH = 400

Timed = Sequence[tuple]
SUBSTITUTE, DELETE, INSERT = range(3)


def pair_units(reference: Timed, hypothesis: Timed) -> list[tuple[int, int]]:
    """The places of the matches and substitutions among units that begin (start, end, label).

    Example:
        >>> pair_units([(0, 1, "a"), (1, 2, "b"), (2, 3, "c")], [(0, 1, "a"), (2, 3, "c")])
        [(0, 0), (2, 1)]
    """
    if not (reference and hypothesis):
        return []
    numbers: dict[Any, int] = {}
    given, found = (
        np.array([(*unit[:2], numbers.setdefault(unit[2], len(numbers))) for unit in own], float)
        for own in (reference, hypothesis)
    )
    centres = np.maximum.accumulate(np.searchsorted(found[:, 0], given[:, 0]))
    firsts, stops = (centres - REACH).clip(min=0), (centres + REACH).clip(max=len(found))
    # Across a gap in the reference, each row must still reach its neighbours.
    return _compiled()(given, found, np.r_[0, firsts[:-1]], np.r_[stops[1:], len(found)])[::-1]


@cache
def _compiled() -> Any:
    """numba takes a moment to import, and so waits until it is needed."""
    import numba

    return numba.njit(_pairs, nogil=True, cache=True)


def _pairs(
    given: np.ndarray, found: np.ndarray, firsts: np.ndarray, stops: np.ndarray
) -> list[tuple[int, int]]:
    """Last pair first. Row i of the table spans the columns from firsts[i] to stops[i]."""
    rows = np.cumsum(stops - firsts + 1) - stops - 1
    steps, cost = np.empty(rows[-1] + stops[-1] + 1, np.int8), np.arange(len(found) + 1.0)
    for i in range(len(given)):
        diagonal = np.inf
        for j in range(firsts[i], stops[i] + 1):
            apart = abs(found[j - 1, 0] - given[i, 0]) + abs(found[j - 1, 1] - given[i, 1])
            paired = diagonal + (found[j - 1, 2] != given[i, 2]) + COST_A_SECOND * min(apart, 1)
            diagonal = cost[j] if not i or j <= stops[i - 1] else np.inf
            step = SUBSTITUTE if paired <= diagonal + 1 else DELETE
            cost[j] = min(paired, diagonal + 1)
            if j > firsts[i] and cost[j - 1] + 1 < cost[j] - 1e-9:
                cost[j], step = cost[j - 1] + 1, INSERT
            steps[rows[i] + j] = step
    pairs, i, j = [], len(given) - 1, len(found)
    while i >= 0 and j:
        step = steps[rows[i] + j] if j <= stops[i] else INSERT
        if step == SUBSTITUTE:
            pairs.append((i, j - 1))
        i, j = i - (step != INSERT), j - (step != DELETE)
    return pairs
