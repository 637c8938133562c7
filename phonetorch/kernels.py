"""Kernel matrices, for the SVM and the kernel transforms."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

# oneDNN uses AVX-512 on every processor that has it, and MKL only on Intel's. Without AVX-512,
# MKL is the faster.
ONEDNN = (
    torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
)


def products(a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
    """`a @ b.T + bias`, shapes (..., d) and (m, d), by the fastest exact route."""
    large = a.numel() * len(b) > 1 << 20
    learning = torch.is_grad_enabled() and (a.requires_grad or b.requires_grad)
    plain = a.is_cpu and a.dtype == torch.float32 and not learning
    if b.is_mkldnn or (ONEDNN and large and plain):
        return torch.ops.mkldnn._linear_pointwise(a, b, bias, "none", [], "")
    return torch.nn.functional.linear(a, b, bias)


def packed(rows: Tensor) -> Tensor:
    """Rows for many calls of `products` as its `b`, laid out once in the way that oneDNN wants."""
    if ONEDNN and rows.is_cpu and rows.dtype == torch.float32 and len(rows) > 128:
        return torch.ops.mkldnn._reorder_linear_weight(rows, 256)
    return rows


def padded(rows: Tensor) -> Tensor:
    """For oneDNN, with zero rows added up to one of a few sizes.

    It takes longer to prepare for a new shape than to multiply.
    """
    if not (ONEDNN and rows.is_cpu):
        return rows
    step = max(1 << len(rows).bit_length() >> 3, 32)
    missing = -len(rows) % step
    return torch.cat([rows, rows.new_zeros(missing, *rows.shape[1:])]) if missing else rows


class Linear(torch.nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return products(input, self.weight, self.bias)


@contextmanager
def exact_float32() -> Iterator[None]:
    """Keep TF32 and bfloat16 out of matrix products, whatever the caller has set."""
    backends: list[Any] = [torch.backends.cuda.matmul, torch.backends.mkldnn.matmul]  # type: ignore[attr-defined]
    before = [backend.fp32_precision for backend in backends]
    try:
        for backend in backends:
            backend.fp32_precision = "ieee"
        with (
            torch.no_grad(),
            torch.autocast("cpu", enabled=False),
            torch.autocast("cuda", enabled=False),
        ):
            yield
    finally:
        for backend, precision in zip(backends, before, strict=True):
            backend.fp32_precision = precision


def _squared_norms(x: Tensor) -> Tensor:
    return torch.linalg.vector_norm(x, dim=1, keepdim=True).square()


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
        halves = torch.cat([-_squared_norms(x), one], 1) / 2
        return torch.cat([x, halves], 1).mul_(2 * self.gamma / math.log(2))

    def right(self, x: Tensor) -> Tensor:
        if self.kind == "linear":
            return x
        one = x.new_ones(len(x), 1)
        if self.kind == "poly":
            return torch.cat([x, one], 1)
        return torch.cat([x, one, -_squared_norms(x)], 1)

    def diagonal(self, x: Tensor) -> Tensor:
        """Each row's value against itself."""
        if self.kind == "rbf":
            return x.new_ones(len(x))
        squares = _squared_norms(x)[:, 0]
        return (
            (self.gamma * squares + self.coef0) ** self.degree if self.kind == "poly" else squares
        )

    def finish(self, product: Tensor, out: Tensor | None = None) -> Tensor:
        """Turn products of left and right rows into kernel values, by default in place."""
        out = product if out is None else out
        if self.kind == "rbf":
            # Powers of two are the faster. The floor keeps out denormal numbers, which are slow.
            return torch.exp2(product.clamp_(-80, 0), out=out)
        if self.kind == "poly":
            return torch.pow(product, self.degree, out=out)
        return out.copy_(product)

    def block(self, left: Tensor, right: Tensor, out: Tensor | None = None) -> Tensor:
        return self.finish(products(left, right), out)
