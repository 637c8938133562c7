"""Kernel PCA and kernel LDA, on landmarks (Nyström), at a cost linear in the rows."""

from typing import Annotated, Any

import torch
from torch import Tensor

from phonetorch.core.settings import Count, NonNegative, Positive, between
from phonetorch.ops.device import exact_float32
from phonetorch.ops.kernels import Kernel
from phonetorch.ops.moments import Moments, moments, row_blocks
from phonetorch.ops.products import products
from phonetorch.transforms.base import Transform
from phonetorch.transforms.lda import LDA
from phonetorch.transforms.linear import Linear, Standardize
from phonetorch.transforms.pca import PCA

FRAMES_A_LANDMARK, LEAST_FRAMES = 10, 20_000
USUAL_COMPONENTS = 150


class KernelTransform(Transform):
    """A linear transform in the space of an RBF kernel, as far as the landmarks span it.

    Attributes:
        landmarks: How many training rows, drawn at random. With all of them the result is exact.
        gamma: On standardised rows. None is 1 / (2 * dims).
    """

    landmarks: Annotated[int, between(1, 30_000)] = 2000
    gamma: Positive | None = None

    @property
    def most_frames(self) -> int:
        """Each costs the square of the landmarks."""
        return max(FRAMES_A_LANDMARK * self.landmarks, LEAST_FRAMES)

    def linear(self) -> Linear:
        raise NotImplementedError

    def setup(self) -> None:
        self.standardize = Standardize()
        self.points, self.mean, self.weight = self.unfitted(), self.unfitted(), self.unfitted()

    def _similarities(self, standardized: Tensor) -> Tensor:
        kernel = Kernel("rbf", self.gamma or 0.5 / self.points.shape[1])
        with exact_float32():
            return kernel.block(kernel.left(standardized), kernel.right(self.points))

    def estimate(self, x: Tensor, y: Tensor) -> None:
        self.standardize.estimate(x, y)
        self.points = self.standardize(
            x[torch.randperm(len(x), device="cpu")[: self.landmarks].to(x.device)]
        )
        with exact_float32():
            raw = moments(x, y, lambda rows: self._similarities(self.standardize(rows)))
        # Dividing by this root makes inner products of similarities those of the kernel's space.
        gram = self._similarities(self.points).double()
        gram.diagonal().add_(1e-5 + 1e-6 * gram.sum() / len(gram))
        root = torch.linalg.cholesky(gram)

        def divided(rows: Tensor) -> Tensor:
            return torch.linalg.solve_triangular(root, rows.T, upper=False)

        whitened = Moments(raw.mean, divided(divided(raw.total)), divided(raw.between).T)
        weight = torch.linalg.solve_triangular(
            root.T, self.linear().directions(whitened), upper=True
        )
        self.mean, self.weight = raw.mean.float(), weight.float()

    def forward(self, x: Any) -> Tensor:
        x = self.standardize(x)
        rows = x.reshape(-1, x.shape[-1])
        result = rows.new_empty(len(rows), self.weight.shape[1])
        weight = self.weight.T.contiguous()
        for part in row_blocks(rows, len(self.points)):
            result[part] = products(self._similarities(rows[part]) - self.mean, weight)
        return result.view(*x.shape[:-1], result.shape[1])


class KernelPCA(KernelTransform):
    """The leading `components`, scaled by one factor so that their mean variance is 1.

    None takes 150, and of those for frames only as many as a frame has values.

    Example:
        >>> import phonetorch, torch
        >>> x, y = torch.randn(90, 6), torch.arange(90) % 3
        >>> phonetorch.fit(KernelPCA(components=10), x, y)(x).shape
        torch.Size([90, 10])
    """

    components: Count | None = None

    def linear(self) -> Linear:
        return _ScaledPCA(components=self.components or USUAL_COMPONENTS)

    def estimate_on_frames(self, x: Tensor, y: Tensor) -> None:
        """More values than a frame had make an HMM both slower and worse."""
        self.estimate(x, y)
        self.weight = self.weight[:, : self.components or x.shape[1]].contiguous()


class _ScaledPCA(PCA):
    def directions(self, standardized: Moments) -> Tensor:
        variances, axes = self.kept(standardized)
        return axes * variances.mean().rsqrt()


class KernelLDA(KernelTransform):
    """Settings as for `LDA`. With so many dimensions, the ridge is what prevents overfitting.

    Example:
        >>> import phonetorch, torch
        >>> x, y = torch.randn(90, 6), torch.arange(90) % 3
        >>> phonetorch.fit(KernelLDA(), x, y)(x).shape
        torch.Size([90, 2])
    """

    needs_labels = True

    components: Count | None = None
    landmarks: Annotated[int, between(1, 30_000)] = 4000
    ridge: NonNegative = 0.06

    def linear(self) -> Linear:
        return LDA(components=self.components, ridge=self.ridge)
