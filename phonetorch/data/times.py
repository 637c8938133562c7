"""Checking segments' times against their audio."""

import math
from collections import Counter
from collections.abc import Callable
from itertools import pairwise
from statistics import median

from phonetorch.core.errors import InputError, printable, setting
from phonetorch.data.audio.decoding import header_of, with_header
from phonetorch.data.limits import LONGEST_NAME
from phonetorch.data.records import Segment, Trace, Utterance
from phonetorch.data.spelling import spelled

# Aligners round the last boundary up to a frame, and lossy codecs trim a few.
TOLERANCE = 0.06
# Times that differ by less than this differ by rounding.
ROUNDING = 0.001
USUAL_SECONDS = 0.08
# Phones are far shorter than this, unless they are sung or held.
LONGEST_USUAL_SECONDS = 1.5
LONGEST_IN_FRAMES = 30
# No phones are as short as this.
SHORTEST_SECONDS = 0.005

# Each segment with its line, or 0.
Rows = list[tuple[Segment, int]]


def fit_to_audio(
    utterance: Utterance, repairs: Counter[str], wanted: Callable[[str], bool] = bool
) -> Utterance:
    """Add the audio's header, and keep the labelled segments, in order and inside the audio.

    Args:
        wanted: Whether a label is a class. Other segments may run past the audio's end.
    """
    header, trace = header_of(utterance), utterance.trace
    duration = header.samples / header.sample_rate
    lines = trace.lines or [0] * len(utterance.segments)
    rows = [row for row in zip(utterance.segments, lines, strict=True) if spelled(row[0].label)]
    for repair in trace.repairs:
        repairs[repair] += 1
    _check_extent(utterance, duration, repairs)
    _check_rows(rows, utterance)
    _check_unit([segment for segment, _ in rows], duration, utterance)

    kept: dict[tuple[float, float, str], Segment] = {}
    for segment, _ in rows:
        start, end, label, metadata = segment
        label = spelled(label)
        if start < 0 or end > duration:
            if end > duration + TOLERANCE and wanted(label):
                raise _overrun(rows, wanted, duration, header.sample_rate, utterance)
            if start < -1e-6 or end > duration + ROUNDING:
                repairs["Segments that overran their audio are clipped"] += 1
            start, end = clipped(start, end, duration)
        key = start + 0.0, end, label
        if end <= start:
            repairs["Segments of zero length are left out"] += 1
        elif key in kept:
            repairs["Repeated segments are left out"] += 1
        else:
            kept[key] = segment if start and key == segment[:3] else Segment(*key, metadata)
    order = sorted(kept)
    if overlaps := sum(a[1] > b[0] + ROUNDING for a, b in pairwise(order)):
        repairs["Segments overlap the next one, and are kept"] += overlaps
    segments = tuple(map(kept.__getitem__, order))
    return with_header(utterance, header, segments=segments, trace=Trace())


def clipped(start: float, end: float, duration: float) -> tuple[float, float]:
    return max(start, 0.0), min(end, duration)


def _place(utterance: Utterance, line: int = 0) -> str:
    return f"{utterance.source or utterance.audio}" + f", line {line}" * bool(line)


def _check_extent(utterance: Utterance, duration: float, repairs: Counter[str]) -> None:
    """Praat can keep the times of a longer recording in an excerpt's labels, but no audio can."""
    if utterance.trace.extent is None:
        return
    start, end = utterance.trace.extent
    if abs(start) > SHORTEST_SECONDS and abs(end - start - duration) < min(
        abs(start) / 2, TOLERANCE
    ):
        raise InputError(
            f"{_place(utterance)}: the grid runs from {start:g} to {end:g} s and the audio from 0 "
            f"to {duration:g} s, so the labels are probably {abs(start):g} s "
            f"{'late' if start > 0 else 'early'}. In Praat, use Modify times > Shift to zero."
        )
    if abs(end - duration) > TOLERANCE:
        repairs["Tiers are longer or shorter than their audio, and may be another file's"] += 1


def _check_rows(rows: Rows, utterance: Utterance) -> None:
    if len(utterance.speaker) > LONGEST_NAME:
        raise InputError(
            f"{_place(utterance)}: a speaker's name may have {LONGEST_NAME:,} characters at most."
        )
    for (start, end, label, _), line in rows:
        if len(label) > LONGEST_NAME:
            raise InputError(
                f"{_place(utterance, line)}: a label may have {LONGEST_NAME:,} characters at most. "
                f"That at {start:g} s of {utterance.audio.name} has more."
            )
        if not -TOLERANCE <= start <= end + ROUNDING < math.inf:
            raise InputError(
                f'{_place(utterance, line)}: the segment "{printable(label)}" of '
                f"{utterance.audio.name} runs from {start:.9g} to {end:.9g} s, which is impossible."
            )


def _check_unit(segments: list[Segment], duration: float, utterance: Utterance) -> None:
    """Notice times that were given in a larger unit than their format's."""
    if not segments or segments[-1].end >= duration / 100:
        return
    usual = median([s.end - s.start for s in segments if s.end > s.start] or [math.inf])
    if usual < (SHORTEST_SECONDS if len(segments) > 1 else ROUNDING):
        length = "under a millisecond" if usual < ROUNDING else f"{1000 * usual:.1f} ms"
        raise InputError(
            f"{_place(utterance)}: its segments last {length}. Check the times' unit: 100 ns in "
            "an HTK file, samples in a .phn file, and seconds elsewhere."
        )


def _overrun(
    rows: Rows, wanted: Callable[[str], bool], duration: float, rate: int, utterance: Utterance
) -> InputError:
    limit = duration + TOLERANCE
    past = [row for row in rows if row[0].end > limit and wanted(spelled(row[0].label))]
    (start, _, label, _), line = past[0]
    first, last = min(s.start for s, _ in rows), max(s.end for s, _ in past)
    usual = max(median(s.end - s.start for s, _ in past), ROUNDING)
    units = {1: "", 100: "10 ms frames", 1000: "milliseconds", rate: "samples", 10**7: "100 ns"}
    # Lengths that suit seconds speak against any other unit.
    long = last > 3 * duration and usual > LONGEST_USUAL_SECONDS
    fitting = [unit for unit in units if unit == 1 or (long and last <= unit * limit)]
    fitting = [unit for unit in fitting if unit != 100 or usual < LONGEST_IN_FRAMES]

    def oddness(unit: int) -> float:
        """Phones have a usual length, and labels mostly reach their recording's end."""
        return abs(math.log(usual / unit / USUAL_SECONDS)) + abs(math.log(last / unit / duration))

    unit = min(fitting, key=oddness)
    if unit > 1:
        advice = f"The times look like {units[unit]}: give them in seconds."
    elif first > TOLERANCE and last - first <= limit and len(past) > 1:
        advice = "If the audio was cut from a longer recording, count the times from the cut."
    elif len(past) == 1 and start < duration:
        drop = setting("data.drop", [spelled(label)])
        advice = f"Only the last segment does. If that is a pause, leave it out with {drop}."
    else:
        advice = "Do they belong to this recording, and has it kept its sample rate?"
    return InputError(
        f"{_place(utterance, line)}: the labels run to {last:g} s, past the end of "
        f"{utterance.audio.name} ({duration:g} s). {advice}"
    )
