"""The compiled loops of a lattice."""

import numpy as np

from phonetorch.decoding.graphs import PAUSE, STATES
from phonetorch.decoding.search_cpu import Array
from phonetorch.ops.compiled import compiled

# A candidate's first and last state have at least this posterior, and so much changes at its edges.
LEAST_POSTERIOR, LEAST_CHANGE = 0.004, 0.04
# In nats, and in histories kept at a boundary.
BEAM, MOST_HISTORIES = 25.0, 24
IMPOSSIBLE = -1e30


@compiled
def candidates(scores: Array, occupancy: Array) -> Array:
    """Each one's first frame, stop, phone and score."""
    count, phones = len(scores), scores.shape[1] // STATES
    posteriors = np.zeros((count, phones), occupancy.dtype)
    for t in range(count):
        for state in range(phones * STATES):
            posteriors[t, state // STATES] += occupancy[t, state]
    edge = np.ones(count + 1, np.bool_)
    for t in range(1, count):
        # A phone that follows itself shows only in its states.
        change = 0.0
        for p in range(phones):
            own = occupancy[t, STATES * p] - occupancy[t - 1, STATES * p]
            change += max(posteriors[t, p] - posteriors[t - 1, p], own, 0.0)
        edge[t] = change > LEAST_CHANGE
    found, pausing, since = [], 0.0, 0
    for first in range(count):
        pausing += scores[first, STATES * PAUSE]
        if edge[first + 1]:
            found.append((float(since), first + 1.0, float(PAUSE), pausing))
            pausing, since = 0.0, first + 1
        for p in range(PAUSE + 1, phones if edge[first] else 0):
            if occupancy[first, STATES * p] < LEAST_POSTERIOR:
                continue
            early, middle, late = float(scores[first, STATES * p]), IMPOSSIBLE, IMPOSSIBLE
            for t in range(first + 1, count):
                if posteriors[t, p] < LEAST_POSTERIOR:
                    break
                late = max(late, middle) + scores[t, STATES * p + 2]
                middle = max(middle, early) + scores[t, STATES * p + 1]
                early += scores[t, STATES * p]
                if t > first + 1 and edge[t + 1] and occupancy[t, STATES * p + 2] > LEAST_POSTERIOR:
                    found.append((float(first), t + 1.0, float(p), late))
    return np.array(found)


@compiled
def best_path(
    arcs: tuple,
    edges: tuple,
    following: Array,
    log_p: Array,
    start: int,
    ngram_weight: float,
    neighbour_weight: float,
) -> Array:
    """The numbers of the best path's candidates. Each boundary keeps its best few histories."""
    (spans, phones, scores), (named_before, named_after, entering) = arcs, edges
    count = len(entering)
    # A history is its n-gram's state, its last candidate, and the history before that.
    room = (count + 1) * MOST_HISTORIES + len(log_p)
    kept, totals = np.zeros((room, 3), np.int64), np.zeros(room)
    owned, slots = np.zeros((count + 1, 2), np.int64), np.zeros(len(log_p), np.int64)
    kept[0, 0], kept[0, 1], owned[0, 1] = start, -1, 1
    used, begun, top = 1, 1, IMPOSSIBLE
    for arc in range(len(phones)):
        first, stop, phone = spans[arc, 0], spans[arc, 1], phones[arc]
        for history in range(owned[first, 0], owned[first, 1]):
            state, total = kept[history, 0], totals[history] + scores[arc]
            last = phones[kept[history, 1]] if history else PAUSE
            if phone != PAUSE or last != PAUSE:
                total += ngram_weight * log_p[state, phone] + entering[first]
                total += neighbour_weight * (named_before[first, last] + named_after[first, phone])
                state = following[state, phone]
            slot = slots[state]
            fresh = not (begun <= slot < used and kept[slot, 0] == state)
            if total < top - BEAM or not (fresh or total > totals[slot]):
                continue
            if fresh:
                slot = slots[state] = used
                used += 1
            kept[slot, 0], kept[slot, 1], kept[slot, 2], totals[slot] = state, arc, history, total
            top = max(top, total)
        if arc + 1 == len(phones) or spans[arc + 1, 1] != stop:
            order = begun + np.argsort(-totals[begun:used])[:MOST_HISTORIES]
            used, rows, sums = begun + len(order), kept[order], totals[order]
            for h in range(len(order)):
                totals[begun + h] = sums[h]
                for column in range(3):
                    kept[begun + h, column] = rows[h, column]
            owned[stop, 0], owned[stop, 1], begun, top = begun, used, used, IMPOSSIBLE
    path, history = [], owned[count, 0]
    while history:
        path.append(kept[history, 1])
        history = kept[history, 2]
    return np.array(path[::-1])
