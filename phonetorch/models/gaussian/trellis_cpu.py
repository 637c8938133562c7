"""The trellis on a CPU."""

import math
from collections.abc import Sequence

import numba
import numpy as np
from torch import Tensor

# Finite, so that the difference of two impossible paths is not NaN.
IMPOSSIBLE = -1e300


def run(inputs: Sequence[Tensor], outputs: Sequence[Tensor], best: bool, backward: bool) -> None:
    scores, occupancy = (tensor.cpu() for tensor in outputs)
    arrays = (tensor.cpu().numpy() for tensor in inputs)
    _chains(*arrays, scores.numpy(), np.atleast_2d(occupancy.numpy()), best, backward)
    if not outputs[0].is_cpu:
        outputs[1].copy_(occupancy)
        outputs[0].copy_(scores)


@numba.njit(nogil=True, cache=True, error_model="numpy")
def _chains(
    alphas: np.ndarray,
    starts: np.ndarray,
    lengths: np.ndarray,
    classes: np.ndarray,
    leave: np.ndarray,
    scores: np.ndarray,
    occupancy: np.ndarray,
    best: bool,
    backward: bool,
) -> None:
    """Between the passes, `occupancy` holds the share of each state that has just been entered."""
    states, staying, leaving = len(leave), np.log1p(-leave), np.log(leave)
    for chain in range(len(starts)):
        first, stop, own = starts[chain], starts[chain] + lengths[chain], classes[chain]
        for s in range(states):
            alpha, entered = IMPOSSIBLE, IMPOSSIBLE if s else 0.0
            for t in range(first, stop):
                kept = alpha + staying[s, own]
                alpha, moved = max(kept, entered), 1.0 * (entered > kept)
                if not best:
                    lesser = math.exp(-abs(kept - entered))
                    alpha += math.log1p(lesser)
                    moved = (1.0 if entered > kept else lesser) / (1 + lesser)
                alpha += alphas[s, t]
                alphas[s, t] = alpha
                entered = alphas[s - 1, t] + leaving[s - 1, own] if s else IMPOSSIBLE
                if backward:
                    occupancy[s, t] = moved
        scores[chain] = alphas[-1, stop - 1] + leaving[-1, own]
        # From here on, `alphas` holds the probability of entering each state at each frame.
        for s in range(states - 1 if backward else -1, -1, -1):
            share = 1.0 * (s == states - 1)
            for t in range(stop - 1, first - 1, -1):
                alphas[s, t] = share * occupancy[s, t]
                occupancy[s, t] = share
                share += (alphas[s + 1, t] if s + 1 < states else 0.0) - alphas[s, t]
