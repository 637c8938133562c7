"""The Muon optimiser (Jordan and others, 2024): momentum, with its singular values made equal.

torch's own always works in bfloat16, which is many times slower on a CPU that lacks it.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.9
NEWTON_SCHULZ_STEPS = 4
# Of the quintic that each step applies to the singular values.
LINEAR, CUBIC, QUINTIC = 3.4445, -4.775, 2.0315


class Muon(torch.optim.AdamW):
    """Muon for `matrices` and AdamW for the `rest`, as the one optimiser that Lightning steps.

    Args:
        half: Whether to orthogonalise in bfloat16.
        settings: AdamW's. The weight decay holds for both.
    """

    def __init__(
        self, rest: list[Any], matrices: list[Any], matrix_lr: float, half: bool, **settings: Any
    ) -> None:
        groups: list[Any] = [{"params": rest}, {"params": matrices, "lr": matrix_lr, "half": half}]
        super().__init__(groups, **settings)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        self._step_matrices(self.param_groups[1])
        super().step()
        return loss

    @torch.no_grad()
    def _step_matrices(self, group: dict[str, Any]) -> None:
        dtype = torch.bfloat16 if group["half"] else torch.float32
        for matrix in group["params"]:
            state = self.state[matrix]
            if not state:
                # AdamW expects a count of steps in any state that it loads.
                state.update(step=torch.zeros((), device="cpu"), momentum=torch.zeros_like(matrix))
            momentum = state["momentum"].lerp_(matrix.grad, 1 - MOMENTUM)
            direction = _orthogonalize(matrix.grad.lerp(momentum, MOMENTUM).to(dtype))
            scale = max(1, matrix.shape[0] / matrix.shape[1]) ** 0.5
            matrix.mul_(1 - group["lr"] * group["weight_decay"])
            matrix.add_(direction, alpha=-group["lr"] * scale)
            # AdamW passes over what has no gradient.
            matrix.grad = None


def _orthogonalize(x: Tensor) -> Tensor:
    """Bring every singular value roughly to 1."""
    if x.shape[0] > x.shape[1]:
        return _orthogonalize(x.T).T
    x = x / x.norm().clamp(min=1e-7)
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = x @ x.T
        powers = torch.addmm(gram, gram, gram, beta=CUBIC, alpha=QUINTIC)
        x = torch.addmm(x, powers, x, beta=LINEAR)
    return x
