"""The trellis of a strictly left-to-right HMM, for Viterbi and Baum-Welch alike.

Every path starts in the first state and leaves from the last. A state is fed only by itself and
the one before, so the loops finish one state over all frames before they begin the next.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from phonetorch.ops.device import has_triton


class Chains(NamedTuple):
    """Sequences, each under one class's model, shape (chains).

    Attributes:
        starts: Where each one's frames begin. No two chains share a frame.
        lengths: At least the number of states.
    """

    starts: Tensor
    lengths: Tensor
    classes: Tensor


def inner_loop(device: torch.device) -> Callable[..., None]:
    if has_triton(device):
        from phonetorch.models.gaussian import trellis_cuda

        return trellis_cuda.run
    from phonetorch.models.gaussian import trellis_cpu

    return trellis_cpu.run


def likelihoods(
    emissions: Tensor,
    chains: Chains,
    leave: Tensor,
    best_path: bool,
    occupancy: Tensor | None = None,
) -> Tensor:
    """The log-likelihood of each chain, over all paths or on the best one.

    Args:
        emissions: Log densities in float64, shape (states, frames). They are overwritten.
        leave: The probability of leaving each state, shape (states, classes).
        occupancy: Like `emissions`. It receives each state's probability at the chains' frames.
    """
    scores = emissions.new_empty(len(chains.starts))
    inputs = emissions, *chains, leave.contiguous()
    outputs = scores, scores if occupancy is None else occupancy
    inner_loop(emissions.device)(inputs, outputs, best_path, occupancy is not None)
    return scores
