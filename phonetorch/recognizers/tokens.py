"""What is counted when recognised phones are compared with given ones."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from phonetorch.data.lexicons import FILLER
from phonetorch.data.records import Segment
from phonetorch.data.scripts import Script
from phonetorch.data.spelling import PAUSES
from phonetorch.ops.edits import pair_units
from phonetorch.recognizers.phone_set import unstressed

PAUSE_TOKEN = "sil"
# A shorter gap between two segments, in seconds, is no pause.
LEAST_PAUSE = 0.005


class Edit(NamedTuple):
    """`given` is None for an insertion, and `found` for a deletion."""

    given: Segment | None
    found: Segment | None

    @property
    def right(self) -> bool:
        return bool(self.given and self.found and self.given.label == self.found.label)


def edits(given: Sequence[Segment], found: Sequence[Segment]) -> Iterator[Edit]:
    """The fewest that turn one into the other, and the matches, in order."""
    i = j = 0
    for a, b in [*pair_units(given, found), (len(given), len(found))]:
        yield from (Edit(segment, None) for segment in given[i:a])
        yield from (Edit(None, segment) for segment in found[j:b])
        if a < len(given):
            yield Edit(given[a], found[b])
        i, j = a + 1, b + 1


def with_pauses(
    segments: Sequence[Segment], duration: float, ignored: Sequence[Segment] = ()
) -> list[Segment]:
    """With each gap that the `ignored` segments do not fill as a pause, whose label is empty."""
    kept = [(s, True) for s in segments if s.label.lower() not in PAUSES]
    kept += [(s, False) for s in ignored if s.label.lower() not in PAUSES]
    result, time = [], 0.0
    for segment, wanted in sorted(kept, key=lambda entry: entry[0][:2]):
        result += [Segment(time, segment.start, "")] * (segment.start - time > LEAST_PAUSE)
        result += [segment] * wanted
        time = max(time, segment.end)
    return result + [Segment(time, duration, "")] * (duration - time > LEAST_PAUSE)


@dataclass(frozen=True)
class Counting:
    """Stress never counts, nor does the filler.

    Attributes:
        mapped: Folds labels into the classes that are told apart.
        pauses: Whether each run of pauses is a token, as in TIMIT's protocol.
    """

    mapped: Callable[[str], str] = str
    pauses: bool = False

    def is_silent(self, label: str) -> bool:
        return self.mapped(label).lower() in PAUSES

    def tokens(self, segments: Sequence[Segment]) -> list[Segment]:
        """Of segments among which the pauses stand too."""
        tokens: list[Segment] = []
        for start, end, label, metadata in segments:
            if not self.is_silent(label) and label != FILLER:
                tokens.append(Segment(start, end, unstressed(self.mapped(label)), metadata))
            elif self.pauses and not (tokens and tokens[-1].label == PAUSE_TOKEN):
                tokens.append(Segment(start, end, PAUSE_TOKEN))
        return tokens


def words_of(script: Script) -> list[Segment]:
    """A transcript's words in lower case, each turn's spread evenly over it."""
    return [
        Segment(start + i * step, start + (i + 1) * step, word.text.lower())
        for start, end, words in script
        for step in [(end - start) / max(len(words), 1)]
        for i, word in enumerate(words)
        if word.text
    ]


def lowered(words: Sequence[Segment]) -> list[Segment]:
    return [word._replace(label=word.label.lower()) for word in words]


def in_turns(segments: list[Segment], script: Script) -> list[Segment]:
    """What lies outside a speaker's turns may be someone else's."""
    return [s for s in segments if any(a < s.end and s.start < b for a, b, _ in script)]
