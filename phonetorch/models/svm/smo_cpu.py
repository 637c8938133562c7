"""The inner loop on a CPU: SMO with second-order working-set selection (Fan and others, 2005).

Its time goes into reading kernel rows, so there are three ways to feed it. A small pair is solved
on its rows where they lie. A large one is improved a few members at a time, whose rows are then
read side by side, at twice the rate of one. Where that would take long, the ready members' values
are first copied together.

Steps are taken in float32, and then every member's gradient is brought up to date in float64.
Convergence is judged on the latter, so rounding cannot pile up.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32 as f32
from numpy import int32 as i32
from numpy import uint64 as u64
from torch import Tensor

from phonetorch.models.svm.pair_batch import OVERSHOOT, OVERSHOT_STEPS, PairBatch
from phonetorch.models.svm.rows import LANES, KernelRows
from phonetorch.ops.compiled import compiled, inner

# A call returns after this many iterations times members, so that Ctrl-C is answered promptly.
WORK_A_CALL = 1 << 31
MOST_COMPACT_VALUES = 1 << 26
STRIPS = 16
FAR = f32(1e30)


class Pair(NamedTuple):
    """One pair of a batch. Its second class's members begin halfway along each array.

    Attributes:
        address: Where each member's rows against the two classes begin in `values`.
        lengths: Those rows' lengths.
    """

    beta: np.ndarray
    gradient: np.ndarray
    low: np.ndarray
    high: np.ndarray
    diagonal: np.ndarray
    values: np.ndarray
    address: np.ndarray
    lengths: tuple[int, int]


def run(
    batch: PairBatch, rows: KernelRows, tolerances: Tensor, limits: Tensor, whole: bool = False
) -> None:
    """With `whole`, all members take part, and each pair's cross block is made just before use."""
    shared = rows.values, rows.address, rows.diagonal, rows.starts, rows.sizes, rows.lengths
    own = batch.classes, batch.beta, batch.gradient, batch.low, batch.high, batch.ready
    arrays = [t.numpy() for t in (*shared, *own, batch.bias, batch.iterations, tolerances, limits)]
    spare = rows.values[rows.used : rows.end].numpy()
    blocks = rows.lend(batch.classes.tolist()) if whole else [(-1, -1)] * len(batch)
    for pair, lent in enumerate(blocks):
        _solve(pair, *lent, *arrays, WORK_A_CALL // len(batch), spare[:MOST_COMPACT_VALUES])


@compiled
def _solve(
    p: int,
    cross: int,
    turned: int,
    values: np.ndarray,
    address: np.ndarray,
    diagonal: np.ndarray,
    starts: np.ndarray,
    sizes: np.ndarray,
    lengths: np.ndarray,
    classes: np.ndarray,
    beta: np.ndarray,
    gradient: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    ready: np.ndarray,
    bias: np.ndarray,
    iterations: np.ndarray,
    tolerances: np.ndarray,
    limits: np.ndarray,
    work: int,
    spare: np.ndarray,
) -> None:
    a, b, width = classes[p, 0], classes[p, 1], beta.shape[2]
    at, own = np.empty((2, 2 * width), np.int64), np.empty(2 * width, f32)
    for side in range(2):
        c = classes[p, side]
        for t in range(lengths[c]):
            # The padding repeats the last row, and cannot move.
            member, row = side * width + t, starts[c] + min(t, sizes[c] - 1)
            own[member] = diagonal[row]
            at[0, member], at[1, member] = address[a, row], address[b, row]
            if cross >= 0 and side:
                at[0, member] = cross + (row - starts[c]) * lengths[a]
            elif cross >= 0:
                at[1, member] = ~(turned + t * lengths[b])
    state = beta[p].ravel(), gradient[p].ravel(), low[p].ravel(), high[p].ravel()
    pair = Pair(*state, own, values, at, (lengths[a], lengths[b]))
    most = min(limits[p] - iterations[p], work // (sizes[a] + sizes[b]) + 1)
    if cross >= 0:
        members = np.empty(lengths[a] + lengths[b], np.int64)
        for k in range(len(members)):
            members[k] = k if k < lengths[a] else k + width - lengths[a]
        steps, bias[p] = _improve(pair, members, tolerances[p], most, spare[:0])
    else:
        steps, bias[p] = _descend(pair, np.flatnonzero(ready[p]), tolerances[p], most, spare)
    iterations[p] += max(steps, 1)


@inner
def _descend(
    pair: Pair, ready: np.ndarray, tolerance: float, most: int, spare: np.ndarray
) -> tuple[int, float]:
    """Solve among the ready members. Returns the steps, and the middle of the extreme gradients."""
    few, steps = np.empty(2 * STRIPS * (2 * STRIPS + LANES), f32), 0
    fits = len(ready) * (len(ready) + LANES) <= len(spare)
    while True:
        members, top, bottom = _worst(pair, ready)
        gap = top - bottom
        if gap < tolerance or steps >= most:
            return steps, _middle(top, bottom)
        if fits and (gap > 100 * tolerance or 2 * steps > len(ready)):
            taken, middle = _improve(pair, ready, tolerance, most - steps, spare)
            return steps + taken, middle
        steps += max(_improve(pair, members, 0.6 * gap, most - steps, few)[0], 1)


@inner
def _middle(top: float, bottom: float) -> float:
    return (top + bottom) / 2 if max(-top, bottom) < FAR / 2 else 0.0


@inner
def _worst(pair: Pair, ready: np.ndarray) -> tuple[np.ndarray, float, float]:
    """The members with the extreme gradients in each of a few strips, and the extremes of all."""
    beta, gradient, low, high = pair[:4]
    members, count = np.empty(2 * STRIPS, np.int64), 0
    top, bottom = -1e30, 1e30
    for strip in range(STRIPS):
        up, down, highest, lowest = -1, -1, -1e30, 1e30
        for k in range(len(ready) * strip // STRIPS, len(ready) * (strip + 1) // STRIPS):
            member = ready[u64(k)]
            t = u64(member)
            if gradient[t] > highest and beta[t] < high[t]:
                up, highest = member, gradient[t]
            if gradient[t] < lowest and beta[t] > low[t]:
                down, lowest = member, gradient[t]
        for member in min(up, down), max(up, down):
            if member >= 0 and (count == 0 or member > members[count - 1]):
                members[count], count = member, count + 1
        top, bottom = max(top, highest), min(bottom, lowest)
    return members[:count], top, bottom


@inner
def _improve(
    pair: Pair, members: np.ndarray, tolerance: float, most: int, scratch: np.ndarray
) -> tuple[int, float]:
    """Solve among these ascending members, on a copy of their values. No scratch: all, in place."""
    count, width = len(members), len(pair.beta) // 2
    n = -(-count // LANES) * LANES
    state, short = np.zeros((3, n)), np.zeros((2, n), f32)
    address, split = np.empty((2, n), np.int64), 0
    for k in range(count):
        t = members[k]
        state[0, k], state[1, k], state[2, k] = pair.beta[t], pair.low[t], pair.high[t]
        short[0, k], short[1, k] = pair.gradient[t], pair.diagonal[t]
        address[0, k], address[1, k] = pair.address[0, t], pair.address[1, t]
        split += t < width
    source = pair.values, address, split
    if len(scratch):
        compact = scratch[: count * n].reshape(count, n)
        _gather(compact, 0, pair.values, address[0], members[:split])
        _gather(compact, split, pair.values, address[1], members[split:] - width)
        compact[:, count:] = 0
        source = scratch, np.empty((2, n), np.int64), n
        for k in range(n):
            source[1][0, k], source[1][1, k] = k * n, 0
    result = _smo(state[0], state[1], state[2], short[0], short[1], *source, f32(tolerance), most)
    change, moved = np.empty(count), 0
    for k in range(count):
        t = members[k]
        if state[0, k] != pair.beta[t]:
            change[moved], pair.beta[t] = state[0, k] - pair.beta[t], state[0, k]
            address[0, moved], address[1, moved] = address[0, k], address[1, k]
            moved += 1
    for side in range(2):
        gradient = pair.gradient[side * width :][: pair.lengths[side]]
        _subtract_rows(gradient, pair.values, address[side], change[:moved])
    return result


@inner
def _gather(
    out: np.ndarray, start: int, values: np.ndarray, at: np.ndarray, columns: np.ndarray
) -> None:
    """Copy these columns of each row into `out` from `start` on, four rows a pass."""
    last = len(out) - 1
    for k0 in range(0, len(out), 4):
        k1, k2, k3 = min(k0 + 1, last), min(k0 + 2, last), min(k0 + 3, last)
        r0, r1, r2, r3 = values[at[k0] :], values[at[k1] :], values[at[k2] :], values[at[k3] :]
        o0, o1, o2, o3 = out[k0][start:], out[k1][start:], out[k2][start:], out[k3][start:]
        for t in range(len(columns)):
            u = u64(columns[t])
            o0[t], o1[t], o2[t], o3[t] = r0[u], r1[u], r2[u], r3[u]


@inner
def _subtract_rows(g: np.ndarray, values: np.ndarray, at: np.ndarray, w: np.ndarray) -> None:
    """g -= w @ rows, four rows a pass."""
    last = len(w) - 1
    for k0 in range(0, len(w), 4):
        k1, k2, k3 = min(k0 + 1, last), min(k0 + 2, last), min(k0 + 3, last)
        r0, r1, r2, r3 = values[at[k0] :], values[at[k1] :], values[at[k2] :], values[at[k3] :]
        w0, w1, w2, w3 = w[k0], w[k1] * (k1 - k0), w[k2] * (k2 - k1), w[k3] * (k3 - k2)
        for t in range(len(g)):
            g[t] -= w0 * r0[t] + w1 * r1[t] + w2 * r2[t] + w3 * r3[t]


@inner
def _turn(values: np.ndarray, address: np.ndarray, split: int, i: int) -> None:
    """Write out member i's row against the second class: a column of that class's rows."""
    address[1, i] = ~address[1, i]
    row, column = values[address[1, i] :], address[0, split:]
    for t in range(len(column)):
        row[t] = values[u64(column[t] + i)]


@inner
def _extreme(g: np.ndarray, cannot: np.ndarray, sign: int) -> int:
    """The first member with the highest gradient times `sign`, of those that can move that way."""
    found, best = 0, f32(-2 * FAR)
    for t in range(len(g)):
        value = f32(sign) * g[t] - cannot[t]
        if value > best:
            found, best = t, value
    return found


@inner
def _smo(
    beta: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    g: np.ndarray,
    diagonal: np.ndarray,
    values: np.ndarray,
    address: np.ndarray,
    split: int,
    tolerance: float,
    most: int,
) -> tuple[int, float]:
    """Returns the number of steps, and the middle of the extreme gradients.

    Member i's kernel values against the first `split` members begin at address[0, i], and the rest
    at address[1, i]. The complement of an address says that they have yet to be written there.
    """
    n = len(g)
    cannot_rise, cannot_fall, index_bits = np.empty(n, f32), np.empty(n, f32), i32(1)
    for t in range(n):
        cannot_rise[t], cannot_fall[t] = FAR * (beta[t] >= high[t]), FAR * (beta[t] <= low[t])
    # The bits of a positive float order as it does. With the index in place of the lowest ones,
    # an argmax is a plain integer maximum, which vectorises.
    while index_bits < n:
        index_bits = i32(2 * index_bits + 1)
    value_bits = i32(~index_bits)
    # Unsigned indices spare the check for negative ones, which would not vectorise.
    parts = (u64(0), u64(split)), (u64(split), u64(n))

    i, steps, exact = _extreme(g, cannot_rise, 1), 0, True
    while steps < most and cannot_rise[i] == 0:
        if address[1, i] < 0:
            _turn(values, address, split, i)
        g_i, d_i = g[i], diagonal[i]
        best, widest = i32(0), i32(0)
        for side in range(2):
            start, end = parts[side]
            k_i = u64(address[side, i]) - start
            for u in range(start, end):
                gap = max(g_i - g[u] - cannot_fall[u], f32(0))
                gain = gap * gap / max(d_i + diagonal[u] - f32(2) * values[k_i + u], f32(1e-12))
                best = max(best, i32(i32(f32(gain).view(i32) & value_bits) | i32(u)))
                widest = max(widest, f32(gap).view(i32))
        if i32(widest).view(f32) < tolerance:
            if exact:
                break
            i, exact = _extreme(g, cannot_rise, 1), True
            continue

        j = np.intp(best & index_bits)
        if cannot_fall[j] or g[j] >= g_i:
            j = _extreme(g, cannot_fall, -1)
        if address[1, j] < 0:
            _turn(values, address, split, j)
        k_ij = values[address[0, i] + j if j < split else address[1, i] + j - split]
        room_i, room_j = high[i] - beta[i], beta[j] - low[j]
        curvature = max(d_i + diagonal[j] - 2.0 * k_ij, 1e-12)
        factor = OVERSHOOT if steps < OVERSHOT_STEPS * n else 1.0
        step = min(factor * (g_i - g[j]) / curvature, room_i, room_j)
        beta[i] = high[i] if step == room_i else beta[i] + step
        beta[j] = low[j] if step == room_j else beta[j] - step
        cannot_rise[i], cannot_fall[i] = FAR if beta[i] >= high[i] else f32(0), f32(0)
        cannot_fall[j], cannot_rise[j] = FAR if beta[j] <= low[j] else f32(0), f32(0)

        short = f32(step)
        # Member j can now rise, so the next i lies at or above it.
        level = g[j] - short * (k_ij - diagonal[j])
        best = i32(0)
        for side in range(2):
            start, end = parts[side]
            k_i, k_j = u64(address[side, i]) - start, u64(address[side, j]) - start
            for u in range(start, end):
                g[u] -= short * (values[k_i + u] - values[k_j + u])
                above = max(g[u] - level - cannot_rise[u], f32(0))
                best = max(best, i32(i32(f32(above).view(i32) & value_bits) | i32(u)))
        i, exact = np.intp(best & index_bits) if best & value_bits else j, False
        steps += 1
    top, bottom = _extreme(g, cannot_rise, 1), _extreme(g, cannot_fall, -1)
    return steps, _middle(g[top] - cannot_rise[top], g[bottom] + cannot_fall[bottom])
