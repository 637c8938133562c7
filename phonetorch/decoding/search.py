"""The best path, or the posteriors of all paths, through each of many recordings' graphs.

The forward pass drops the states from which the end can no longer be reached in time. Whatever
survives can therefore finish, and no beam is too narrow for an answer.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from phonetorch.decoding.graphs import Graphs
from phonetorch.ops.device import has_triton

# In nats. A CPU drops the states that fall this far behind the best.
BEAM = 70.0
# A score counts as at most this far below its frame's best, so that float32 can hold the ratio.
WORST = -70.0


class Result(NamedTuple):
    """For the best path, each posterior is 0 or 1.

    Attributes:
        occupancy: Each frame's posterior of each emission, shape (frames, emissions).
        durations: The expected number of frames in each state, shape (states).
        path: Each frame's state within its graph, shape (frames). Only for the best path.
        totals: The logarithm of each graph's best or summed weight, shape (graphs).
    """

    occupancy: Tensor
    durations: Tensor
    path: Tensor
    totals: Tensor


def search(
    graphs: Graphs,
    scores: Tensor,
    frames: Tensor,
    bonus: Tensor,
    best: bool = False,
    beam: float = BEAM,
    triton: bool | None = None,
) -> Result:
    """Each graph must have a path of its recording's length.

    Args:
        scores: Log-likelihoods of the recordings end to end, shape (frames, emissions).
        frames: Where each recording begins, and the total.
        bonus: Added to a path for entering a unit at each frame, shape (frames).
        best: Viterbi, in place of forward-backward.
        triton: Which loop to run. By default Triton's on CUDA, and else numba's.
    """
    top = scores.amax(1, keepdim=True)
    likelihoods = (scores - top).clamp_(min=WORST).exp_()
    result = Result(
        torch.zeros_like(likelihoods),
        torch.zeros_like(graphs.loops),
        torch.zeros_like(bonus, dtype=torch.long),
        torch.segment_reduce(top[:, 0].double(), "sum", offsets=frames, unsafe=True),
    )
    inputs = [likelihoods, bonus.double().exp(), frames, *graphs.arrays()]
    if has_triton(scores.device) if triton is None else triton:
        from phonetorch.decoding import search_cuda

        search_cuda.run(inputs, graphs, result, best)
        return result
    from phonetorch.decoding import search_cpu

    outputs = [tensor.cpu() for tensor in result]
    search_cpu.run(*(tensor.cpu().numpy() for tensor in (*inputs, *outputs)), best, beam)
    return Result(*(tensor.to(scores.device) for tensor in outputs))
