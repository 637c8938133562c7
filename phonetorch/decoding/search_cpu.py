"""The search on a CPU: a window of live states moves along the graph, and only it is stored."""

import numpy as np

from phonetorch.ops.compiled import compiled, inner

# Posteriors below this are not followed back.
NEGLIGIBLE = 1e-9

Array = np.ndarray


@compiled
def run(
    likelihoods: Array,
    bonus: Array,
    frames: Array,
    offsets: Array,
    emissions: Array,
    entering: Array,
    loops: Array,
    initial: Array,
    remaining: Array,
    lowest: Array,
    highest: Array,
    arc_offsets: Array,
    sources: Array,
    weights: Array,
    occupancy: Array,
    durations: Array,
    path: Array,
    totals: Array,
    best: bool,
    beam: float,
) -> None:
    most = 0
    for graph in range(len(totals)):
        most = max(
            most, (frames[graph + 1] - frames[graph]) * (offsets[graph + 1] - offsets[graph])
        )
    # Memory that is never written to takes no room.
    alphas = np.empty(most)
    for graph in range(len(totals)):
        time, own = (
            slice(frames[graph], frames[graph + 1]),
            slice(offsets[graph], offsets[graph + 1]),
        )
        arcs = arc_offsets[offsets[graph] : offsets[graph + 1] + 1], sources, weights
        states = emissions[own], entering[own], loops[own]
        limits = initial[own], remaining[own], lowest[own], highest[own]
        windows, total = _forward(
            likelihoods[time], bonus[time], states, limits, arcs, alphas, best, np.exp(-beam)
        )
        totals[graph] += total
        outputs = occupancy[time], durations[own], path[time]
        _backward(bonus[time], states, arcs, alphas, windows, outputs, best)


@inner
def _forward(
    likelihoods: Array,
    bonus: Array,
    states: tuple,
    limits: tuple,
    arcs: tuple,
    alphas: Array,
    best: bool,
    least: float,
) -> tuple[Array, float]:
    """Each frame's window (first state, stop, place in `alphas`), and the log of the total."""
    (emissions, entering, loops), (initial, remaining, lowest, highest) = states, limits
    arc_offsets, sources, weights = arcs
    count = len(likelihoods)
    windows = np.empty((count, 3), np.int64)
    before, now = np.zeros(len(loops)), np.zeros(len(loops))
    low, high, used, total = 0, len(loops), 0, 0.0
    for t in range(count):
        first, stop = (lowest[low], highest[high - 1] + 1) if t else (low, high)
        top, row, gain = 0.0, likelihoods[t], bonus[t]
        for s in range(np.uint64(first), np.uint64(stop)):
            reached = 0.0
            for k in range(np.uint64(arc_offsets[s]), np.uint64(arc_offsets[s + np.uint64(1)])):
                step = before[np.uint64(sources[k])] * weights[k]
                reached = max(reached, step) if best else reached + step
            reached, stayed = reached * (gain if entering[s] else 1.0), before[s] * loops[s]
            value = (max(reached, stayed) if best else reached + stayed) if t else initial[s]
            now[s] = value * row[np.uint64(emissions[s])] if remaining[s] < count - t else 0.0
            top = max(top, now[s])
        before[low:high] = 0.0
        low, high = first, stop
        while now[low] <= least * top and now[low] < top:
            low += 1
        while now[high - 1] <= least * top and now[high - 1] < top:
            high -= 1
        for i in range(high - low):
            value = now[low + i] / top
            before[low + i] = alphas[used + i] = value if value >= least else 0.0
        windows[t, 0], windows[t, 1], windows[t, 2] = low, high, used
        used, total = used + high - low, total + np.log(top)
    return windows, total if best else total + np.log(before[low:high].sum())


@inner
def _backward(
    bonus: Array,
    states: tuple,
    arcs: tuple,
    alphas: Array,
    windows: Array,
    outputs: tuple,
    best: bool,
) -> None:
    """A state hands its posterior back to its sources, in the shares in which they fed it."""
    (emissions, entering, loops), (arc_offsets, sources, weights) = states, arcs
    occupancy, durations, path = outputs
    now, earlier = np.zeros(len(loops)), np.zeros(len(loops))
    low, high, place = windows[-1]
    last = alphas[place : place + high - low]
    if best:
        now[low + last.argmax()] = 1.0
    else:
        total = last.sum()
        for i in range(len(last)):
            now[low + i] = last[i] / total
    before = np.zeros(len(loops))
    for t in range(len(windows) - 1, -1, -1):
        first, stop, place = windows[t - 1, 0], windows[t - 1, 1], windows[t - 1, 2]
        for i in range(stop - first):
            before[first + i] = alphas[place + i]
        for s in range(windows[t, 0], windows[t, 1]):
            share, now[s] = now[s], 0.0
            if share < NEGLIGIBLE:
                continue
            occupancy[t, emissions[s]] += share
            durations[s] += share
            path[t] = s
            if not t:
                continue
            gain, stayed = bonus[t] if entering[s] else 1.0, before[s] * loops[s]
            own = range(np.uint64(arc_offsets[s]), np.uint64(arc_offsets[s + 1]))
            if best:
                most, winner = stayed, s
                for k in own:
                    step = before[sources[k]] * weights[k] * gain
                    most, winner = (step, sources[k]) if step > most else (most, winner)
                earlier[winner] = 1.0
                continue
            reached = 0.0
            for k in own:
                reached += before[np.uint64(sources[k])] * weights[k]
            fed = stayed + gain * reached
            earlier[s] += share * (stayed / fed)
            rest = share * gain / fed
            for k in own:
                source = np.uint64(sources[k])
                earlier[source] += rest * before[source] * weights[k]
        before[first:stop] = 0.0
        now, earlier = earlier, now
