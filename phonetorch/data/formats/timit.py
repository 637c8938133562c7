"""TIMIT's .phn files, with the words of the .wrd files beside them: `first_sample end label`."""

from pathlib import Path

from phonetorch.data.audio.decoding import read_header
from phonetorch.data.formats.lines import start_end_label
from phonetorch.data.formats.tiers import with_words
from phonetorch.data.options import Options
from phonetorch.data.records import Segment, Utterance
from phonetorch.data.text import numbered_lines, read_text


def read(path: Path, audio: Path, options: Options) -> list[Utterance]:
    rate = read_header(audio).sample_rate
    segments = _segments(path, rate)
    words = path.with_suffix(".WRD" if path.suffix.isupper() else ".wrd")
    if words.exists():
        segments = with_words(segments, _segments(words, rate))
    return [Utterance(audio, segments=tuple(segments), source=path)]


def _segments(path: Path, sample_rate: int) -> list[Segment]:
    return start_end_label(path, numbered_lines(read_text(path)), sample_rate)
