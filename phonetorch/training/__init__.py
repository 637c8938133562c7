"""Fitting stages and classifiers. This is the only user of Lightning."""

from phonetorch.training.api import fit

__all__ = ["fit"]
