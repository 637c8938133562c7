"""The sizes past which a corpus is refused, and refusing it before it is parsed."""

import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from phonetorch.core.errors import InputError
from phonetorch.data.text import read_text

MOST_SEGMENTS = 5_000_000
MOST_CLASSES = 1000
LONGEST_NAME = 1000
CHUNK_BYTES = 2**22
# No format spends fewer bytes on a segment.
LEAST_BYTES_A_SEGMENT = 4
# These spend more lines on a segment, and hold further tiers.
LINES_A_SEGMENT = {".eaf": 20, ".json": 20}
TIER_SIZE = re.compile(
    r'"IntervalTier"[^"]*"(?:[^"]|"")*"(?:[^\d"]*\d[\d.eE+-]*){2}[^\d"]*(\d{1,18})'
)


def check_segments(root: Path, count: int) -> None:
    if count > MOST_SEGMENTS:
        raise InputError(f"{root}: a corpus may hold {MOST_SEGMENTS:,} segments at most.")


def check_label_files(root: Path, paths: Iterable[Path]) -> None:
    """Count the files' segments roughly, at a hundredth of the cost of reading them."""
    files = [path for path in paths if path.is_file()]
    if sum(path.stat().st_size for path in files) > LEAST_BYTES_A_SEGMENT * MOST_SEGMENTS:
        total = 0
        for path in files:
            suffix = path.suffix.lower()
            per_segment = LINES_A_SEGMENT.get(suffix, 1)
            total += _intervals(path) if suffix == ".textgrid" else _lines(path) // per_segment - 1
            check_segments(root, total)


def _intervals(path: Path) -> int:
    """The size of the largest tier. One that the file is too short for is the reader's to name."""
    sizes = map(int, TIER_SIZE.findall(read_text(path, errors="replace")))
    return max((size for size in sizes if size < path.stat().st_size), default=0)


def _lines(path: Path) -> int:
    with path.open("rb") as file:
        chunks = iter(partial(file.read, CHUNK_BYTES), b"")
        return sum(chunk.count(b"\n") or chunk.count(b"\r") for chunk in chunks)


def check_classes(count: int) -> None:
    if count > MOST_CLASSES:
        raise InputError(
            f"There are {count:,} classes, and a classifier may have {MOST_CLASSES:,} at most. "
            "If these are words, name the phone tier with data.tier. Or merge them with data.map, "
            "or choose some with data.keep."
        )
