"""The table of label formats."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from phonetorch.data.formats import audacity, buckeye, ctm, elan, festival, htk, mfa, timit
from phonetorch.data.formats.textgrid import TextGrid, read_textgrid
from phonetorch.data.options import Options
from phonetorch.data.records import Utterance


class Format(NamedTuple):
    """A kind of file that labels one recording.

    Attributes:
        read: From the label file, the audio and the settings to its utterances or, in a format
            with tiers, to those, among which `formats.tiers` then chooses.
        recognizes: Tells it from other files with its suffix.
    """

    suffix: str
    read: Callable[[Path, Path, Options], list[Utterance] | TextGrid]
    recognizes: Callable[[Path], bool] = lambda path: True


class MasterFormat(NamedTuple):
    """A kind of file that labels many recordings. `read` gives utterances by recording's name."""

    read: Callable[[Path, Options], dict[str, list[Utterance]]]
    has_times: Callable[[Path], bool] = lambda path: True


# In order of preference, where one recording has several.
FORMATS = (
    Format(".textgrid", lambda path, _, options: read_textgrid(path, options.encoding)),
    Format(".phn", timit.read),
    Format(".lab", festival.read, festival.recognizes),
    Format(".lab", htk.read, htk.recognizes),
    Format(".txt", audacity.read, audacity.recognizes),
    Format(".rec", htk.read, htk.recognizes),
    Format(".phones", buckeye.read, festival.recognizes),
    Format(".eaf", lambda path, audio, _: elan.read_eaf(path, audio)),
    Format(".json", lambda path, _, o: mfa.read_json(path, o.encoding), mfa.recognizes_json),
    Format(".csv", lambda path, _, o: mfa.read_csv(path, o.encoding), mfa.recognizes_csv),
)
SUFFIXES = tuple(dict.fromkeys(known.suffix for known in FORMATS))

MASTER_FORMATS = {
    ".mlf": MasterFormat(htk.read_master, htk.master_has_times),
    ".ctm": MasterFormat(ctm.read_master),
}


def format_of(path: Path) -> Format | None:
    suffix = path.suffix.lower()
    return next((f for f in FORMATS if f.suffix == suffix and f.recognizes(path)), None)


def is_master(path: Path) -> bool:
    return path.suffix.lower() in MASTER_FORMATS
