"""Kernel matrices, for the SVM and the kernel transforms."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor


def products(a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
    """`a @ b.T + bias`, shapes (..., d) and (m, d), by the fastest exact route."""
    large = a.numel() * len(b) > 1 << 21
    plain = a.device.type == "cpu" and a.dtype == torch.float32 and not torch.is_grad_enabled()
    if large and plain and torch.backends.mkldnn.is_available():
        # oneDNN uses AVX-512 on every processor that has it. MKL does so only on Intel's.
        return torch.ops.mkldnn._linear_pointwise(a, b, bias, "none", [], "")
    return torch.nn.functional.linear(a, b, bias)


@contextmanager
def exact_float32() -> Iterator[None]:
    """Keep TF32 out of matrix products, whatever the caller has set."""
    before = torch.backends.cuda.matmul.fp32_precision
    torch.backends.cuda.matmul.fp32_precision = "ieee"
    try:
        with torch.no_grad():
            yield
    finally:
        torch.backends.cuda.matmul.fp32_precision = before


@dataclass(frozen=True)
class Kernel:
    """A kernel as one matrix product of prepared rows, and one elementwise function."""

    kind: str
    gamma: float
    degree: int = 3
    coef0: float = 0.0

    def left(self, x: Tensor) -> Tensor:
        if self.kind == "linear":
            return x
        one = x.new_ones(len(x), 1)
        if self.kind == "poly":
            return torch.cat([self.gamma * x, self.coef0 * one], 1)
        return torch.cat([2 * self.gamma * x, -self.gamma * x.square().sum(1, True), one], 1)

    def right(self, x: Tensor) -> Tensor:
        if self.kind == "linear":
            return x
        one = x.new_ones(len(x), 1)
        if self.kind == "poly":
            return torch.cat([x, one], 1)
        return torch.cat([x, one, -self.gamma * x.square().sum(1, True)], 1)

    def finish(self, product: Tensor, out: Tensor | None = None) -> Tensor:
        """Turn products of left and right rows into kernel values, by default in place."""
        out = product if out is None else out
        if self.kind == "rbf":
            # Below this exp gives denormal numbers, on which a CPU is a hundred times slower.
            return torch.exp(product.clamp_(-60, 0), out=out)
        if self.kind == "poly":
            return torch.pow(product, self.degree, out=out)
        return out.copy_(product)

    def block(self, left: Tensor, right: Tensor, out: Tensor | None = None) -> Tensor:
        return self.finish(products(left, right), out)
