"""Learning where a labeller puts boundaries, beside where the model does."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from phonetorch.data.records import Segment
from phonetorch.data.spelling import PAUSES
from phonetorch.decoding.graphs import PAUSE
from phonetorch.ops.edits import pair_units
from phonetorch.recognizers.phone_set import PhoneSet, unstressed

# Larger errors are no habit of a labeller's.
LARGEST_ERROR = 0.06
# A phone's shift is drawn towards none, as if by this many boundaries.
SHIFT_PRIOR = 5.0
TOUCHING = 1e-6


class Boundary(NamedTuple):
    """One of the reference's.

    Attributes:
        error: The found time less the true one. NaN where its phone has no partner.
        label: The reference's phone that begins or, before a pause, ends there.
        before: The found phone before it, or "", and `after` the one after it.
    """

    time: float
    error: float
    label: str
    before: str
    after: str


def compare(given: Sequence[Segment], found: Sequence[Segment]) -> Iterator[Boundary]:
    """Every given phone's start, and its end where a pause follows."""
    truth, guess = (
        [s for s in own if s.label.lower() not in (*PAUSES, "spn")] for own in (given, found)
    )
    plain = ([(*s[:2], unstressed(s.label).lower()) for s in own] for own in (truth, guess))
    partners = dict(pair_units(*plain))
    for i, segment in enumerate(truth):
        final = i + 1 == len(truth) or segment.end < truth[i + 1].start - TOUCHING
        if (j := partners.get(i)) is None:
            yield from (
                Boundary(t, np.nan, segment.label, "", "") for t in segment[:2][: 1 + final]
            )
            continue
        own = guess[j]
        before = guess[j - 1].label if j and guess[j - 1].end > own.start - TOUCHING else ""
        yield Boundary(segment.start, own.start - segment.start, segment.label, before, own.label)
        if final:
            goes_on = j + 1 < len(guess) and guess[j + 1].start < own.end + TOUCHING
            after = guess[j + 1].label if goes_on else ""
            yield Boundary(segment.end, own.end - segment.end, segment.label, own.label, after)


def shifts_for(boundaries: Sequence[Boundary], phones: PhoneSet) -> np.ndarray:
    """Seconds to add after each phone and before each, shape (2, phones), by ridge regression."""
    size = 2 * phones.count
    gram, moment = SHIFT_PRIOR * np.eye(size), np.zeros(size)
    for _, error, _, before, after in boundaries:
        if abs(error) < LARGEST_ERROR:
            own = [phones.find(before) or PAUSE, phones.count + (phones.find(after) or PAUSE)]
            gram[np.ix_(own, own)] += 1
            moment[own] -= error
    return np.linalg.solve(gram, moment).reshape(2, -1)
