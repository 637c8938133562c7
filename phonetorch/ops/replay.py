"""Replaying a network's forward and backward pass from a CUDA graph, as one launch.

torch's `make_graphed_callables` keeps its autograd graph alive, which ties the weights to the
stream of the capture.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

WARM_UP_PASSES = 2


class Replay:
    """Calls `loss`, which takes a batch, never waits for the device, and returns a loss and scores.

    Each combination of the inputs' shapes is captured when it first occurs.
    """

    def __init__(self, loss: Callable, parameters: Sequence[Tensor]) -> None:
        self.loss, self.parameters = loss, [p for p in parameters if p.requires_grad]
        self.captures: dict[tuple, tuple] = {}

    def __call__(self, x: Tensor | tuple[Tensor, ...], y: Tensor) -> tuple[Tensor, Tensor]:
        inputs = (*x, y) if isinstance(x, tuple) else (x, y)
        if (shapes := tuple(part.shape for part in inputs)) not in self.captures:
            self.captures[shapes] = self._capture([part.clone() for part in inputs])
        graph, slots, loss, scores, gradients = self.captures[shapes]
        for slot, part in zip(slots, inputs, strict=True):
            slot.copy_(part)
        graph.replay()
        return _Known.apply(loss, gradients, *self.parameters), scores.clone()

    def _both_passes(self, inputs: list[Tensor]) -> tuple[Tensor, Tensor, Sequence[Tensor]]:
        loss, scores = self.loss(tuple(inputs[:-1]) if len(inputs) > 2 else inputs[0], inputs[-1])
        gradients = torch.autograd.grad(loss, self.parameters, materialize_grads=True)
        return loss.detach(), scores.detach(), gradients

    def _capture(self, slots: list[Tensor]) -> tuple:
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        # Warming up must not use up the random numbers of a seeded fit.
        with torch.random.fork_rng([slots[0].device]):
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                for _ in range(WARM_UP_PASSES):
                    self._both_passes(slots)
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                outputs = self._both_passes(slots)
        return graph, slots, *outputs


class _Known(torch.autograd.Function):
    """A loss whose gradients have been computed already."""

    @staticmethod
    def forward(ctx: Any, loss: Tensor, gradients: Sequence[Tensor], *parameters: Tensor) -> Tensor:
        ctx.gradients = gradients
        return loss.clone()

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> Any:
        return None, None, *torch._foreach_mul(ctx.gradients, scale)
