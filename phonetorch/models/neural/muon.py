"""The Muon optimiser (Jordan and others, 2024): momentum, with its singular values made equal.

torch's own always works in bfloat16, which is many times slower on a CPU that lacks it.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch

from phonetorch.ops.polar import polar_factor

MOMENTUM = 0.9
NEWTON_SCHULZ_STEPS = 4


class Muon(torch.optim.AdamW):
    """Muon for some groups and AdamW for the rest, as the one optimiser that Lightning steps.

    Muon takes the groups that have the key `half`, which says whether to orthogonalise in
    bfloat16. The weight decay holds for both.
    """

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        for group in self.param_groups:
            if "half" in group:
                self._step_matrices(group)
        super().step()
        return loss

    @torch.no_grad()
    def _step_matrices(self, group: dict[str, Any]) -> None:
        dtype = torch.bfloat16 if group["half"] else torch.float32
        shapes = defaultdict(list)
        for matrix in group["params"]:
            shapes[matrix.shape].append(matrix)
            if not (state := self.state[matrix]):
                # AdamW expects a count of steps in any state that it loads.
                state.update(step=torch.zeros((), device="cpu"), momentum=torch.zeros_like(matrix))
        # Matrices of one shape go together, which spares a GPU most of its launches.
        for shape, matrices in shapes.items():
            gradients = [matrix.grad for matrix in matrices]
            momenta = [self.state[matrix]["momentum"] for matrix in matrices]
            torch._foreach_lerp_(momenta, gradients, 1 - MOMENTUM)
            ahead = torch.stack(torch._foreach_lerp(gradients, momenta, MOMENTUM)).flatten(2)
            directions = polar_factor(ahead.to(dtype), NEWTON_SCHULZ_STEPS)
            directions = directions.float().reshape(-1, *shape)
            scale = max(1, ahead.shape[1] / ahead.shape[2]) ** 0.5
            torch._foreach_mul_(matrices, 1 - group["lr"] * group["weight_decay"])
            torch._foreach_add_(matrices, directions.unbind(), alpha=-group["lr"] * scale)
            # AdamW passes over what has no gradient.
            for matrix in matrices:
                matrix.grad = None
