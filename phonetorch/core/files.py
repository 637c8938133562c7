"""Writing files so that a crash leaves the old content or the new, never a mixture."""

import csv
import hashlib
import io
import json
import os
import re
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

from phonetorch.core.errors import InputError

# What a spreadsheet would run, and what would be read back as such a text with its guard.
FORMULA = re.compile(r"'*\s*[=+@-]")
NEGATIVE = re.compile(r"-\d*\.?\d+([eE][+-]?\d+)?")
SCRATCH_PREFIX = ".phonetorch-"


def absolute(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.abspath(os.path.expanduser(path)))


@contextmanager
def atomic(path: Path, durable: bool = False) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` once the block has finished.

    With `durable`, the content is on the disk first, so it also survives a power cut.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f"{SCRATCH_PREFIX}{uuid.uuid4().hex}{path.suffix}")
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


def write_new(folder: Path, texts: Mapping[Path, str | bytes]) -> None:
    """Write all of these files or, if one would replace other content, none."""
    contents = {folder / name: x.encode() if isinstance(x, str) else x for name, x in texts.items()}
    for path, content in contents.items():
        if os.path.lexists(path) and not (path.is_file() and path.read_bytes() == content):
            raise InputError(f"{path} would be overwritten. Choose another --out folder.")
    for path, content in contents.items():
        with atomic(path) as scratch:
            scratch.write_bytes(content)


def read_json(path: Path) -> dict[str, Any]:
    """The file's object. Empty if the file is missing, damaged or of another kind."""
    try:
        content = json.loads(path.read_bytes()) if path.is_file() else None
    except (OSError, ValueError, RecursionError):
        return {}
    return content if isinstance(content, dict) else {}


def digest(path: Path) -> str:
    """A name for the file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha1").hexdigest()


def require_regular(path: Path) -> None:
    """Opening a named pipe would wait for ever, and a device may never end."""
    if not os.path.isfile(path) and os.path.exists(path):
        raise InputError(f"{path}: this is a pipe, a device or a folder, not an ordinary file.")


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
        [
            f"'{x}" if type(x) is str and FORMULA.match(x) and not NEGATIVE.fullmatch(x) else x
            for x in row
        ]
        for row in chain([header], rows)
    )


def unguarded(cell: str) -> str:
    """The text that `write_csv` was given for this cell."""
    return cell[1:] if cell[:1] == "'" and FORMULA.match(cell) else cell
