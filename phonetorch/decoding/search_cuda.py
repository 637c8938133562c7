"""The search on CUDA: one Triton program for each recording, over all its states at each frame.

Triton compiles annotations as code, so its functions have none.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from phonetorch.decoding.graphs import Graphs
from phonetorch.ops.runs import offsets_of

BLOCK = 256
# Smaller values would turn denormal, and their ratios meaningless.
SMALLEST = tl.constexpr(1e-30)


def run(inputs: list[Tensor], graphs: Graphs, outputs: Any, best: bool) -> None:
    likelihoods, _, frames = inputs[:3]
    places = offsets_of(frames.diff() * graphs.offsets.diff())
    size, degree = torch.stack([places[-1], graphs.arc_offsets.diff().max()]).tolist()
    alphas = graphs.loops.new_empty(size)
    shares = graphs.loops.new_zeros(2 * len(graphs.loops))
    # Triton launches on the current GPU, wherever the tensors lie.
    with torch.cuda.device_of(likelihoods):
        search[(len(frames) - 1,)](
            *inputs, *outputs, alphas, places, shares, likelihoods.shape[1], degree, best, BLOCK
        )


@triton.jit
def _step(before, sources, weights, first_arc, arcs, k, inside):
    """The k-th arc into each state: its source, and what that passes along it."""
    exists = inside & (k < arcs)
    source = tl.load(sources + first_arc + k, mask=exists, other=0)
    weight = tl.load(weights + first_arc + k, mask=exists, other=0.0)
    return source, tl.load(before + source, mask=exists, other=0.0) * weight


@triton.jit
def _fed(before, s, inside, gain, loops, arc_offsets, sources, weights, degree, BEST: tl.constexpr):
    """What the frame before gives each state, and the source that gives most."""
    first_arc = tl.load(arc_offsets + s, mask=inside, other=0)
    arcs = tl.load(arc_offsets + s + 1, mask=inside, other=0) - first_arc
    fed = tl.load(before + s, mask=inside, other=0.0) * tl.load(loops + s, mask=inside, other=0.0)
    winner = s.to(tl.int64)
    for k in range(degree):
        source, step = _step(before, sources, weights, first_arc, arcs, k, inside)
        if BEST:
            winner = tl.where(step * gain > fed, source, winner)
            fed = tl.maximum(fed, step * gain)
        else:
            fed += step * gain
    return fed, winner


@triton.jit
def search(
    likelihoods,
    bonus,
    frames,
    offsets,
    emissions,
    entering,
    loops,
    initial,
    remaining,
    lowest,
    highest,
    arc_offsets,
    sources,
    weights,
    occupancy,
    durations,
    path,
    totals,
    alphas,
    places,
    shares,
    width,
    degree,
    BEST: tl.constexpr,
    BLOCK: tl.constexpr,
):
    graph = tl.program_id(0)
    begin, base = tl.load(frames + graph), tl.load(offsets + graph)
    count, size = tl.load(frames + graph + 1) - begin, tl.load(offsets + graph + 1) - base
    alphas += tl.load(places + graph)
    shares += 2 * base
    arc_offsets += base
    loops += base

    total = tl.zeros((), tl.float64)
    mass = tl.zeros((), tl.float64)
    last = tl.zeros((), tl.int64)
    for t in range(count):
        now, top = alphas + t * size, tl.zeros((), tl.float64)
        for first in range(0, size, BLOCK):
            s = first + tl.arange(0, BLOCK)
            inside = s < size
            enters = tl.load(entering + base + s, mask=inside, other=0)
            gain = tl.where(enters != 0, tl.load(bonus + begin + t), 1.0)
            value, _ = _fed(
                now - size, s, inside & (t > 0), gain, loops, arc_offsets, sources, weights,
                degree, BEST,
            )  # fmt: skip
            value += tl.load(initial + base + s, mask=inside & (t == 0), other=0.0)
            column = tl.load(emissions + base + s, mask=inside, other=0)
            value *= tl.load(likelihoods + (begin + t) * width + column).to(tl.float64)
            left = tl.load(remaining + base + s, mask=inside, other=0)
            value = tl.where(left < count - t, value, 0.0)
            tl.store(now + s, value, mask=inside)
            top = tl.maximum(top, tl.max(value))
        tl.debug_barrier()
        mass = tl.zeros((), tl.float64)
        for first in range(0, size, BLOCK):
            s = first + tl.arange(0, BLOCK)
            value = tl.load(now + s, mask=s < size, other=0.0) / top
            value = tl.where(value / SMALLEST < SMALLEST, 0.0, value)
            tl.store(now + s, value, mask=s < size)
            mass += tl.sum(value)
            last = tl.where(tl.max(value) == 1.0, tl.max(tl.where(value == 1.0, s, 0)), last)
        total += tl.log(top)
        tl.debug_barrier()
    if not BEST:
        total += tl.log(mass)
    tl.store(totals + graph, tl.load(totals + graph) + total)

    for back in range(count):
        t = count - 1 - back
        now, earlier = shares + t % 2 * size, shares + (t + 1) % 2 * size
        before = alphas + (t - 1) * size
        for first in range(0, size, BLOCK):
            s = first + tl.arange(0, BLOCK)
            inside = s < size
            share = tl.load(now + s, mask=inside, other=0.0, volatile=True)
            tl.store(now + s, tl.zeros_like(share), mask=inside)
            if BEST:
                share += ((s == last) & (back == 0)).to(tl.float64)
            else:
                share += tl.load(before + size + s, mask=inside & (back == 0), other=0.0) / mass
            live = inside & (share > 0)
            column = tl.load(emissions + base + s, mask=live, other=0)
            tl.atomic_add(occupancy + (begin + t) * width + column, share.to(tl.float32), mask=live)
            tl.atomic_add(durations + base + s, share, mask=live)
            if BEST:
                tl.store(path + begin + t + 0 * s, s, mask=live)
            live &= t > 0
            enters = tl.load(entering + base + s, mask=live, other=0)
            gain = tl.where(enters != 0, tl.load(bonus + begin + t), 1.0)
            fed, winner = _fed(
                before, s, live, gain, loops, arc_offsets, sources, weights, degree, BEST
            )
            if BEST:
                tl.atomic_add(earlier + winner, share, mask=live)
            else:
                share /= tl.where(live, fed, 1.0)
                stayed = tl.load(before + s, mask=live, other=0.0)
                stayed *= tl.load(loops + s, mask=live, other=0.0)
                tl.atomic_add(earlier + s, share * stayed, mask=live)
                first_arc = tl.load(arc_offsets + s, mask=live, other=0)
                arcs = tl.load(arc_offsets + s + 1, mask=live, other=0) - first_arc
                for k in range(degree):
                    source, step = _step(before, sources, weights, first_arc, arcs, k, live)
                    tl.atomic_add(earlier + source, share * step * gain, mask=step > 0)
        tl.debug_barrier()
