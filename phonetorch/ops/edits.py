"""Pairing two sequences of timed labels with the fewest edits."""

from collections.abc import Sequence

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
    times, labels = (
        np.array([unit[:2] for unit in hypothesis]),
        np.array([u[2] for u in hypothesis]),
    )
    centres = np.searchsorted(times[:, 0], [unit[0] for unit in reference])
    firsts, steps = (np.maximum.accumulate(centres) - REACH).clip(min=0), []
    stops = (np.maximum.accumulate(centres) + REACH).clip(max=len(hypothesis))
    # Across a gap in the reference, each row must still reach its neighbours.
    firsts, stops = np.r_[0, firsts[:-1]], np.r_[stops[1:], len(hypothesis)]
    cost = np.arange(len(hypothesis) + 1.0)
    for (start, end, label, *_), first, stop in zip(reference, firsts, stops, strict=True):
        apart = np.abs(times[first:stop] - (start, end)).sum(1).clip(max=1)
        paired = np.r_[
            np.inf, cost[first:stop] + (labels[first:stop] != label) + COST_A_SECOND * apart
        ]
        deleted, places = cost[first : stop + 1] + 1, np.arange(stop - first + 1)
        direct = np.minimum(paired, deleted)
        row = np.minimum.accumulate(direct - places) + places
        step = np.where(paired <= deleted, SUBSTITUTE, DELETE)
        steps.append(np.where(row < direct - 1e-9, INSERT, step).astype(np.int8))
        cost[first : stop + 1], cost[stop + 1 :] = row, np.inf
    pairs, i, j = [], len(reference) - 1, len(hypothesis)
    while i >= 0 and j:
        edit = int(steps[i][j - firsts[i]]) if j <= stops[i] else INSERT
        pairs += [(i, j - 1)] * (edit == SUBSTITUTE)
        i, j = i - (edit != INSERT), j - (edit != DELETE)
    return pairs[::-1]
