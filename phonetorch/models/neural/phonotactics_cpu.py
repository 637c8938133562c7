"""Forward-backward over an n-gram's histories. It is sequential and small, so a CPU runs it."""

import numpy as np

from phonetorch.ops.compiled import compiled, inner

MOST_HISTORIES = 64
TINY = 1e-300


@compiled
def messages(
    chances: np.ndarray,
    edges: np.ndarray,
    longest: int,
    following: np.ndarray,
    steps: np.ndarray,
    start: int,
    beam: float,
) -> np.ndarray:
    """For each segment and class, the weight of all paths there, less the segment's own chance.

    Args:
        chances: Shape (segments, classes). Class c is the n-gram's phone c + 1.
        edges: Where each run of segments begins, and the total. None is above `longest`.
        steps: The weight of each phone after each state. It leads to the state in `following`.
        beam: A history is dropped if it is this much less likely than the best.
    """
    classes = chances.shape[1]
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
            own = np.empty(used)
            for i in range(used):
                own[i], mass[reached[i]] = mass[reached[i]], 0
            counts[t + 1] = _keep_best(own, reached, beam, states[t + 1], alphas[t + 1])

        betas = np.ones(MOST_HISTORIES)
        for t in range(size - 1, -1, -1):
            # What follows a dropped history counts as what follows the kept ones on average.
            usual, total = TINY, 0.0
            for h in range(counts[t + 1]):
                usual, total = usual + betas[h] * alphas[t + 1, h], total + alphas[t + 1, h]
            for h in range(counts[t + 1]):
                mass[states[t + 1, h]] = betas[h] / usual * total + TINY
            for h in range(counts[t]):
                before, betas[h] = states[t, h], TINY
                for c in range(classes):
                    rest = steps[before, c + 1] * (mass[following[before, c + 1]] or 1.0)
                    result[first + t, c] += alphas[t, h] * rest
                    betas[h] += chances[first + t, c] * rest
            for h in range(counts[t + 1]):
                mass[states[t + 1, h]] = 0
    return result


@inner
def _keep_best(
    mass: np.ndarray, reached: np.ndarray, beam: float, states: np.ndarray, alphas: np.ndarray
) -> int:
    """Write out the likeliest states, with their mass as a share of the best's, and count them."""
    top = mass.max()
    for h in range(MOST_HISTORIES):
        best = mass.argmax()
        if mass[best] <= beam * top:
            return h
        states[h], alphas[h], mass[best] = reached[best], mass[best] / top, 0
    return MOST_HISTORIES
