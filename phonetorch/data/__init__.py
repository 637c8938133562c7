"""Files in, records out. Nothing here imports torch."""

from phonetorch.data.corpus import read_corpus
from phonetorch.data.records import Corpus, Segment, Utterance

__all__ = ["Corpus", "Segment", "Utterance", "read_corpus"]
