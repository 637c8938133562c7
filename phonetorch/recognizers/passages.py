"""Transcribed speech as the search takes it: passages of some seconds, in blocks."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, groupby
from typing import Self

import torch
from torch import Tensor

from phonetorch.data.lexicons import Word
from phonetorch.data.records import Utterance, numbered
from phonetorch.data.scripts import Script
from phonetorch.decoding.graphs import STATES, Graphs, PhoneGraph
from phonetorch.ops.device import budget
from phonetorch.ops.threads import spread
from phonetorch.recognizers.cues import Heard
from phonetorch.recognizers.phone_set import PhoneSet

# The weight of a pause between two words, and between two phones where words are not known.
WORD_PAUSE, PHONE_PAUSE = 0.1, 0.01
# The weight of a boundary rises by this many nats for each standard deviation of the change.
BOUNDARY_BONUS, MOST_BONUS = 1.0, 8.0
# A speaker's mean and spread are drawn towards everyone's, as if by this many frames.
NORM_PRIOR = 100.0
LEAST_SPREAD = 1e-3


@dataclass(frozen=True)
class Passage:
    """Words in a recording's frames from `first` to before `stop`.

    Attributes:
        turn: The number of the turn that it is, or is cut from.
        start: The earliest time that they may have, and `end` the latest.
        loose: Whether its transcript may well pass over some speech, as a long turn's does.
    """

    turn: int
    recording: int
    speaker: int
    first: int
    stop: int
    start: float
    end: float
    words: Sequence[Word]
    loose: bool = False

    def __len__(self) -> int:
        return self.stop - self.first

    def split(self, frames: int, time: float, words: int) -> tuple[Self, Self]:
        middle = self.first + frames
        return (
            replace(self, stop=middle, end=time, words=self.words[:words]),
            replace(self, first=middle, start=time, words=self.words[words:]),
        )

    @cached_property
    def least_frames(self) -> int:
        return STATES * max(sum(min(map(len, word.pronunciations)) for word in self.words), 1)

    @property
    def fits(self) -> bool:
        return self.least_frames <= len(self)


@dataclass(frozen=True)
class Speech:
    """Some recordings, standardised by speaker.

    Attributes:
        frames: Each recording's, with a 1 appended, shape (frames, dims + 1).
        bonus: For a boundary at each frame's start.
        loud: Whether each frame seems to be speech.
        turns: A passage for each turn of the transcripts, however long.
        norms: Everyone's mean and variance, shape (2, dims).
        evidence: A frame model's scores for each recording, if there is one.
    """

    frames: list[Tensor]
    bonus: list[Tensor]
    loud: list[Tensor]
    rate: float
    speakers: int
    turns: list[Passage]
    phones: PhoneSet
    norms: Tensor
    evidence: list[Tensor] | None = None

    @classmethod
    def of(
        cls,
        heard: list[Heard],
        rate: float,
        utterances: Sequence[Utterance],
        scripts: Sequence[Script],
        phones: PhoneSet,
        norms: Tensor | None = None,
    ) -> Self:
        """Without `norms`, everyone is those who speak here."""
        names, speakers = numbered([u.voice for u in utterances])
        turns: list[Passage] = []
        for i, script in enumerate(scripts):
            for start, end, words in script:
                span = _frames(start, end, rate, len(heard[i].values))
                turns.append(Passage(len(turns), i, int(speakers[i]), *span, start, end, words))
        spoken = [torch.zeros_like(own.speech) for own in heard]
        for turn in turns:
            spoken[turn.recording][turn.first : turn.stop] = True
        spoken = [mask & own.speech for mask, own in zip(spoken, heard, strict=True)]

        def moments(parts: list[Tensor], prior: Tensor | None) -> tuple[Tensor, Tensor, Tensor]:
            return _moments(parts, spoken, speakers.tolist(), len(names), prior)

        means, spreads, norms = moments([own.values for own in heard], norms)
        frames = [
            torch.nn.functional.pad((own.values - means[s]) / spreads[s], (0, 1), value=1.0)
            for own, s in zip(heard, speakers, strict=True)
        ]
        # Half-way to whitening, the higher coefficients count without drowning the level.
        spreads = moments([own.change for own in heard], None)[1].sqrt()
        sizes = [
            (x.change / spreads[s]).norm(dim=1, keepdim=True)
            for x, s in zip(heard, speakers, strict=True)
        ]
        means, spreads, _ = moments(sizes, None)
        bonus = [
            (BOUNDARY_BONUS * (size - means[s]) / spreads[s])[:, 0].clamp_(-MOST_BONUS, MOST_BONUS)
            for size, s in zip(sizes, speakers, strict=True)
        ]
        loud = [own.speech for own in heard]
        return cls(frames, bonus, loud, rate, len(names), turns, phones, norms)

    @cached_property
    def turns_of(self) -> list[list[Passage]]:
        """Each recording's."""
        turns: list[list[Passage]] = [[] for _ in self.frames]
        for turn in self.turns:
            turns[turn.recording].append(turn)
        return turns

    def plain_maps(self) -> Tensor:
        """Each speaker's map before adaptation, shape (speakers, dims + 1, dims)."""
        size, device = self.frames[0].shape[1], self.frames[0].device
        return torch.eye(size, size - 1, dtype=torch.float64, device=device).repeat(
            self.speakers, 1, 1
        )

    def graph(self, words: Sequence[Word], skips: bool = False) -> PhoneGraph:
        numbers = self.phones.numbers
        phones = [[[numbers[x] for x in p] for p in word.pronunciations] for word in words]
        pause = WORD_PAUSE if any(word.text for word in words) else PHONE_PAUSE
        return PhoneGraph.of_words(phones, pause, skips)

    def blocks(self, passages: Sequence[Passage]) -> list["Block"]:
        """The passages, by speaker, in blocks that the device can afford."""
        ordered = sorted(passages, key=lambda passage: passage.speaker)
        size, ends = budget(self.frames[0].device).aligned_frames, accumulate(map(len, ordered))
        runs = groupby(ordered, lambda _: next(ends) // size)
        return [Block(self, list(own)) for _, own in runs]


@dataclass(frozen=True)
class Block:
    """Passages that are searched in one call."""

    speech: Speech
    passages: list[Passage]

    @cached_property
    def phone_graphs(self) -> list[PhoneGraph]:
        return [self.speech.graph(passage.words) for passage in self.passages]

    @cached_property
    def graphs(self) -> Graphs:
        return Graphs.of(self.phone_graphs, self.offsets.device)

    @cached_property
    def offsets(self) -> Tensor:
        ends = [0, *accumulate(map(len, self.passages))]
        return torch.tensor(ends, device=self.speech.frames[0].device)

    @cached_property
    def speakers(self) -> list[tuple[int, slice]]:
        """Each speaker with their frames."""
        runs, first = [], 0
        for speaker, own in groupby(self.passages, lambda passage: passage.speaker):
            runs.append((speaker, slice(first, first := first + sum(map(len, own)))))
        return runs

    def gather(self, recordings: list[Tensor]) -> Tensor:
        """The passages' rows of these, end to end."""
        return torch.cat([recordings[p.recording][p.first : p.stop] for p in self.passages])

    def by_frame(self, values: Tensor) -> Tensor:
        """Each passage's value, for each of its frames."""
        frames = sum(map(len, self.passages))
        return values.repeat_interleave(self.offsets.diff(), output_size=frames)

    def totals(self, values: Tensor) -> Tensor:
        """Each passage's sum of its frames' values."""
        return torch.segment_reduce(values, "sum", offsets=self.offsets, unsafe=True)


def in_parallel[Result](
    work: Callable[[Block], Result], blocks: Sequence[Block]
) -> Iterator[Result]:
    return spread(work, blocks, blocks[0].offsets.device if blocks else None)


def _frames(start: float, end: float, rate: float, count: int) -> tuple[int, int]:
    """Those whose centres lie between these times."""
    first = min(max(math.ceil(start * rate), 0), count)
    return first, min(max(math.floor(end * rate) + 1, first), count)


def _moments(
    parts: list[Tensor], masks: list[Tensor], owners: list[int], count: int, prior: Tensor | None
) -> tuple[Tensor, Tensor, Tensor]:
    """Each speaker's mean and spread over the masked rows, and everyone's mean and variance."""
    sums = parts[0].new_zeros(count, 3, parts[0].shape[1], dtype=torch.float64)
    for values, mask, owner in zip(parts, masks, owners, strict=True):
        weights = mask.float()
        sums[owner] += torch.stack(
            [weights.sum().expand(values.shape[1]), weights @ values, weights @ values.square()]
        )
    if prior is None:
        rows, first, second = sums.sum(0)
        mean = first / rows.clamp(min=1)
        prior = torch.stack([mean, second / rows.clamp(min=1) - mean.square()])
    rows = sums[:, 0] + NORM_PRIOR
    means = (sums[:, 1] + NORM_PRIOR * prior[0]) / rows
    squares = (sums[:, 2] + NORM_PRIOR * (prior[1] + prior[0].square())) / rows
    spreads = (squares - means.square()).clamp(min=LEAST_SPREAD**2).sqrt()
    return means.float(), spreads.float(), prior
