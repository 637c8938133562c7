"""Classifiers: recordings and segment times in, labels out."""

from phonetorch.classifiers.base import Classifier
from phonetorch.classifiers.committee import Committee
from phonetorch.classifiers.composite import Composite
from phonetorch.classifiers.hierarchy import Hierarchy
from phonetorch.classifiers.pipeline import Pipeline
from phonetorch.classifiers.view import SegmentView

__all__ = ["Classifier", "Committee", "Composite", "Hierarchy", "Pipeline", "SegmentView"]
