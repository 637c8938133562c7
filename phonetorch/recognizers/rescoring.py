"""A segment classifier's view of a lattice's candidates, as in Kocsor's recogniser."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from phonetorch.classifiers import Classifier, SegmentView
from phonetorch.data.records import Segment, Utterance
from phonetorch.decoding.graphs import PAUSE
from phonetorch.recognizers.hypotheses import Hypotheses
from phonetorch.recognizers.phone_set import PhoneSet

# The class of the candidates that are no phone. It is a pause's label, which no phone has.
ANTIPHONE = ""
PHONES_AN_ANTIPHONE = 6
LEAST_LOG_P = -12.0


def with_antiphones(utterance: Utterance) -> Utterance:
    """Its phones, and some spans that take in a boundary, so that those learn to score low."""
    phones = [segment for segment in utterance.segments if segment.label]
    wrong = [
        Segment(a.start if i % 2 else (a.start + a.end) / 2, (b.start + b.end) / 2, ANTIPHONE)
        for i, (a, b) in enumerate(list(pairwise(phones))[::PHONES_AN_ANTIPHONE])
        if a.end == b.start
    ]
    return replace(utterance, segments=tuple(sorted(phones + wrong, key=lambda s: s[:2])))


def rescore(
    classifier: Classifier,
    heard: Sequence[Hypotheses],
    utterances: Sequence[Utterance],
    phones: PhoneSet,
    rate: float,
) -> None:
    """Fill in the lattices' `rescores`. `utterances` are those of the stretches' store."""
    spoken = [own.lattice.phones != PAUSE for own in heard]
    found = [
        np.unique(own.lattice.spans[mask], axis=0, return_inverse=True)
        for own, mask in zip(heard, spoken, strict=True)
    ]
    segments: dict[int, list[Segment]] = {}
    for own, (spans, _) in zip(heard, found, strict=True):
        candidates = (Segment(a, b, ANTIPHONE) for a, b in own.times(spans, rate).tolist())
        segments.setdefault(own.stretch.recording, []).extend(candidates)
    if not any(segments.values()):
        return
    marked = [replace(utterances[i], segments=tuple(x), context=()) for i, x in segments.items()]
    log_p = classifier(SegmentView.of(marked)).clamp_(min=LEAST_LOG_P).cpu().numpy()
    columns = np.zeros(phones.count, int)
    columns[[phones.numbers[label] for label in classifier.classes]] = range(log_p.shape[1])
    first = 0
    for own, mask, (spans, rows) in zip(heard, spoken, found, strict=True):
        own.lattice.rescores[mask] = log_p[first + rows, columns[own.lattice.phones[mask]]]
        first += len(spans)
