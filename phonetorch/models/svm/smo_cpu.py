"""The inner loop on a CPU: SMO with second-order working-set selection (Fan and others, 2005).

It works in float32 on a compact copy of the ready members, then brings every member's gradient up
to date in float64. Convergence is judged on the latter, so rounding cannot pile up.
"""

import numba
import numpy as np
from numpy import float32 as f32
from numpy import int32 as i32
from torch import Tensor

from phonetorch.models.svm.rows import KernelRows
from phonetorch.models.svm.wave import Wave

# A call returns after this many iterations times members, so that Ctrl-C is answered promptly.
WORK_A_CALL = 1 << 31
MOST_COMPACT_VALUES = 1 << 26
FAR = f32(1e30)

compiled = numba.njit(nogil=True, cache=True, fastmath=True, error_model="numpy")


def run(
    wave: Wave, rows: KernelRows, tolerances: Tensor, limits: Tensor, whole: bool = False
) -> None:
    """With `whole`, all members are ready, and each pair's cross block is made just before use."""
    shared = rows.values, rows.address, rows.diagonal, rows.starts, rows.sizes
    own = wave.classes, wave.beta, wave.gradient, wave.low, wave.high, wave.ready
    arrays = [t.numpy() for t in (*shared, *own, wave.bias, wave.iterations, tolerances, limits)]
    members = int(wave.ready.sum((1, 2)).max())
    scratch = np.empty(max(min(members * (members + 2), MOST_COMPACT_VALUES), 2 * members), f32)
    for pair, (a, b) in enumerate(wave.classes.tolist()):
        cross = rows.lend(a, b) if whole else -1
        _solve(pair, cross, *arrays, WORK_A_CALL // len(wave), scratch)


@compiled
def _solve(
    p: int,
    cross: int,
    values: np.ndarray,
    address: np.ndarray,
    diagonal: np.ndarray,
    starts: np.ndarray,
    sizes: np.ndarray,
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
    scratch: np.ndarray,
) -> None:
    a, b = classes[p]
    first = np.flatnonzero(ready[p, 0, : sizes[a]]).astype(np.uint32)
    second = np.flatnonzero(ready[p, 1, : sizes[b]]).astype(np.uint32)
    row = np.concatenate((starts[a] + first, starts[b] + second))
    if len(row) < 2:
        return
    at = np.concatenate((first + 0, second + beta.shape[2]))
    against_first, against_second, stride = address[a][row], address[b][row], 1
    if cross >= 0:
        # The second class's rows against the first are the cross block's columns.
        stride = sizes[b]
        against_first[len(first) :] = cross + second
        against_second[: len(first)] = cross + first * stride
    old = beta[p].ravel()[at]
    new = old.copy()
    most = min(limits[p] - iterations[p], work // len(row) + 1)
    steps, bias[p] = _smo(
        new,
        low[p].ravel()[at],
        high[p].ravel()[at],
        gradient[p].ravel()[at].astype(f32),
        diagonal[row],
        (values, against_first, against_second, first, second, stride),
        f32(tolerances[p]),
        most,
        scratch,
    )
    iterations[p] += max(steps, 1)
    beta[p].ravel()[at] = new
    change, moved = new - old, np.flatnonzero(new != old)
    _subtract_rows(gradient[p, 1, : sizes[b]], values, against_second[moved], change[moved])
    if cross >= 0:
        moved = moved[moved < len(first)]
        _subtract_product(gradient[p, 0, : sizes[a]], values[cross:], change[len(first) :])
    _subtract_rows(gradient[p, 0, : sizes[a]], values, against_first[moved], change[moved])


@compiled
def _subtract_product(g: np.ndarray, block: np.ndarray, w: np.ndarray) -> None:
    """g -= block @ w, for a flat block."""
    for t in range(len(g)):
        row, total = block[t * len(w) :], 0.0
        for u in range(len(w)):
            total += row[u] * w[u]
        g[t] -= total


@compiled
def _subtract_rows(g: np.ndarray, values: np.ndarray, at: np.ndarray, w: np.ndarray) -> None:
    """g -= w @ rows, four rows a pass."""
    whole = len(at) // 4 * 4
    for k in range(0, whole, 4):
        r0, r1, r2, r3 = (
            values[at[k] :],
            values[at[k + 1] :],
            values[at[k + 2] :],
            values[at[k + 3] :],
        )
        w0, w1, w2, w3 = w[k], w[k + 1], w[k + 2], w[k + 3]
        for t in range(len(g)):
            g[t] -= w0 * r0[t] + w1 * r1[t] + w2 * r2[t] + w3 * r3[t]
    for k in range(whole, len(at)):
        r0, w0 = values[at[k] :], w[k]
        for t in range(len(g)):
            g[t] -= w0 * r0[t]


@compiled
def _gather(out: np.ndarray, i: int, source: tuple) -> None:
    """Member i's kernel values against the ready members."""
    values, against_first, against_second, first, second, stride = source
    _pick(out, values[against_first[i] :], first, stride if i >= len(first) else 1)
    _pick(out[len(first) :], values[against_second[i] :], second, 1)


@compiled
def _pick(out: np.ndarray, row: np.ndarray, members: np.ndarray, stride: int) -> None:
    if stride == 1 and len(members) and members[-1] == len(members) - 1:
        for t in range(len(members)):
            out[t] = row[t]
    else:
        for t in range(len(members)):
            out[t] = row[members[t] * np.uint64(stride)]


@compiled
def _smo(
    beta: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    g: np.ndarray,
    diagonal: np.ndarray,
    source: tuple,
    tolerance: float,
    most: int,
    scratch: np.ndarray,
) -> tuple[int, float]:
    """Returns the number of steps, and the middle of the extreme gradients."""
    n = len(g)
    cannot_rise = np.where(beta < high, f32(0), FAR)
    cannot_fall = np.where(beta > low, f32(0), FAR)
    # The bits of a positive float order as it does. With the index in place of the lowest ones,
    # an argmax is a plain integer maximum, which vectorises.
    index_bits = i32((1 << int(np.ceil(np.log2(n)))) - 1)
    value_bits = i32(~index_bits)
    # Rows are copied on first use. When the scratch is full, it starts over.
    slots = len(scratch) // n
    compact, slot_of, used = scratch[: slots * n].reshape(slots, n), np.full(n, -1), 0

    i, steps, exact = np.argmax(g - cannot_rise), 0, True
    while steps < most and cannot_rise[i] == 0:
        if used + 2 > slots:
            slot_of[:], used = -1, 0
        if slot_of[i] < 0:
            slot_of[i], used = used, used + 1
            _gather(compact[slot_of[i]], i, source)
        k_i, g_i, d_i = compact[slot_of[i]], g[i], diagonal[i]
        best, widest = i32(0), i32(0)
        for t in range(n):
            gap = max(g_i - g[t] - cannot_fall[t], f32(0))
            gain = gap * gap / max(d_i + diagonal[t] - f32(2) * k_i[t], f32(1e-12))
            best = max(best, i32(i32(f32(gain).view(i32) & value_bits) | i32(t)))
            widest = max(widest, f32(gap).view(i32))
        if i32(widest).view(f32) < tolerance:
            if exact:
                break
            i, exact = np.argmax(g - cannot_rise), True
            continue

        j = np.intp(best & index_bits)
        if cannot_fall[j] or g[j] >= g_i:
            j = np.argmin(g + cannot_fall)
        if slot_of[j] < 0:
            slot_of[j], used = used, used + 1
            _gather(compact[slot_of[j]], j, source)
        k_j = compact[slot_of[j]]
        room_i, room_j = high[i] - beta[i], beta[j] - low[j]
        curvature = max(d_i + diagonal[j] - 2.0 * k_i[j], 1e-12)
        step = min((g_i - g[j]) / curvature, room_i, room_j)
        beta[i] = high[i] if step == room_i else beta[i] + step
        beta[j] = low[j] if step == room_j else beta[j] - step
        cannot_rise[i], cannot_fall[i] = FAR if beta[i] >= high[i] else f32(0), f32(0)
        cannot_fall[j], cannot_rise[j] = FAR if beta[j] <= low[j] else f32(0), f32(0)

        short = f32(step)
        # Member j can now rise, so the next i lies at or above it.
        level = g[j] - short * (k_i[j] - k_j[j])
        best = i32(0)
        for t in range(n):
            g[t] -= short * (k_i[t] - k_j[t])
            above = max(g[t] - level - cannot_rise[t], f32(0))
            best = max(best, i32(i32(f32(above).view(i32) & value_bits) | i32(t)))
        i, exact = np.intp(best & index_bits) if best & value_bits else j, False
        steps += 1
    top, bottom = np.max(g - cannot_rise), np.min(g + cannot_fall)
    return steps, (top + bottom) / 2 if max(-top, bottom) < FAR / 2 else 0.0
