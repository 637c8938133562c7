"""Transforms: (..., d) to (..., m). Each standardises its input first."""

from phonetorch.transforms.base import Transform
from phonetorch.transforms.ica import ICA
from phonetorch.transforms.kernel import KernelLDA, KernelPCA
from phonetorch.transforms.lda import LDA
from phonetorch.transforms.linear import Linear, Standardize
from phonetorch.transforms.pca import PCA

__all__ = ["ICA", "LDA", "PCA", "KernelLDA", "KernelPCA", "Linear", "Standardize", "Transform"]
