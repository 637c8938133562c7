"""The trellis of a strictly left-to-right HMM, for Viterbi and Baum-Welch alike.

Every path starts in the first state and leaves from the last.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from phonetorch.ops.runs import starts_of, unroll

# Finite, so that the difference of two impossible paths is not NaN.
IMPOSSIBLE = -1e300


@dataclass(frozen=True)
class Packing:
    """Sequences in time order without padding: all first frames, then all second ones, and so on.

    Attributes:
        order: The sequences, longest first, so that those still running are always a prefix.
        running: How many of them have a frame at each time.
        frames: Each packed frame's place among the sequences laid end to end.
    """

    order: Tensor
    running: list[int]
    frames: Tensor

    @classmethod
    def of(cls, lengths: Tensor) -> "Packing":
        order = lengths.argsort(descending=True, stable=True)
        running = len(lengths) - torch.bincount(lengths).cumsum(0)[:-1]
        time, rank = unroll(running)
        return cls(order, running.tolist(), starts_of(lengths)[order[rank]] + time)


def forward(
    emissions: Tensor,
    stay: Tensor,
    leave: Tensor,
    running: list[int],
    best_path: bool,
    moves: list[Tensor] | None = None,
) -> Tensor:
    """The log-likelihood of each sequence, over all paths or on the best one.

    Args:
        emissions: Log densities of packed frames, shape (states, ..., frames).
        stay: Log probabilities of keeping a state, shape (states, ..., sequences).
        leave: Those of leaving it.
        moves: Receives, for each step, the probability that a state was entered and not kept.

    Returns:
        Shape (..., sequences), longest sequence first.
    """
    first, *rest = emissions.split(running, -1)
    alpha = torch.full_like(first, IMPOSSIBLE, memory_format=torch.contiguous_format)
    alpha[0] = first[0]
    for emission in rest:
        n = emission.shape[-1]
        now = alpha[..., :n]
        entered = now[:-1] + leave[:-1, ..., :n]
        kept = now.add_(stay[..., :n])[1:]
        if moves is not None:
            moves.append(
                (entered > kept).to(now.dtype) if best_path else (entered - kept).sigmoid_()
            )
        (torch.maximum if best_path else torch.logaddexp)(kept, entered, out=kept)
        now += emission
    return alpha[-1] + leave[-1]


def occupancy(moves: list[Tensor], states: int, sequences: int, like: Tensor) -> Tensor:
    """The probability of each state at each packed frame, shape (states, frames)."""
    gamma = like.new_zeros(states, sequences)
    gamma[-1] = 1
    steps = []
    for move in reversed(moves):
        now = gamma[:, : move.shape[-1]]
        steps.append(now.clone())
        moved = now[1:] * move
        now[1:] -= moved
        now[:-1] += moved
    return torch.cat([gamma, *reversed(steps)], 1)
