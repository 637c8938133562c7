"""Forward-backward over an n-gram's histories. It is sequential and small, so a CPU runs it."""

import numba
import numpy as np

MOST_HISTORIES = 64
TINY = 1e-300


@numba.njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def messages(
    chances: np.ndarray,
    edges: np.ndarray,
    following: np.ndarray,
    steps: np.ndarray,
    start: int,
    beam: float,
) -> np.ndarray:
    """For each segment and class, the log weight of all paths there, less the segment's own chance.

    Args:
        chances: Shape (segments, classes). Class c is the n-gram's phone c + 1.
        edges: Where each run of segments begins, and the total.
        steps: The weight of each phone after each state. It leads to the state in `following`.
        beam: A history is dropped if it is this much less likely than the best.
    """
    classes, longest = chances.shape[1], np.diff(edges).max()
    result, counts = np.full_like(chances, TINY), np.ones(longest + 1, np.int64)
    states = np.full((longest + 1, MOST_HISTORIES), start, np.int32)
    alphas = np.ones((longest + 1, MOST_HISTORIES), np.float32)
    # By state. All are 0 again after each step.
    mass, reached = np.zeros(len(steps)), np.empty(MOST_HISTORIES * classes, np.int32)
    for run in range(len(edges) - 1):
        first, size = edges[run], edges[run + 1] - edges[run]
        for t in range(size):
            used, least = 0, beam * chances[first + t].max() * alphas[t, 0]
            for h in range(counts[t]):
                before = states[t, h]
                for c in range(classes):
                    chance = alphas[t, h] * chances[first + t, c]
                    if chance >= least:
                        state = following[before, c + 1]
                        if not mass[state]:
                            reached[used], used = state, used + 1
                        mass[state] += chance * steps[before, c + 1] + TINY
            own = mass[reached[:used]]
            kept = np.flatnonzero(own >= beam * own.max())
            kept = kept[np.argsort(-own[kept])[:MOST_HISTORIES]]
            counts[t + 1], mass[reached[:used]] = len(kept), 0
            states[t + 1, : len(kept)] = reached[kept]
            alphas[t + 1, : len(kept)] = own[kept] / own[kept].sum()

        betas = np.ones(counts[size])
        for t in range(size - 1, -1, -1):
            later, earlier = states[t + 1, : counts[t + 1]], np.zeros(counts[t])
            # What follows a dropped history counts as what follows the kept ones on average.
            mass[later] = betas / (betas * alphas[t + 1, : len(later)]).sum() + TINY
            for h in range(counts[t]):
                before = states[t, h]
                for c in range(classes):
                    rest = steps[before, c + 1] * (mass[following[before, c + 1]] or 1.0)
                    result[first + t, c] += alphas[t, h] * rest
                    earlier[h] += chances[first + t, c] * rest
            mass[later], betas = 0, earlier + TINY
    return np.log(result)
