"""Time derivatives of packed frames."""

import torch
from torch import Tensor

from phonetorch.ops.device import budget
from phonetorch.ops.runs import runs_within, unroll


def with_deltas(values: Tensor, lengths: Tensor, order: int) -> Tensor:
    """Append regression slopes over five frames. Each recording's edge frames are repeated.

    Args:
        values: Recordings end to end, shape (frames, dims).
        lengths: Each recording's number of frames.
    """
    if not order:
        return values
    dims = values.shape[1]
    result = values.new_empty(len(values), dims * (order + 1))
    start = 0
    for part in runs_within(lengths, budget(values.device).mapped_values // dims + 1):
        recording, position = unroll(lengths[part])
        following = lengths[part][recording] - 1 - position
        now = torch.arange(len(position), device=values.device)
        orders = [values[start : start + len(now)]]
        for _ in range(order):
            x = orders[-1]
            near, far = (
                x[now + following.clamp(max=k)] - x[now - position.clamp(max=k)] for k in (1, 2)
            )
            orders.append(near.add_(far, alpha=2).div_(10))
        result[start : start + len(now)] = torch.cat(orders, 1)
        start += len(now)
    return result
