"""The Buckeye corpus's .phones files, with the words of the .words files beside them."""

import re
from pathlib import Path

from phonetorch.data.formats import festival
from phonetorch.data.formats.lines import companion, utterance_of
from phonetorch.data.formats.tiers import with_words
from phonetorch.data.options import Options
from phonetorch.data.records import Utterance

# The transcript's ends, the interviewer's turns, and stretches that the corpus excludes.
NOT_THE_SPEAKER = re.compile(r"\{.*\}|<?IVER.*|<EXCLUDE.*", re.IGNORECASE)
LEFT_OUT = "Buckeye's marks and the interviewer's turns are left out"


def read(path: Path, audio: Path, options: Options) -> list[Utterance]:
    segments, lines, repairs = festival.read_segments(path, options)
    marks = {s.label for s in segments if NOT_THE_SPEAKER.fullmatch(s.label)}
    repairs += [LEFT_OUT for s in segments if s.label in marks]
    # A few phones bear a transcriber's mark, as in "ah+1".
    labels = ("" if s.label in marks else s.label.removesuffix("+1") for s in segments)
    segments = [s._replace(label=label) for s, label in zip(segments, labels, strict=True)]
    if words := companion(path, ".words"):
        segments = with_words(segments, festival.read_segments(words, options)[0])
    return [utterance_of(path, audio, segments, lines, repairs)]
