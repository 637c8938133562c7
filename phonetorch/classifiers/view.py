"""A light view of some segments in a store of features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from torch import Tensor, nn

from phonetorch.classifiers.measurements import measured
from phonetorch.data.records import Utterance, utterances_of
from phonetorch.features.base import FrontEnd
from phonetorch.features.degrading import NARROW
from phonetorch.features.deltas import with_deltas
from phonetorch.features.store import FeatureKey, FeatureStore, Recall, no_recall
from phonetorch.ops.frames import Frames
from phonetorch.pooling.base import Pooling


@dataclass(frozen=True)
class SegmentView:
    """Indexing a view gives a smaller one.

    Attributes:
        rows: Numbers among all the segments of the store's utterances, on the CPU.
        copy: Which copy of the recordings the segments are taken from.
        shuffled: The name of an input whose values the segments swap at random, and a seed.
    """

    store: FeatureStore
    rows: Tensor
    copy: int = 0
    shuffled: tuple[str, int] = ("", 0)

    @classmethod
    def of(cls, utterances: Sequence[Utterance], recall: Recall = no_recall) -> Self:
        count = sum(len(u.segments) for u in utterances)
        return cls(FeatureStore(utterances, recall), torch.arange(count, device="cpu"))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: Any) -> Self:
        return replace(self, rows=self.rows[torch.as_tensor(rows, device="cpu")])

    @property
    def utterances(self) -> list[Utterance]:
        """Those that hold any of these segments."""
        return utterances_of(self.store.utterances, self.rows.numpy())

    def narrowed(self) -> Self:
        return replace(self, copy=NARROW)

    def frames(
        self, front_end: FrontEnd, deltas: int = 0, transform: nn.Module | None = None
    ) -> Frames:
        frames = self.store.frames(front_end, self.copy)[self.rows.to(front_end.device)]
        if not deltas and transform is None:
            return frames
        finish = transform or nn.Identity()
        return frames.mapped(lambda values, lengths: finish(with_deltas(values, lengths, deltas)))

    def vectors(self, front_end: FrontEnd, deltas: int, pooling: Pooling) -> Tensor:
        """Shape (segments, dims). All the store's segments are pooled once, for every view."""

        def compute() -> Tensor:
            frames = self.store.frames(front_end, self.copy)
            values = with_deltas(frames.values, frames.offsets.diff(), deltas)
            return pooling(frames.with_values(values))

        key = FeatureKey(front_end.key(), self.copy, (deltas, pooling.key()))
        pooled = self.store.get(key, compute)
        return pooled.index_select(0, self.rows.to(pooled.device))

    def measurements(self, front_end: FrontEnd) -> Tensor:
        """Its `columns`, shape (segments, columns). NaN where a value is missing."""
        key = FeatureKey(front_end.key(), 0, "columns")
        values = self.store.get(key, lambda: measured(self.store.utterances, front_end.columns))
        return values[self.rows].to(front_end.device)
