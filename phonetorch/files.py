"""Writing files so that a crash leaves the old content or the new, never a mixture."""

import csv
import io
import json
import logging
import os
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path
from typing import Any, TextIO

from phonetorch.errors import InputError

FORMULA_SIGNS = frozenset("=+-@")


@contextmanager
def atomic(path: Path, durable: bool = False) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` once the block has finished.

    With `durable`, the content is on the disk first, so it also survives a power cut.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield scratch
        if durable:
            with scratch.open("rb+") as file:
                os.fsync(file.fileno())
        scratch.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(text.encode())


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=1, ensure_ascii=False) + "\n")


def write_new(folder: Path, texts: Mapping[Path, str]) -> None:
    """Write all of these files or, if one would replace other content, none."""
    for name, text in texts.items():
        if (folder / name).exists() and (folder / name).read_bytes() != text.encode():
            raise InputError(f"{folder / name} would be overwritten. Choose another --out folder.")
    for name, text in texts.items():
        write_text(folder / name, text)


def set_aside(folder: Path, names: Iterable[str]) -> None:
    """Move these files, where they exist, to a new folder below earlier/."""
    if found := [folder / name for name in names if (folder / name).exists()]:
        shelves = (folder / "earlier" / str(number) for number in count(1))
        (shelf := next(path for path in shelves if not path.exists())).mkdir(parents=True)
        for path in found:
            path.replace(shelf / path.name)
        logging.getLogger("phonetorch").info("The earlier results are now in %s", shelf)


def csv_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    buffer = io.StringIO()
    _write_rows(buffer, header, rows)
    return buffer.getvalue()


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        _write_rows(file, header, rows)


def _write_rows(file: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    csv.writer(file).writerows(
        [f"'{x}" if type(x) is str and x.lstrip()[:1] in FORMULA_SIGNS else x for x in row]
        for row in chain([header], rows)
    )
