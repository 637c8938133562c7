"""The models that align and recognise."""

from phonetorch.recognizers.aligner import Aligner
from phonetorch.recognizers.boundaries import Alignment
from phonetorch.recognizers.recognizer import Recognizer

__all__ = ["Aligner", "Alignment", "Recognizer"]
