"""Which segments are one sound: within a corpus, and between it and a model's training."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from phonetorch.data.audio.fingerprints import MARK, Match, find_matches
from phonetorch.data.audio.sounds import Arrays, pack, sounds_of, unpack
from phonetorch.data.records import Corpus, Utterance

SPAN = np.dtype((np.float64, 2))


def token_numbers(corpus: Corpus) -> np.ndarray:
    """A number for each row, which two rows share if one's sound is a copy of the other's."""
    sounds, times = sounds_of(corpus.utterances), _times(corpus.utterances)
    # The rows of each file, under the name of its content.
    files: dict[str, dict[object, list[int]]] = defaultdict(lambda: defaultdict(list))
    for u, sound, rows in zip(corpus.utterances, sounds, corpus.ranges, strict=True):
        files[sound.name][u.audio] += rows
    contents = [np.concatenate(list(own.values())).astype(int) for own in files.values()]
    marks = {sound.name: sound.marks for sound in sounds}

    def links(a: np.ndarray, b: np.ndarray, match: Match) -> Iterator[np.ndarray]:
        for source, target, way in (a, b, match), (b, a, match.reversed()):
            found = _containing(times[source], times[target], way)
            yield np.stack([source[found >= 0], target[found[found >= 0]]])

    pairs = [np.empty((2, 0), int)]
    for match in find_matches([marks[name] for name in files]):
        pairs += links(contents[match.first], contents[match.second], match)
    for own, content in zip(files.values(), contents, strict=True):
        original, *twins = (np.array(each, int) for each in own.values())
        for twin in twins:
            pairs += links(original, twin, Match.whole(0, 0))
        # A table can list one segment under two speakers.
        order = content[np.lexsort(times[content].T)]
        repeated = np.flatnonzero((times[order[1:]] == times[order[:-1]]).all(1))
        pairs.append(np.stack([order[repeated], order[repeated + 1]]))
    return _components(np.concatenate(pairs, 1), len(times))


@dataclass(frozen=True)
class Heard:
    """What a model keeps of the recordings that it was trained on. It names nobody.

    Attributes:
        names: Digests of the files, as in `Sound`.
        marks: Each one's fingerprint.
        spans: Each one's stretches of segments that were trained on, shape (stretches, 2).
            None in a model of format 1, which has the digests only.
    """

    names: list[str] = field(default_factory=list)
    marks: list[np.ndarray] = field(default_factory=list)
    spans: list[np.ndarray] | None = None

    @classmethod
    def of(cls, corpus: Corpus, rows: np.ndarray) -> Self:
        sounds, times = sounds_of(corpus.utterances), _times(corpus.utterances)
        chosen = np.zeros(len(times), bool)
        chosen[rows] = True
        marks, spans = {}, defaultdict(list)
        for sound, own in zip(sounds, corpus.ranges, strict=True):
            if (used := chosen[own.start : own.stop]).any():
                marks[sound.name] = sound.marks
                spans[sound.name].append(times[own.start : own.stop][used])
        names = sorted(marks)
        merged = [_merged(np.concatenate(spans[name])) for name in names]
        return cls(names, [marks[name] for name in names], merged)

    def arrays(self) -> Arrays:
        if self.spans is None:
            return {}
        return pack("marks", self.marks) | pack("spans", self.spans)

    @classmethod
    def from_arrays(cls, names: list[str], arrays: Arrays) -> Self:
        if not arrays:
            return cls(names)
        marks, spans = unpack(arrays, "marks", MARK), unpack(arrays, "spans", SPAN)
        if not len(names) == len(marks) == len(spans):
            raise ValueError("There must be marks and spans for each recording.")
        return cls(names, marks, spans)

    def find(self, utterances: Sequence[Utterance]) -> list[np.ndarray | None]:
        """For each utterance, which of its segments were trained on. None if its recording is
        no copy of a training recording."""
        sounds, known = sounds_of(utterances), len(self.marks)
        marks = {sound.name: sound.marks for sound in sounds}
        names, numbers = list(marks), {name: i for i, name in enumerate(self.names)}
        matches: dict[str, list[Match]] = defaultdict(list)
        for name in names:
            # A mix, or a model of format 1, has heard every channel of its file.
            if (same := numbers.get(name, numbers.get(name.partition("/")[0]))) is not None:
                matches[name].append(Match.whole(0, same))
        for match in find_matches([*self.marks, *marks.values()], known) if known else ():
            matches[names[match.second - known]].append(match.reversed())

        def trained(utterance: Utterance, own: list[Match]) -> np.ndarray:
            times = _times([utterance])
            if self.spans is None:
                return np.ones(len(times), bool)
            return np.any([_containing(times, self.spans[m.second], m) >= 0 for m in own], axis=0)

        return [
            trained(u, matches[sound.name]) if sound.name in matches else None
            for u, sound in zip(utterances, sounds, strict=True)
        ]


def _times(utterances: Sequence[Utterance]) -> np.ndarray:
    return np.fromiter((s[:2] for u in utterances for s in u.segments), SPAN)


def _containing(times: np.ndarray, spans: np.ndarray, match: Match) -> np.ndarray:
    """For each of the first recording's segments, the second's span in which its middle lies.

    -1 where there is none.
    """
    if not len(spans):
        return np.full(len(times), -1)
    middles, order = times.mean(1), spans[:, 0].argsort(kind="stable")
    moved = middles + match.shift
    found = order[(np.searchsorted(spans[order, 0], moved, "right") - 1).clip(min=0)]
    inside = (spans[found, 0] <= moved) & (moved < spans[found, 1])
    return np.where(inside & (match.start <= middles) & (middles <= match.end), found, -1)


def _merged(times: np.ndarray) -> np.ndarray:
    """Spans that touch or overlap, as one."""
    starts, ends = times[times[:, 0].argsort()].T
    ends = np.maximum.accumulate(ends)
    apart = starts[1:] > ends[:-1] + 1e-3
    return np.stack([starts[np.r_[True, apart]], ends[np.r_[apart, True]]], 1)


def _components(pairs: np.ndarray, size: int) -> np.ndarray:
    if not pairs.size:
        return np.arange(size)
    from scipy.sparse import coo_array, csgraph

    graph = coo_array((np.ones(pairs.shape[1], bool), tuple(pairs)), (size, size))
    return csgraph.connected_components(graph, directed=False)[1]
