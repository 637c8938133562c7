"""Tokens under study: scoring each by a model that has not heard it, and what to code next."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from phonetorch.classifiers import Classifier, SegmentView
from phonetorch.classifiers.provenance import reading_of
from phonetorch.data.labels import label_mapper
from phonetorch.data.records import Utterance, numbered

UNCODED = -1


@dataclass(frozen=True)
class Tokens:
    """Arrays with an entry for each token.

    Attributes:
        probabilities: Shape (tokens, classes).
        codes: The number of the class that a person gave, or `UNCODED`.
        trained_on: Whether the model that gave its probabilities had learnt from the token.
        familiar: Whether that model had learnt from its speaker, as it had from no check's.
    """

    probabilities: np.ndarray
    codes: np.ndarray
    speakers: np.ndarray
    trained_on: np.ndarray
    familiar: np.ndarray

    @cached_property
    def uncoded(self) -> np.ndarray:
        return self.codes == UNCODED

    @cached_property
    def checks(self) -> np.ndarray:
        """The coded tokens that show how the model errs."""
        return ~self.uncoded & ~self.trained_on


def trained_on(classifier: Classifier, utterances: Sequence[Utterance]) -> np.ndarray:
    """Whether each segment was among the training rows, in this file or in a copy."""
    found = zip(utterances, classifier.heard.find(utterances), strict=True)
    mask = np.concatenate([np.zeros(len(u.segments), bool) if x is None else x for u, x in found])
    if classifier.heard.spans is not None:
        return mask
    # Format 1 knows the files alone, and so takes every segment of a class for a training row.
    mapped, classes = label_mapper(reading_of(classifier.provenance).get("map")), classifier.classes
    return mask & [mapped(s.label) in classes for u in utterances for s in u.segments]


@torch.no_grad()
def out_of_fold(
    folds: Sequence[Classifier], classes: Sequence[str], speech: SegmentView, codes: np.ndarray
) -> Tokens:
    """Give each token to the fold's model that knows least of it and of its speaker."""
    utterances = speech.store.utterances
    heard = np.array([trained_on(fold, utterances) for fold in folds])
    tokens = as_tokens(np.zeros((len(codes), len(classes))), codes, utterances, heard[0])
    known = np.array([np.bincount(tokens.speakers, own)[tokens.speakers] for own in heard])
    # New speakers are spread over all the models, as the others are.
    turns = [zlib.crc32(u.speaker.encode()) for u in utterances for _ in u.segments]
    ties = (np.arange(len(folds))[:, None] + turns) % len(folds) / len(folds)
    chosen = (len(codes) * heard + (known > 0) + ties).argmin(0)
    for number in np.unique(chosen):
        fold, rows = folds[number], np.flatnonzero(chosen == number)
        columns = [classes.index(label) for label in fold.classes]
        tokens.probabilities[np.ix_(rows, columns)] = fold(speech[rows]).exp().cpu().numpy()
    return as_tokens(tokens.probabilities, codes, utterances, heard[chosen, range(len(codes))])


def as_tokens(
    probabilities: np.ndarray, codes: np.ndarray, utterances: Sequence[Utterance], heard: np.ndarray
) -> Tokens:
    speakers = numbered([u.voice for u in utterances for _ in u.segments])[1]
    return Tokens(probabilities, codes, speakers, heard, np.isin(speakers, speakers[heard]))


def worth_coding(tokens: Tokens, count: int) -> np.ndarray:
    """So many uncoded tokens, drawn by lot with a chance that grows with the model's doubt.

    Taking only the most doubtful would leave its confident errors unchecked.
    """
    doubt = 1 - (tokens.probabilities**2).sum(1)
    # Each round of coding has a draw of its own, which a repeated command repeats.
    rng = np.random.default_rng(zlib.crc32(tokens.uncoded.tobytes()))
    keys = rng.exponential(size=len(doubt)) / doubt.clip(min=1e-3)
    rows = np.flatnonzero(tokens.uncoded)
    return rows[keys[rows].argsort()[:count]]
