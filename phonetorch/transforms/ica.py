"""FastICA (Hyvärinen, 1999)."""

from typing import Literal

import torch
from torch import Tensor

from phonetorch.core.settings import Count, Positive
from phonetorch.ops.device import budget, exact_float32
from phonetorch.ops.moments import Moments
from phonetorch.ops.polar import polar_factor
from phonetorch.ops.products import products
from phonetorch.transforms.pca import PCA

# Enough for singular values that differ by a factor of a million.
GROWING_STEPS, CONVERGING_STEPS = 14, 5


class ICA(PCA):
    """Whitens with PCA, then rotates to the least Gaussian directions.

    Attributes:
        contrast: The paper's G2 (log cosh), G3 (Gaussian) or G1 (fourth power).
        update: All directions together, or one by one.

    Example:
        >>> import phonetorch, torch
        >>> x, y = torch.randn(90, 6), torch.arange(90) % 3
        >>> phonetorch.fit(ICA(components=4), x, y)(x).shape
        torch.Size([90, 4])
    """

    contrast: Literal["logcosh", "exp", "cube"] = "logcosh"
    update: Literal["symmetric", "deflation"] = "symmetric"
    iterations: Count = 200
    tolerance: Positive = 1e-4

    def directions(self, standardized: Moments) -> Tensor:
        variances, axes = self.kept(standardized)
        return axes * variances.rsqrt()

    def estimate(self, x: Tensor, y: Tensor) -> None:
        super().estimate(x, y)
        with torch.no_grad(), exact_float32():
            white = self(x)
            start = torch.randn(white.shape[1], white.shape[1], device="cpu").to(white.device)
            self.weight = self.weight @ self.unmix(white, start).T

    def unmix(self, white: Tensor, start: Tensor) -> Tensor:
        """The rotation (m, m), one direction a row, for whitened rows (n, m)."""
        rows = budget(white.device).ica_rows if self.update == "symmetric" else len(white)
        blocks = [(block, block.T.contiguous()) for block in white.split(rows)]
        if self.update == "symmetric":
            return self._iterate(blocks, start, start[:0])
        found = start[:0]
        for direction in start.split(1):
            found = torch.cat([found, self._iterate(blocks, direction, found)])
        return found

    def _iterate(self, blocks: list[tuple[Tensor, Tensor]], w: Tensor, found: Tensor) -> Tensor:
        """Newton steps on the directions `w`, which stay orthogonal to those `found`."""
        w = _orthonormal(w)
        for iteration in range(1, self.iterations + 1):
            step = torch.zeros_like(w)
            for block, transposed in blocks:
                g, slopes = self._derivatives(products(w, block))
                step += products(g, transposed) - slopes[:, None] * w
            # Twice, because once leaves the rounding of a step that lay mostly along `found`.
            for _ in range(2 if len(found) else 0):
                step -= step @ found.T @ found
            previous, w = w, _orthonormal(step)
            due = iteration % budget(w.device).steps_between_checks == 0
            if due and 1 - (w * previous).sum(1).abs().min() < self.tolerance:
                break
        return w

    def _derivatives(self, y: Tensor) -> tuple[Tensor, Tensor]:
        """The contrast's first derivative, and the sum of its second along each row."""
        if self.contrast == "logcosh":
            g = y.mul_(2).sigmoid_().mul_(2).sub_(1)
            return g, y.shape[1] - torch.linalg.vector_norm(g, dim=1).square_()
        square = y.square()
        if self.contrast == "cube":
            return y.mul_(square), 3 * square.sum(1)
        bell = square.mul(-0.5).clamp_(min=-60).exp_()
        return y.mul_(bell), bell.sum(1) - square.mul_(bell).sum(1)


def _orthonormal(w: Tensor) -> Tensor:
    """The nearest matrix with orthonormal rows."""
    precise = w.double()
    if budget(w.device).runs_ahead:
        # `eigh` makes a GPU wait.
        return polar_factor(precise[None], GROWING_STEPS, CONVERGING_STEPS)[0].float()
    values, vectors = torch.linalg.eigh(precise @ precise.T)
    return ((vectors * values.clamp(min=1e-30).rsqrt()) @ vectors.T @ precise).float()
