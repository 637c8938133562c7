"""The inner loop on CUDA: the same SMO as on a CPU, with one Triton program for each pair.

Triton compiles annotations as code, so its functions have none.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from phonetorch.models.svm.pair_batch import OVERSHOOT, OVERSHOT_STEPS, PairBatch
from phonetorch.models.svm.rows import KernelRows

# A launch returns after this many iterations times members, so that Ctrl-C is answered promptly.
WORK_A_LAUNCH = 1 << 29
# A larger block spills registers on sm_90.
LARGEST_BLOCK, LANES_A_WARP = 2048, 128
# The bits of a member's status: which ways its beta can move.
RISES, FALLS = tl.constexpr(1), tl.constexpr(2)
EARLY_FACTOR, EARLY_STEPS = tl.constexpr(OVERSHOOT), tl.constexpr(OVERSHOT_STEPS)


def run(batch: PairBatch, rows: KernelRows, tolerances: Tensor, limits: Tensor) -> None:
    width = batch.beta.shape[2]
    block = min(max(triton.next_power_of_2(2 * width), 128), LARGEST_BLOCK)
    rises, falls = batch.ready & (batch.beta < batch.high), batch.ready & (batch.beta > batch.low)
    status = rises.char() * RISES.value + falls.char() * FALLS.value
    # Triton launches on the current GPU, wherever the tensors lie.
    with torch.cuda.device_of(rows.values):
        smo[(len(batch),)](
            *(rows.values, rows.address, rows.diagonal, rows.starts, rows.sizes),
            *(batch.classes, batch.beta, batch.gradient, batch.low, batch.high, status),
            *(batch.bias, batch.iterations, tolerances, limits),
            rows.address.shape[1],
            width,
            min(WORK_A_LAUNCH // (2 * width) + 1, 100_000),
            BLOCK=block,
            num_warps=block // LANES_A_WARP,
        )


@triton.jit
def _place(member, size_a, start_a, start_b):
    """Members count through class a, then b. This gives their index where b begins elsewhere."""
    return tl.where(member < size_a, start_a + member, start_b + member - size_a)


@triton.jit
def _kernel_row(values, at_a, at_b, member, size_a, mask):
    return tl.load(values + _place(member, size_a, at_a, at_b), mask=mask, other=0.0).to(tl.float64)


@triton.jit
def _move(beta, status, at, value, low, high):
    tl.store(beta + at, value)
    bits = tl.where(value < high, RISES, 0) + tl.where(value > low, FALLS, 0)
    tl.store(status + at, bits.to(tl.int8))


@triton.jit(do_not_specialize=["count", "width", "launch_limit"])
def smo(
    values,
    address,
    diagonal,
    starts,
    sizes,
    classes,
    beta,
    gradient,
    low,
    high,
    status,
    bias,
    iterations,
    tolerances,
    limits,
    count,
    width,
    launch_limit,
    BLOCK: tl.constexpr,
):
    p = tl.program_id(0).to(tl.int64)
    a, b = tl.load(classes + 2 * p), tl.load(classes + 2 * p + 1)
    size_a, start_a, start_b = tl.load(sizes + a), tl.load(starts + a), tl.load(starts + b)
    n = size_a + tl.load(sizes + b)
    first, second = 2 * p * width, (2 * p + 1) * width
    tolerance, before = tl.load(tolerances + p), tl.load(iterations + p)
    most = tl.minimum(tl.load(limits + p) - before, launch_limit)
    lanes = tl.arange(0, BLOCK).to(tl.int64)
    zero = p * 0
    far = tl.full((), 1e300, tl.float64)

    # The last step, which the next pass still has to take off the gradient.
    step, i_a, i_b, j_a, j_b = far * 0, zero, zero, zero, zero
    steps, going, top, bottom = zero, zero + 1, -far, far
    while going > 0:
        tops, top_at, bottoms, offset = (
            tl.zeros((BLOCK,), tl.float64) - far,
            lanes,
            lanes + far,
            zero,
        )
        while offset < n:
            member = offset + lanes
            inside, at = member < n, _place(member, size_a, first, second)
            k_i = _kernel_row(values, i_a, i_b, member, size_a, inside & (steps > 0))
            k_j = _kernel_row(values, j_a, j_b, member, size_a, inside & (steps > 0))
            g = tl.load(gradient + at, mask=inside, other=0.0) - step * (k_i - k_j)
            tl.store(gradient + at, g, mask=inside)
            bits = tl.load(status + at, mask=inside, other=0)
            better = ((bits & RISES) != 0) & (g > tops)
            tops, top_at = tl.where(better, g, tops), tl.where(better, member, top_at)
            bottoms = tl.where((bits & FALLS) != 0, tl.minimum(g, bottoms), bottoms)
            offset += BLOCK
        top, bottom = tl.max(tops), tl.min(bottoms)
        tl.debug_barrier()
        going = ((top - bottom >= tolerance) & (steps < most)).to(tl.int64)
        if going > 0:
            i = tl.min(tl.where(tops == top, top_at, n))
            row_i = _place(i, size_a, start_a, start_b)
            i_a, i_b = tl.load(address + a * count + row_i), tl.load(address + b * count + row_i)
            d_i = tl.load(diagonal + row_i).to(tl.float64)
            gains, gain_at, offset = tl.zeros((BLOCK,), tl.float64) - 1, lanes, zero
            while offset < n:
                member = offset + lanes
                inside, at = member < n, _place(member, size_a, first, second)
                # No load waits for another's result.
                bits = tl.load(status + at, mask=inside, other=0)
                gap = top - tl.load(gradient + at, mask=inside, other=0.0)
                falls = ((bits & FALLS) != 0) & (gap > 0)
                d = tl.load(
                    diagonal + _place(member, size_a, start_a, start_b), mask=inside, other=0.0
                )
                k_i = _kernel_row(values, i_a, i_b, member, size_a, inside)
                gain = gap * gap / tl.maximum(d_i + d - 2 * k_i, 1e-12)
                better = falls & (gain > gains)
                gains, gain_at = tl.where(better, gain, gains), tl.where(better, member, gain_at)
                offset += BLOCK
            j = tl.min(tl.where(gains == tl.max(gains), gain_at, n))
            row_j = _place(j, size_a, start_a, start_b)
            j_a, j_b = tl.load(address + a * count + row_j), tl.load(address + b * count + row_j)
            at_i, at_j = _place(i, size_a, first, second), _place(j, size_a, first, second)
            k_ij = tl.load(values + _place(j, size_a, i_a, i_b)).to(tl.float64)
            curvature = tl.maximum(d_i + tl.load(diagonal + row_j) - 2 * k_ij, 1e-12)
            beta_i, high_i = tl.load(beta + at_i), tl.load(high + at_i)
            beta_j, low_j = tl.load(beta + at_j), tl.load(low + at_j)
            room = tl.minimum(high_i - beta_i, beta_j - low_j)
            step = (top - tl.load(gradient + at_j)) / curvature
            step = tl.minimum(tl.where(steps < n * EARLY_STEPS, step * EARLY_FACTOR, step), room)
            # Every warp must have read the old values before any writes the new.
            tl.debug_barrier()
            beta_i = tl.where(step == high_i - beta_i, high_i, beta_i + step)
            beta_j = tl.where(step == beta_j - low_j, low_j, beta_j - step)
            _move(beta, status, at_i, beta_i, tl.load(low + at_i), high_i)
            _move(beta, status, at_j, beta_j, low_j, tl.load(high + at_j))
            tl.debug_barrier()
            steps += 1
    tl.store(iterations + p, before + tl.maximum(steps, 1))
    tl.store(bias + p, tl.where((top > -far) & (bottom < far), (top + bottom) / 2, 0.0))
