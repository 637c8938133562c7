"""From the `data` settings to a corpus and its split."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from phonetorch.core.errors import InputError, alternatives, counted, printable
from phonetorch.core.files import absolute
from phonetorch.core.settings import check_fields
from phonetorch.data import download, labels
from phonetorch.data.lexicons import source_names
from phonetorch.data.options import LabelMap, Options
from phonetorch.data.records import Corpus
from phonetorch.data.splits import Splitting

log = logging.getLogger("phonetorch")


@dataclass(frozen=True)
class Applying:
    """The `data.` settings that concern scoring, transcripts, and using a saved model."""

    score_map: LabelMap = None
    lexicon: str | Sequence[str] | None = None
    unlabelled: str | None = None
    narrow_band: bool = False
    same_speakers: bool | None = None

    def __post_init__(self) -> None:
        check_fields(self, "data")


SPLITTING = [field.name for field in fields(Splitting)]
# Whether recordings without segments are wanted follows from the task.
READING = [
    field.name for field in fields(Options) if field.name not in ("transcripts", "audio_only")
]
OTHER = ["name", "root", *(field.name for field in fields(Applying))]


def settled(data: Mapping[str, Any], cache: Path) -> dict[str, Any]:
    """The settings in a form that means the same later and elsewhere."""
    for name in data.keys() - {*SPLITTING, *READING, *OTHER}:
        raise InputError(
            f"data.{name} is not a setting. {alternatives(name, [*SPLITTING, *READING, *OTHER])}"
        )
    applying(data)
    encoding = Options(**reading(data)).encoding
    result = dict(data)
    if data.get("name") == "timit_sample":
        log.info(download.LICENCE)
        result["root"] = data.get("root") or download.timit_sample(download.downloads_folder(cache))
    elif data.get("name") == "timit" and not data.get("root"):
        raise InputError("data=timit needs your copy: data.root=PATH. Or try data=timit_sample.")
    for name in "root", "annotations":
        if result.get(name) == "":
            raise InputError(f"data.{name} is empty. Give a path, or leave it out.")
        result[name] = result.get(name) and str(absolute(str(result[name])))
    if unlabelled := data.get("unlabelled"):
        result["unlabelled"] = str(absolute(unlabelled))
    if lexicon := data.get("lexicon"):
        result["lexicon"] = source_names(lexicon)
    for name in "map", "score_map":
        result[name] = labels.resolve(data.get(name), encoding)
    return result


def reading(data: Mapping[str, Any]) -> dict[str, Any]:
    return {name: data[name] for name in READING if name in data}


def applying(data: Mapping[str, Any]) -> Applying:
    return Applying(**{f.name: data[f.name] for f in fields(Applying) if f.name in data})


def splitting(data: Mapping[str, Any]) -> Splitting:
    return Splitting(**{name: data[name] for name in SPLITTING if name in data})


def announce(corpus: Corpus, transcripts: bool = False) -> None:
    """Say what was read, and what was left out."""
    recordings = counted(len({u.audio for u in corpus.utterances}), "recording")
    classes = counted(len(set(corpus.labels)), "class", "es")
    sizes = (
        *([recordings] if transcripts else [counted(len(corpus.rows), "segment"), classes]),
        counted(len(corpus.speakers), "speaker") if corpus.speakers_known else "speakers unknown",
    )
    log.info("Corpus: %s (%s)", printable(str(corpus.root)), ", ".join(sizes))
    for note in corpus.notes:
        log.info("  %s.", note)
