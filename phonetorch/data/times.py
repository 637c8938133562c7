"""Checking segments' times against their audio."""

from collections import Counter
from dataclasses import replace
from statistics import median

from phonetorch.core.errors import InputError
from phonetorch.data.audio.decoding import header_of
from phonetorch.data.limits import LONGEST_NAME
from phonetorch.data.records import Segment, Utterance
from phonetorch.data.text import canonical

# Aligners round the last boundary up to a frame, and lossy codecs trim a few.
TOLERANCE = 0.06


def fit_to_audio(utterance: Utterance, repairs: Counter[str]) -> Utterance:
    """Add the audio's header, and keep the labelled segments, in order and inside the audio."""
    header = header_of(utterance)
    duration = header.samples / header.sample_rate
    labelled = [s for s in utterance.segments if canonical(s.label)]
    _check(labelled, duration, utterance)
    kept: dict[tuple[float, float, str], Segment] = {}
    for segment in labelled:
        start, end, label, metadata = segment
        if start < 0 or end > duration:
            if start < -1e-6 or end > duration + 1e-3:
                repairs["Segments that overran their audio slightly are clipped"] += 1
            start, end = max(start, 0.0), min(end, duration)
        key = start + 0.0, end, canonical(label)
        if end <= start:
            repairs["Segments of zero length are left out"] += 1
        elif key in kept:
            repairs["Repeated segments are left out"] += 1
        else:
            kept[key] = Segment(*key, metadata)
    return replace(
        utterance,
        segments=tuple(kept[key] for key in sorted(kept)),
        sample_rate=header.sample_rate,
        duration=duration,
        channels=header.channels,
    )


def _check(segments: list[Segment], duration: float, utterance: Utterance) -> None:
    place = utterance.source or utterance.audio
    for start, end, label, _ in segments:
        if max(len(label), len(utterance.speaker)) > LONGEST_NAME:
            raise InputError(
                f"{place}: a label or a speaker's name may have {LONGEST_NAME:,} characters at "
                f"most. That at {start:g} s of {utterance.audio.name} has more."
            )
        if not -TOLERANCE <= start <= end:
            raise InputError(
                f'{place}: the segment "{label}" of {utterance.audio.name} runs from {start:g} '
                f"to {end:g} s, which is impossible."
            )
    last = max((segment.end for segment in segments), default=0.0)
    if last > duration + TOLERANCE:
        advice = "Do they belong to this recording?"
        if last > 10 * duration:
            unit = "milliseconds" if last / 1000 <= duration + TOLERANCE else "samples"
            advice = f"The times look like {unit}: give them in seconds."
        raise InputError(
            f"{place}: the labels run to {last:g} s, past the end of {utterance.audio.name} "
            f"({duration:g} s). {advice}"
        )
    lengths = [s.end - s.start for s in segments if s.end > s.start]
    if len(lengths) > 2 and last < duration / 100 and median(lengths) < 0.001:
        raise InputError(
            f"{place}: its segments last under a millisecond. Check the times' unit: "
            "100 ns in an HTK file, samples in a .phn file, and seconds elsewhere."
        )
