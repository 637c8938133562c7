"""Segments of recordings, whose features are computed on first use and then shared."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from phonetorch.core.stage import Stage
from phonetorch.core.tensor_files import State
from phonetorch.data.records import Utterance
from phonetorch.features.base import FrontEnd
from phonetorch.features.deltas import with_deltas
from phonetorch.features.extraction import extract
from phonetorch.ops.frames import Frames
from phonetorch.pooling.base import Pooling, part_means

# Takes a stage, the other things that decide its result, and the function that computes it.
Recall = Callable[[Stage, Any, Callable[[], State]], State]


def no_recall(stage: Stage, key: Any, compute: Callable[[], State]) -> State:
    return compute()


class Speech:
    """A selection of the utterances' segments. Indexing it gives a smaller one.

    Args:
        recall: A cache for features and fitted transforms, bound to these utterances' audio.
    """

    def __init__(self, utterances: Sequence[Utterance], recall: Recall = no_recall) -> None:
        self.utterances, self.recall = utterances, recall
        self.rows = torch.arange(sum(len(u.segments) for u in utterances), device="cpu")
        self.narrow = False
        self._memory: dict[str, Any] = {}

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: Any) -> Self:
        selection = copy(self)
        selection.rows = self.rows[torch.as_tensor(rows, device="cpu")]
        return selection

    def narrowed(self) -> Self:
        """The same segments in narrow-band copies of the recordings."""
        twin = copy(self)
        twin.narrow = True
        return twin

    def frames(
        self, front_end: FrontEnd, deltas: int = 0, transform: nn.Module | None = None
    ) -> Frames:
        """Only static frames are kept: deltas are quick to make, and treble the memory."""
        frames = self._static(front_end)[self.rows.to(front_end.device)]
        if not deltas and transform is None:
            return frames
        finish = transform or nn.Identity()
        return frames.mapped(lambda values, lengths: finish(with_deltas(values, lengths, deltas)))

    def vectors(self, front_end: FrontEnd, deltas: int, pooling: Pooling) -> Tensor:
        def compute() -> Tensor:
            frames = self._static(front_end)
            values = with_deltas(frames.values, frames.offsets.diff(), deltas)
            return pooling(frames.with_values(values))

        pooled = self._once((front_end, front_end.device, deltas, pooling), compute)
        return pooled.index_select(0, self.rows.to(pooled.device))

    def forget_all_but(self, front_ends: Sequence[FrontEnd]) -> None:
        """Free the features of other front ends, so that a sweep's memory does not pile up."""
        wanted = tuple(f"({type(front_end).__name__}(" for front_end in front_ends)
        for key in [key for key in self._memory if not key.startswith(wanted)]:
            del self._memory[key]

    def _once(self, key: Any, compute: Callable[[], Any]) -> Any:
        # A stage's repr lists all its settings.
        if (name := repr((*key, self.narrow))) not in self._memory:
            self._memory[name] = compute()
        return self._memory[name]

    def _static(self, front_end: FrontEnd) -> Frames:
        def compute() -> Frames:
            with torch.device("cpu"):
                static = replace(front_end, deltas=0, normalize="none").to(front_end.device)
            state = self._once((static, static.device), lambda: self._extract(static))
            values, lengths = (state[name].to(static.device) for name in ("values", "lengths"))
            frames = self.locate(values, lengths, static.input_rate / static.step)
            if front_end.normalize in ("recording", "speaker"):
                values = self._centred(frames, front_end.normalize == "speaker")
            return frames.with_values(values)

        return self._once((front_end, front_end.device, "located"), compute)

    def _extract(self, front_end: FrontEnd) -> State:
        def compute() -> State:
            values, lengths = extract(front_end, self.utterances, self.narrow)
            return {"values": values, "lengths": lengths}

        return self.recall(front_end, self.narrow, compute)

    def locate(self, values: Tensor, lengths: Tensor, rate: float) -> Frames:
        """A segment has the frames whose centres lie in it or, if none does, the nearest."""
        table = [
            (index, segment.start, segment.end, wanted)
            for index, u in enumerate(self.utterances)
            for wanted, segments in ((1, u.segments), (0, u.context))
            for segment in segments
        ]
        entries = torch.from_numpy(np.array(table, dtype=np.float64)).to(values.device)
        recording, times = entries[:, 0].long(), entries[:, 1:3]
        last = lengths[recording, None] - 1
        spans = (times * rate - 1e-6).ceil().long().minimum(last + 1)
        nearest = (times.mean(1, keepdim=True) * rate).round().long().minimum(last)
        spans = spans.where(spans.diff() > 0, torch.cat([nearest, nearest + 1], 1))
        offsets = torch.cat([lengths.new_zeros(1), lengths.cumsum(0)])
        spans += offsets[recording, None]
        order = (offsets[recording] + times[:, 0] * rate).argsort(stable=True)
        rows = order.argsort()[entries[:, 3] > 0]
        return Frames(values, offsets, spans[order], times.diff()[order, 0].float(), rows, rate)

    def _centred(self, frames: Frames, by_speaker: bool) -> Tensor:
        """Subtract each recording's mean frame, or that of all its speaker's segments."""
        values, lengths = frames.values, frames.offsets.diff()
        if not by_speaker:
            means = torch.segment_reduce(values, "mean", lengths=lengths, unsafe=True)
            return values - means.repeat_interleave(lengths, 0)
        numbers: dict[str, int] = {}
        voices = [numbers.setdefault(u.voice, len(numbers)) for u in self.utterances]
        speaker = lengths.new_tensor(voices)
        spans = frames.all_spans
        owner, weights = speaker[frames.recording_of(spans[:, 0])], spans.diff().double()
        sums = weights.new_zeros(len(numbers), values.shape[1])
        sums.index_add_(0, owner, part_means(values, spans, 1)[0] * weights)
        means = sums / weights.new_zeros(len(numbers), 1).index_add_(0, owner, weights)
        return values - means.float()[speaker].repeat_interleave(lengths, 0)
