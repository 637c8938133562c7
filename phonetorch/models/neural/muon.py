"""The Muon optimiser (Jordan and others, 2024): momentum, with its singular values made equal.

torch's own always works in bfloat16, which is many times slower on a CPU that lacks it.
"""

from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.9


class Muon(torch.optim.Optimizer):
    def __init__(self, matrices: list[Tensor], lr: float, weight_decay: float, half: bool) -> None:
        super().__init__(matrices, {"lr": lr, "weight_decay": weight_decay})
        self.dtype = torch.bfloat16 if half else torch.float32

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        loss = closure() if closure else None
        [group] = self.param_groups
        for matrix in group["params"]:
            state = self.state[matrix] or {"momentum": torch.zeros_like(matrix)}
            self.state[matrix] = state
            ahead = matrix.grad.lerp(state["momentum"].lerp_(matrix.grad, 1 - MOMENTUM), MOMENTUM)
            scale = max(1, matrix.shape[0] / matrix.shape[1]) ** 0.5
            matrix.mul_(1 - group["lr"] * group["weight_decay"])
            matrix.add_(_orthogonalize(ahead.to(self.dtype)), alpha=-group["lr"] * scale)
        return loss


def _orthogonalize(x: Tensor) -> Tensor:
    """Four Newton-Schulz steps, which bring every singular value roughly to 1."""
    if x.shape[0] > x.shape[1]:
        return _orthogonalize(x.T).T
    x = x / x.norm().clamp(min=1e-7)
    for _ in range(4):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x
