"""From the `data` settings to a corpus and its split."""

import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from phonetorch.core.errors import InputError, alternatives, counted, printable
from phonetorch.core.settings import check_fields
from phonetorch.data import download, labels
from phonetorch.data.corpus import absolute
from phonetorch.data.options import LabelMap, Options
from phonetorch.data.records import Corpus
from phonetorch.data.splits import Splitting

log = logging.getLogger("phonetorch")


@dataclass(frozen=True)
class Applying:
    """The `data.` settings that concern scoring, and using a saved model."""

    score_map: LabelMap = None
    narrow_band: bool = False
    same_speakers: bool | None = None

    def __post_init__(self) -> None:
        check_fields(self, "data")


SPLITTING = [field.name for field in fields(Splitting)]
# Whether recordings without segments are wanted follows from the task.
READING = [field.name for field in fields(Options) if field.name != "unlabelled"]
OTHER = ["name", "root", *(field.name for field in fields(Applying))]


def cache_folder(given: str | None = None) -> Path:
    return absolute(given or os.environ.get("PHONETORCH_CACHE") or user_cache_path("phonetorch"))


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
        result["root"] = data.get("root") or download.timit_sample(cache / "downloads")
    elif data.get("name") == "timit" and not data.get("root"):
        raise InputError("data=timit needs your copy: data.root=PATH. Or try data=timit_sample.")
    for name in "root", "annotations":
        if result.get(name) == "":
            raise InputError(f"data.{name} is empty. Give a path, or leave it out.")
        result[name] = result.get(name) and str(absolute(str(result[name])))
    for name in "map", "score_map":
        result[name] = labels.resolve(data.get(name), encoding)
    return result


def reading(data: Mapping[str, Any]) -> dict[str, Any]:
    return {name: data[name] for name in READING if name in data}


def applying(data: Mapping[str, Any]) -> Applying:
    return Applying(**{f.name: data[f.name] for f in fields(Applying) if f.name in data})


def splitting(data: Mapping[str, Any]) -> Splitting:
    return Splitting(**{name: data[name] for name in SPLITTING if name in data})


def announce(corpus: Corpus) -> None:
    """Say what was read, and what was left out."""
    sizes = (
        counted(len(corpus.rows), "segment"),
        counted(len(set(corpus.labels)), "class", "es"),
        counted(len(corpus.speakers), "speaker") if corpus.speakers_known else "speakers unknown",
    )
    log.info("Corpus: %s (%s)", printable(str(corpus.root)), ", ".join(sizes))
    for note in corpus.notes:
        log.info("  %s.", note)
