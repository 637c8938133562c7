"""TIMIT's .phn files, with the words of the .wrd files beside them: `first_sample end label`."""

from pathlib import Path

from phonetorch.core.errors import InputError
from phonetorch.data.audio.decoding import Header, read_header, with_header
from phonetorch.data.formats.lines import (
    EXTRA_TEXT,
    companion,
    extra_text,
    read_lines,
    timed_rows,
    utterance_of,
)
from phonetorch.data.formats.tiers import with_words
from phonetorch.data.options import Options
from phonetorch.data.records import Utterance
from phonetorch.data.times import TOLERANCE

USUAL_RATES = (8000, 10000, 11025, 16000, 20000, 22050, 24000, 32000, 44100, 48000)
# A transcription that starts with its recording reaches at least this share of it.
COVERED = 0.93
TIMIT_RATE, FEW_ROWS = 16000, 10


def read(path: Path, audio: Path, options: Options) -> list[Utterance]:
    header, lines = read_header(audio), read_lines(path, options)
    rows, rate = timed_rows(path, lines), options.label_rate or header.sample_rate
    repairs = [EXTRA_TEXT for *_, fields in rows if len(fields) > 1 and extra_text(fields)]
    if rows and rows[0][0] == 0 and not options.label_rate:
        doubt = _doubt(rows[-1][1], header)
        # At TIMIT's own rate, a few rows may just leave the rest of their recording unlabelled.
        partial = rate == TIMIT_RATE and len(rows) < FEW_ROWS and rows[-1][1] < header.samples
        if doubt and not partial:
            raise InputError(f"{path}: the labels {doubt}. If not, give that setting its rate.")
        repairs += [f"Some .phn files {doubt}"] * bool(doubt)
    words = companion(path, ".wrd")
    word_rows = timed_rows(words, read_lines(words, options)) if words else []
    segments = with_words(_items(rows, rate), _items(word_rows, rate))
    utterance = utterance_of(path, audio, segments, [n for n, _ in lines], repairs)
    return [with_header(utterance, header)]


def _items(rows: list[tuple[float, float, list[str]]], rate: int) -> list[tuple]:
    return [(start / rate, end / rate, fields[0]) for start, end, fields in rows]


def _doubt(last: float, header: Header) -> str:
    """What suggests that the audio was resampled after its samples were counted, if anything."""
    own, duration = header.sample_rate, header.samples / header.sample_rate
    fitting = [
        rate
        for rate in (own, *USUAL_RATES)
        if COVERED * duration <= last / rate <= duration + TOLERANCE
    ]
    if not fitting or own in fitting:
        return ""
    rate = min(fitting, key=lambda rate: abs(last / rate - duration))
    return (
        f"end at {last / header.samples:.0%} of the audio, whose rate is {own} Hz, and fit a rate "
        f"of {rate / 1000:g} kHz. If the audio was resampled, set data.label_rate={rate}"
    )
