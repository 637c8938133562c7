"""The model that finds where words and phones lie."""

from phonetorch.recognizers.aligner import Aligner
from phonetorch.recognizers.boundaries import Alignment

__all__ = ["Aligner", "Alignment"]
