"""Label files as text, and the numbers and names in them."""

import math
import unicodedata
from functools import lru_cache
from pathlib import Path

import webencodings

from phonetorch.core.errors import InputError
from phonetorch.core.files import require_regular

MAX_LABEL_FILE_BYTES = 500_000_000
LONGEST_LINE_BYTES = 1_000_000


def read_text(path: Path, errors: str = "strict") -> str:
    """Read UTF-8 or, given its byte-order mark, UTF-16. Every line ends in a line feed."""
    require_regular(path)
    try:
        if (size := path.stat().st_size) > MAX_LABEL_FILE_BYTES:
            raise InputError(f"{path}: a label file may hold 500 MB at most. Split it.")
        if size > LONGEST_LINE_BYTES:
            _check_lines(path)
        text: str = webencodings.decode(path.read_bytes(), "utf-8", errors=errors)[0]
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}: the text is not UTF-8 or UTF-16. Save the file as UTF-8."
        ) from None
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _check_lines(path: Path) -> None:
    """Refuse an endless line before it is in memory, where parsing would copy it many times."""
    with path.open("rb") as file:
        line = 1
        while len(chunk := file.read(LONGEST_LINE_BYTES)) == LONGEST_LINE_BYTES:
            if not (breaks := chunk.count(b"\n") or chunk.count(b"\r")):
                raise InputError(f"{path}, line {line}: a line may hold 1 MB at most.")
            line += breaks


def numbered_lines(text: str) -> list[tuple[int, str]]:
    """The lines that are not blank, each with its number."""
    return [(n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip()]


@lru_cache(maxsize=4096)
def canonical(name: str) -> str:
    """One spelling for a label or name: composed Unicode, no surrounding space."""
    return unicodedata.normalize("NFC", name.replace("\u200b", "").replace("\ufeff", "")).strip()


def number(text: str, path: Path, line: int) -> float:
    """A finite number, with a decimal point or comma."""
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f'{path}, line {line}: "{text[:40]}" stands where a time should.')
    return value
