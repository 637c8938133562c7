"""An utterance from a path or an array, and times, as a caller in Python gives them."""

import math
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

from phonetorch.core.errors import InputError
from phonetorch.core.files import absolute
from phonetorch.data.audio.decoding import HIGHEST_RATE, LOWEST_RATE
from phonetorch.data.records import Segment, Utterance
from phonetorch.data.times import fit_to_audio

MOST_CHANNELS = 64
# Stands in messages where a file's path would.
IN_MEMORY = Path("The waveform")


def utterance_of(
    audio: Any, spans: Iterable[Sequence[Any]], channel: int | None, sample_rate: int | None
) -> tuple[Utterance, list[int]]:
    """The utterance, whose segments are in time order, and each span's place among them."""
    if not (channel is None or (isinstance(channel, Integral) and channel >= 0)):
        raise InputError(f"The channel must be a whole number, not {channel!r}.")
    try:
        spans = list(spans)
        times = [(float(span[0]), float(span[1])) for span in spans]
    except (TypeError, ValueError, IndexError):
        raise InputError("Expected the spans as a list of (start, end).") from None
    if isinstance(audio, str | os.PathLike):
        path, samples, rate = absolute(audio), None, 0
    else:
        path, samples, rate = IN_MEMORY, _samples(audio), _rate(sample_rate)
    for start, end in times:
        if not (math.isfinite(start) and math.isfinite(end) and start < end):
            raise InputError(f"{path}: the span ({start}, {end}) must end after it starts.")

    segments = tuple(
        Segment(*time, str(number), getattr(span, "metadata", {}))
        for number, (time, span) in enumerate(zip(times, spans, strict=True))
    )
    given = Utterance(path, "", segments, channel=channel, sample_rate=rate, samples=samples)
    utterance = fit_to_audio(given, Counter())
    if len(utterance.segments) < len(segments):
        raise InputError(f"{path}: a span lies outside its {utterance.duration:g} seconds.")
    if sample_rate not in (None, utterance.sample_rate):
        raise InputError(f"{path}: its rate is {utterance.sample_rate} Hz. Leave sample_rate out.")
    return utterance, np.argsort([int(s.label) for s in utterance.segments]).tolist()


def _samples(audio: Any) -> np.ndarray:
    """Shape (samples, channels). The level does not matter, so integers need no scaling."""
    if hasattr(audio, "detach"):
        # A tensor, which this layer knows without importing torch.
        audio = audio.detach().float().cpu().numpy()
    try:
        samples = np.asarray(audio, np.float32)
    except (TypeError, ValueError):
        raise InputError("Expected an audio file's path, or an array of samples.") from None
    shape = samples.shape
    samples = samples[:, None] if samples.ndim == 1 else samples
    if samples.ndim != 2 or not samples.size or min(samples.shape) > MOST_CHANNELS:
        raise InputError(
            f"Expected one recording of shape (samples) or (channels, samples), got {shape}."
        )
    return np.ascontiguousarray(samples.T if len(samples) < samples.shape[1] else samples)


def _rate(sample_rate: Any) -> int:
    if not (isinstance(sample_rate, Real) and LOWEST_RATE <= float(sample_rate) <= HIGHEST_RATE):
        raise InputError("A waveform needs its rate in Hz, as in sample_rate=16000.")
    return round(float(sample_rate))
