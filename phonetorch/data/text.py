"""Label files as text, and the numbers and names in them."""

import codecs
import math
import re
import unicodedata
from functools import lru_cache
from pathlib import Path

import webencodings

from phonetorch.core.errors import InputError
from phonetorch.core.files import require_regular

MAX_LABEL_FILE_BYTES = 500_000_000
LONGEST_LINE_BYTES = 1_000_000
# UTF-16 without its mark shows zero bytes within this many characters.
SAMPLE = 8
INVISIBLE = dict.fromkeys(map(ord, "\0\u200b\ufeff"))


def read_text(path: Path, encoding: str | None = None, errors: str = "strict") -> str:
    """The text, in which every line ends in a line feed. A byte-order mark outranks `encoding`.

    Args:
        encoding: That of `data.encoding`. None is UTF-8, for a file that the setting leaves out.
    """
    require_regular(path)
    info = codecs.lookup(encoding or "utf-8")
    # As on the web, Latin-1 means Windows' superset of it, which has the curly quotes.
    codec = "cp1252" if info.name == "iso8859-1" else webencodings.Encoding(info.name, info)
    try:
        if (size := path.stat().st_size) > MAX_LABEL_FILE_BYTES:
            raise InputError(f"{path}: a label file may hold 500 MB at most. Split it.")
        if size > LONGEST_LINE_BYTES:
            _check_lines(path)
        content = path.read_bytes()
        text: str = webencodings.decode(content, codec, errors=errors)[0]
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise wrong_encoding(f"{path}, line {line}", content, encoding) from None
    if "\0" in text[:SAMPLE] and errors == "strict":
        raise wrong_encoding(str(path), content, encoding)
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def wrong_encoding(place: str, content: bytes, encoding: str | None) -> InputError:
    name = (encoding or "utf-8").upper()
    cause = f"{place}: the text is not {name}, but in another encoding. Save the file as UTF-8"
    if encoding is None:
        return InputError(f"{cause}.")
    if b"\0" in content[:SAMPLE]:
        example = "utf-16-le" if content[0] else "utf-16-be"
    else:
        example = "latin-1 for Western Europe, or cp1250, cp1251, mac-roman, shift_jis or gbk"
    return InputError(f"{cause}, or name its encoding, as in data.encoding={example}.")


def check_encoding(name: str) -> None:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise InputError(
            f'data.encoding: "{name}" is no encoding. Give Python\'s name for one, such as latin-1.'
        ) from None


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
    return unicodedata.normalize("NFC", name.translate(INVISIBLE)).strip()


def number(text: str, path: Path, line: int) -> float:
    """A finite number, with a decimal point or comma."""
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f'{path}, line {line}: "{text[:40]}" stands where a time should.')
    return value


def whole_name(name: str) -> str:
    """A regular expression that finds the name, but not inside a longer one."""
    return rf"(?<![^\W_]){re.escape(name)}(?![^\W_])"
