"""The contract of a front end, and how it runs over a stream of recordings."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor

from phonetorch.core.errors import InputError
from phonetorch.core.settings import Rate
from phonetorch.core.stage import Stage, as_float32
from phonetorch.features.deltas import with_deltas
from phonetorch.features.normalization import less_recording_means
from phonetorch.ops.device import budget, exact_float32
from phonetorch.ops.runs import starts_of
from phonetorch.ops.threads import ordered_map, shared_cores

# A recording is the consecutive pieces of its waveform.
Recordings = Iterable[Iterable[Tensor]]
# A last axis this short holds channels, not samples.
MOST_CHANNELS = 8


class FrontEnd(Stage):
    """Frame k is centred on sample k * step, and the signal is zero outside the recording.

    Attributes:
        deltas: How many orders of time derivatives to append. None leaves it to the model.
        normalize: Whose mean frame to subtract. "recording" erases the phone from a recording
            of one syllable, and "speaker" needs several of a speaker's segments at once.
            Fitting turns "auto" into "recording" for a corpus of sentences, and else into "none".
        columns: Numeric metadata that a classifier appends to each segment's pooled vector.
    """

    group: ClassVar[str] = "features"
    listens: ClassVar[bool] = True

    sample_rate: Rate = 16000
    deltas: Literal[0, 1, 2] | None = None
    normalize: Literal["none", "recording", "speaker", "auto"] = "none"
    columns: Sequence[str] = ()

    @property
    def names(self) -> tuple[str, ...]:
        """Of a frame's values, if they mean something to a phonetician."""
        return ()

    @property
    def adapts(self) -> bool:
        """Whether its frames are finished by `adapted`."""
        return False

    def adapted(self, values: Tensor, lengths: Tensor, speakers: Tensor) -> Tensor:
        """What `stream` gave, fitted to each frame's speaker, who is -1 if they are another."""
        raise NotImplementedError

    @property
    def input_rate(self) -> int:
        """The rate of the waveforms that `forward` takes."""
        return self.sample_rate

    @property
    def step(self) -> int:
        """Samples from one frame to the next."""
        raise NotImplementedError

    @property
    def frame_rate(self) -> float:
        return self.input_rate / self.step

    @property
    def reach(self) -> tuple[int, int]:
        """How many samples a frame needs before its centre, and from its centre on."""
        raise NotImplementedError

    def analyse(self, signal: Tensor) -> Tensor:
        """(n - 1) * step + sum(reach) samples to n frames, shape (n, dims)."""
        raise NotImplementedError

    def forward(self, waveforms: Any) -> Tensor:
        """(..., samples) to (..., 1 + samples // step, dims). Each row is a recording."""
        if self.normalize == "speaker":
            raise InputError(
                'normalize="speaker" subtracts the mean of a speaker\'s segments, which waveforms '
                'alone do not tell. Call a classifier, or use normalize="recording".'
            )
        waveforms = as_float32(waveforms, self.device)
        if waveforms.ndim > 1 and waveforms.shape[-1] <= MOST_CHANNELS < waveforms.shape[-2]:
            raise InputError(
                f"Expected (batch, samples), got {tuple(waveforms.shape)}: transpose it."
            )
        *batch, samples = waveforms.shape
        count = 1 + samples // self.step
        if self._is_one_block(math.prod(batch), count):
            with exact_float32():
                values = self.analyse(torch.constant_pad_nd(waveforms.flatten(), self.reach))
            lengths = torch.full((1,), count, device=values.device)
        else:
            rows = waveforms.reshape(math.prod(batch), samples)
            values, lengths = self.stream([row] for row in rows)
        if self.adapts:
            with exact_float32():
                values = self.adapted(values, lengths, torch.repeat_interleave(lengths))
        if self.normalize == "recording":
            values = less_recording_means(values, lengths)
        values = with_deltas(values, lengths, self.deltas or 0)
        return values.view(*batch, -1, values.shape[1])

    def _is_one_block(self, recordings: int, frames: int) -> bool:
        """For one short recording, the threads of `stream` cost more than they save."""
        plain = type(self).stream is FrontEnd.stream
        return plain and recordings == 1 and frames <= budget(self.device).front_end_frames

    def stream(self, recordings: Recordings) -> tuple[Tensor, Tensor]:
        """Static frames of all recordings, packed, and each recording's number of frames.

        The recordings are laid end to end, with silence between them, and analysed in blocks of
        one size. So thousands of short files cost no more than one long one, and a long one
        never lies in memory.
        """
        step, (before, after) = self.step, self.reach
        gap = -(-(before + after) // step)
        counts: list[int] = []

        def laid_out() -> Iterator[Tensor | int]:
            yield before
            for recording in recordings:
                samples = 0
                for piece in recording:
                    samples += len(piece)
                    yield piece
                counts.append(1 + samples // step)
                yield (counts[-1] + gap) * step - samples

        frames = budget(self.device).front_end_frames
        signals = blocks(laid_out(), frames * step, before + after, self.device)
        with exact_float32():
            if budget(self.device).threads:
                # A thread does not inherit this mode.
                analyse = torch.set_grad_enabled(torch.is_grad_enabled())(self.analyse)
                with shared_cores() as workers:
                    parts = list(ordered_map(analyse, signals, workers))
            else:
                parts = list(map(self.analyse, signals))
        lengths = torch.tensor(counts, device=self.device)
        kept = torch.repeat_interleave(starts_of(torch.full_like(lengths, gap)), lengths)
        kept += torch.arange(len(kept), device=self.device)
        return torch.cat([part[:frames] for part in parts]).index_select(0, kept), lengths


def blocks(pieces: Iterable[Tensor | int], hop: int, overlap: int, device: Any) -> Iterator[Tensor]:
    """Cut a signal that comes in pieces into blocks of `hop + overlap` samples, `hop` apart.

    The last may be shorter. A number stands for so many zeros. A block is put together where its
    pieces lie, so it reaches the device in one upload.
    """
    held: list[Tensor | int] = []
    filled, first = 0, True

    def joined() -> Tensor:
        like = next((x for x in held if isinstance(x, Tensor)), torch.empty(0, device="cpu"))
        parts = [like.new_zeros(x) if isinstance(x, int) else x for x in held]
        return parts[0] if len(parts) == 1 else torch.cat(parts)

    for piece in pieces:
        held.append(piece)
        filled += piece if isinstance(piece, int) else len(piece)
        while filled >= hop + overlap:
            signal = joined()
            yield signal[: hop + overlap].to(device, torch.float32)
            held[:], filled, first = [signal[hop:]], filled - hop, False
    if filled > overlap or first:
        yield joined().to(device, torch.float32)
