"""The features of some recordings, computed on first use and then shared."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from copy import copy as shallow_copy
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from phonetorch.core.stage import Stage, StageKey
from phonetorch.core.tensor_files import State
from phonetorch.data.records import Utterance, numbered
from phonetorch.features.base import FrontEnd
from phonetorch.features.extraction import extract
from phonetorch.features.normalization import less_recording_means, less_speaker_means
from phonetorch.ops.device import exact_float32
from phonetorch.ops.frames import Frames
from phonetorch.ops.runs import offsets_of

# A cache on disk. It takes a stage, the other things that decide its result, and the function
# that computes it.
Recall = Callable[[Stage, Any, Callable[[], State]], State]

# In frames. A boundary that rounding has moved just past a frame's centre still lies on it.
ROUNDING = 1e-6


def no_recall(stage: Stage, key: Any, compute: Callable[[], State]) -> State:
    return compute()


class FeatureKey(NamedTuple):
    """`copy` numbers the recordings' copies, and `product` says what was made of the frames."""

    front_end: StageKey
    copy: int
    product: Hashable


class FeatureStore:
    """Only static frames are kept: deltas are quick to make, and treble the memory.

    Args:
        recall: A cache that is bound to these utterances' audio.
    """

    def __init__(self, utterances: Sequence[Utterance], recall: Recall = no_recall) -> None:
        self.utterances, self.recall = utterances, recall
        self._entries: dict[FeatureKey, Any] = {}

    def get[Value](self, key: FeatureKey, compute: Callable[[], Value]) -> Value:
        if key not in self._entries:
            self._entries[key] = compute()
        return self._entries[key]

    def keep_only(self, front_ends: Sequence[FrontEnd]) -> None:
        """Free the features of other front ends, lest a sweep's memory pile up."""
        wanted = {_static(front_end).key() for front_end in front_ends}
        wanted |= {front_end.key() for front_end in front_ends}
        self._entries = {k: v for k, v in self._entries.items() if k.front_end in wanted}

    def frames(self, front_end: FrontEnd, copy: int = 0) -> Frames:
        """Every recording's normalised static frames, with all the segments selected."""

        def compute() -> Frames:
            values, lengths = self.extracted(front_end, copy)
            frames = locate(self.utterances, values, lengths, front_end.frame_rate)
            if front_end.normalize == "recording":
                values = less_recording_means(values, lengths)
            elif front_end.normalize == "speaker":
                speakers = numbered([u.voice for u in self.utterances])[1]
                values = less_speaker_means(frames, torch.from_numpy(speakers).to(values.device))
            return frames.with_values(values)

        return self.get(FeatureKey(front_end.key(), copy, "frames"), compute)

    def extracted(self, front_end: FrontEnd, copy: int = 0) -> tuple[Tensor, Tensor]:
        """Static frames and their number in each recording, before deltas and normalisation."""
        static = _static(front_end)

        def compute() -> State:
            values, lengths = extract(static, self.utterances, copy)
            return {"values": values, "lengths": lengths}

        def finished() -> tuple[Tensor, Tensor]:
            state = self.recall(static, [copy, key.front_end.state], compute)
            values, lengths = state["values"].to(static.device), state["lengths"].to(static.device)
            if static.adapts:
                with exact_float32():
                    values = static.adapted(
                        values, lengths, self._speakers(values, lengths, static)
                    )
            return values, lengths

        key = FeatureKey(static.key(), copy, "extracted")
        return self.get(key, finished)

    def _speakers(self, values: Tensor, lengths: Tensor, front_end: FrontEnd) -> Tensor:
        """Each frame's. Where several share a recording, it is -1 outside one's own segments."""
        utterances = self.utterances
        speakers = lengths.new_tensor(numbered([u.voice for u in utterances])[1])
        sharing = Counter((u.audio, u.own_channel) for u in utterances)
        alone = [
            sharing[u.audio, u.own_channel] == 1 or not (u.segments or u.context)
            for u in utterances
        ]
        own = torch.tensor(alone, device=values.device).repeat_interleave(lengths)
        if not all(alone):
            own[
                locate(utterances, values, lengths, front_end.frame_rate).everything().inside()[0]
            ] = True
        return speakers.repeat_interleave(lengths).where(own, -1)


def _static(front_end: FrontEnd) -> FrontEnd:
    """The same front end, with any weights that it has, less all that is added to its frames."""
    static = shallow_copy(front_end)
    static.deltas, static.normalize, static.columns = 0, "none", ()
    return static


def locate(utterances: Sequence[Utterance], values: Tensor, lengths: Tensor, rate: float) -> Frames:
    """Place the segments among packed frames, of which there are `rate` a second.

    A segment has the frames whose centres lie in it or, if none does, the nearest.
    """
    table = [
        (number, segment.start, segment.end, selected)
        for number, u in enumerate(utterances)
        for selected, segments in ((True, u.segments), (False, u.context))
        for segment in segments
    ]
    entries = torch.from_numpy(np.array(table, np.float64).reshape(-1, 4)).to(values.device)
    recording, times, selected = entries[:, 0].long(), entries[:, 1:3], entries[:, 3] > 0

    last = lengths[recording, None] - 1
    spans = (times * rate - ROUNDING).ceil().long().minimum(last + 1)
    nearest = (times.mean(1, keepdim=True) * rate).round().long().minimum(last)
    spans = spans.where(spans.diff() > 0, torch.cat([nearest, nearest + 1], 1))

    offsets = offsets_of(lengths)
    spans += offsets[recording, None]
    order = (offsets[recording] + times[:, 0] * rate).argsort(stable=True)
    durations = times.diff()[order, 0].float()
    return Frames(values, offsets, spans[order], durations, order.argsort()[selected], rate)
