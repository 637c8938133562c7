"""Hidden layers of a pretrained speech encoder of the wav2vec2 family."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Annotated

import torch
from torch import Tensor

from phonetorch.core.settings import Count, between
from phonetorch.features import encoder
from phonetorch.features.base import FrontEnd, Recordings, blocks
from phonetorch.features.convolutions import receptive_field
from phonetorch.ops.device import exact_float32


class Pretrained(FrontEnd):
    """The encoder's weights are no part of this module: a saved model only names them.

    Attributes:
        encoder: A name on huggingface.co, or a folder.
        revision: Filled in with the hub's commit, or the digest of a folder's files.
        layers: The transformer layers, from 1, whose outputs stand side by side in a frame.
        average: Whether a frame is the mean of those outputs instead.
        piece: Seconds of a long recording that are encoded at a time.
        overlap: Seconds that a piece also hears on each side.
    """

    encoder: str = "facebook/wav2vec2-base-960h"
    revision: str | None = None
    layers: Sequence[Count] = (6,)
    average: bool = False
    piece: Annotated[float, between(0.01, 600)] = 16.0
    overlap: Annotated[float, between(0.0, 600)] = 2.0

    def setup(self) -> None:
        self.source = encoder.locate(self.encoder, self.revision, self.layers)
        self.encoder, self.revision = self.source.name, self.source.revision

    @property
    def input_rate(self) -> int:
        return self.source.sample_rate

    @property
    def step(self) -> int:
        return math.prod(self.source.strides)

    @property
    def reach(self) -> tuple[int, int]:
        field = receptive_field(self.source.kernels, self.source.strides)
        return field // 2, field - field // 2

    def analyse(self, signal: Tensor) -> Tensor:
        outputs = encoder.encode(self.source, signal, self.layers)
        return torch.stack(outputs).mean(0) if self.average else torch.cat(outputs, 1)

    def stream(self, recordings: Recordings) -> tuple[Tensor, Tensor]:
        """One recording at a time: attention would carry one recording into the next."""
        rate = self.frame_rate
        piece, margin = max(round(self.piece * rate), 1), round(self.overlap * rate)
        before, after = self.reach
        overlap = (2 * margin - 1) * self.step + before + after

        def encoded(recording: Iterable[Tensor]) -> Iterator[Tensor]:
            padded: Iterable[Tensor | int] = chain([before], recording, [after])
            tail = None
            for signal in blocks(padded, piece * self.step, overlap, self.device):
                if len(signal) < before + after:
                    break
                frames = self.analyse(signal)
                yield frames[0 if tail is None else margin : piece + margin].clone()
                tail = frames[piece + margin :]
            if tail is not None:
                yield tail

        with exact_float32():
            parts = [list(encoded(recording)) for recording in recordings]
        lengths = [sum(map(len, recording)) for recording in parts]
        values = torch.cat([part for recording in parts for part in recording])
        return values, torch.tensor(lengths, device=self.device)
