"""The trellis on CUDA: the same loops as on a CPU, with a thread for each chain.

Triton compiles annotations as code, so its functions have none.
"""

from collections.abc import Sequence

import torch
import triton
import triton.language as tl
from torch import Tensor

BLOCK = 32


def run(inputs: Sequence[Tensor], outputs: Sequence[Tensor], best: bool, backward: bool) -> None:
    emissions, starts, *_, leave = inputs
    sizes = len(starts), *leave.shape, emissions.shape[1]
    # Triton launches on the current GPU, wherever the tensors lie.
    with torch.cuda.device_of(emissions):
        trellis[(triton.cdiv(len(starts), BLOCK),)](
            *inputs, *outputs, *sizes, best, backward, BLOCK, num_warps=1
        )


@triton.jit(do_not_specialize=["chains", "states", "width", "frames"])
def trellis(
    alphas,
    starts,
    lengths,
    classes,
    leave,
    scores,
    occupancy,
    chains,
    states,
    width,
    frames,
    BEST: tl.constexpr,
    BACKWARD: tl.constexpr,
    BLOCK: tl.constexpr,
):
    chain = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    real = chain < chains
    first = tl.load(starts + chain, mask=real, other=0)
    length = tl.load(lengths + chain, mask=real, other=0)
    own = tl.load(classes + chain, mask=real, other=0)
    longest, zeros = tl.max(length), tl.zeros((BLOCK,), tl.float64)
    impossible = zeros + tl.full((), -1e300, tl.float64)

    alpha, leaving, row = impossible, zeros, first
    for s in range(states):
        chance = tl.load(leave + s * width + own)
        staying, alpha = tl.log(1 - chance), impossible
        entered = tl.where(s == 0, zeros, impossible)
        for t in range(longest):
            inside, kept = t < length, alpha + staying
            total, moved = tl.maximum(kept, entered), (entered > kept).to(tl.float64)
            if not BEST:
                lesser = tl.exp(-tl.abs(kept - entered))
                total += tl.log(1 + lesser)
                moved = tl.where(entered > kept, 1.0, lesser) / (1 + lesser)
            alpha = tl.where(inside, total + tl.load(alphas + row + t, mask=inside), alpha)
            tl.store(alphas + row + t, alpha, mask=inside)
            fed = t < tl.where(s > 0, length, 0)
            entered = tl.load(alphas + row - frames + t, mask=fed, other=0.0) + leaving
            entered = tl.where(fed, entered, impossible)
            if BACKWARD:
                tl.store(occupancy + row + t, moved, mask=inside)
        leaving, row = tl.log(chance), row + frames
        tl.debug_barrier()
    tl.store(scores + chain, alpha + leaving, mask=real)

    if BACKWARD:
        for later in range(states):
            row -= frames
            share = tl.where(later == 0, zeros + 1, zeros)
            for back in range(longest):
                inside, at = back < length, row + length - 1 - back
                entering = share * tl.load(occupancy + at, mask=inside, other=0.0)
                tl.store(alphas + at, entering, mask=inside)
                tl.store(occupancy + at, share, mask=inside)
                feeds = back < tl.where(later > 0, length, 0)
                share += tl.load(alphas + at + frames, mask=feeds, other=0.0) - entering
            tl.debug_barrier()
