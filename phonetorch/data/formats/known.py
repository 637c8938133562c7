"""The table of label formats."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from phonetorch.data.formats import audacity, ctm, festival, htk, tiers, timit
from phonetorch.data.options import Options
from phonetorch.data.records import Segment, Utterance


class Format(NamedTuple):
    """A kind of file that labels one recording.

    Attributes:
        read: From the label file, the audio and the settings to an utterance for each speaker.
        recognizes: Tells it from other files with its suffix.
    """

    suffix: str
    read: Callable[[Path, Path, Options], Iterable[Utterance]]
    recognizes: Callable[[Path], bool] = lambda path: True


# In order of preference, where one recording has several.
FORMATS = (
    Format(".textgrid", tiers.read),
    Format(".phn", timit.read),
    Format(".lab", festival.read, festival.recognizes),
    Format(".lab", htk.read, htk.recognizes),
    Format(".txt", audacity.read, audacity.recognizes),
)
SUFFIXES = tuple(dict.fromkeys(known.suffix for known in FORMATS))

# Files that label many recordings. Their readers give the segments by the recording's name.
MASTER_FORMATS: dict[str, Callable[[Path, Options], dict[str, list[Segment]]]] = {
    ".mlf": htk.read_master,
    ".ctm": ctm.read_master,
}


def format_of(path: Path) -> Format | None:
    suffix = path.suffix.lower()
    return next((f for f in FORMATS if f.suffix == suffix and f.recognizes(path)), None)
