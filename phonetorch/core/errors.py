"""The one exception that means "the input is at fault, and the message says how"."""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches


class InputError(ValueError):
    """A file or setting that cannot be used. Commands print it without a traceback."""


def refuse(problems: Sequence[str]) -> None:
    """Raise one error that lists all the problems, if there are any."""
    unique = list(dict.fromkeys(problems))
    if len(unique) == 1:
        raise InputError(unique[0])
    if unique:
        raise InputError("\n  ".join([f"{len(unique)} problems:", *unique]))


def listing(names: Iterable[object], most: int = 8) -> str:
    """Join names with commas, and count those past the first `most`."""
    texts = [printable(str(name)) for name in names]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def left_out(kinds: Mapping[str, Sequence[object]]) -> list[str]:
    """A note on each kind of thing of which there are any."""
    return [
        f"{what} are left out ({len(names):,}): {listing(names, 5)}"
        for what, names in kinds.items()
        if names
    ]


def counted(number: int, noun: str, ending: str = "s") -> str:
    """As in "1 speaker" and "1,200 speakers"."""
    return f"{number:,} {noun}{ending * (number != 1)}"


def printable(text: str) -> str:
    """The text with line breaks and a terminal's control codes spelt out."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def alternatives(mistake: object, choices: Iterable[str]) -> str:
    """A sentence that lists the choices and points at the nearest one."""
    known = sorted(choices)
    nearest = get_close_matches(str(mistake), known, n=1)
    guess = f"Did you mean {nearest[0]}? " if nearest else ""
    return f"{guess}The choices are {listing(known, 60)}."


def setting(name: str, value: object) -> str:
    """`name=value` for a message that advises it, quoted where a shell would need that."""
    text = f"[{','.join(map(str, value))}]" if isinstance(value, list) else str(value)
    plain = re.fullmatch(r"[\w@%+=:,./\[\]-]+", text)
    return f"{name}={text if plain else shlex.quote(text)}"
