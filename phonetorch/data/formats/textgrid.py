"""Praat's TextGrid format, long and short."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from phonetorch.core.errors import InputError
from phonetorch.data.text import read_text

# To Praat a file is a stream of quoted strings and numbers. Words, [indices] and ! comments
# between them mean nothing, so one pattern reads both forms.
TOKEN = re.compile(
    r"""(?:[^"!\[0-9.+-]++|\[[^\]\n]*+\]?|![^\n]*+)*+
        ("[^"]*+(?:""[^"]*+)*+"?|[0-9.+-][^\s"!]*+|\Z)""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Tier:
    """Items are (start, end, text) or, in a point tier, (time, text).

    Attributes:
        speaker: Empty unless the format has a place for one. Likewise `kind`, which says what
            the tier holds, and `lines`, each item's line.
        untimed: How many further items have no times of their own.
    """

    name: str
    start: float
    end: float
    items: list[tuple]
    points: bool = False
    speaker: str = ""
    kind: str = ""
    lines: Sequence[int] = ()
    untimed: int = 0


@dataclass(frozen=True)
class TextGrid:
    """Tiers, from any format that has them. `end` is 0 where the format does not say."""

    start: float
    end: float
    tiers: list[Tier]


def read_textgrid(path: Path, encoding: str = "utf-8") -> TextGrid:
    text = read_text(path, encoding, errors="replace")
    if text.startswith("ooBinaryFile") or "Praat chronological" in text[:40]:
        raise InputError(f'{path}: not a plain TextGrid. In Praat, use "Save as text file".')
    if "\ufffd" in text or "\0" in text:
        text = read_text(path, encoding)
    tokens = TOKEN.findall(text)
    while tokens and not tokens[-1]:
        tokens.pop()
    if len(tokens) < 2 or "ooTextFile" not in tokens[0] or "TextGrid" not in tokens[1]:
        raise InputError(f"{path}: not a TextGrid in {encoding}: it lacks Praat's header.")
    position, place = 2, "the header"

    def take(kinds: str, rows: int = 1) -> list[tuple]:
        """Read `rows` rows, in which "n" is a number and "s" a string."""
        nonlocal position
        width = len(kinds)
        stop = position + width * rows
        if not position <= stop <= len(tokens):
            raise ValueError("the file ends early")
        columns = [
            (_numbers if kind == "n" else _strings)(tokens[position + i : stop : width])
            for i, kind in enumerate(kinds)
        ]
        position = stop
        return list(zip(*columns, strict=True))

    try:
        [(start, end)] = take("nn")
        tiers = []
        for index in range(0 if "<absent>" in text[:200] else int(take("n")[0][0])):
            place = f"tier {index + 1}"
            [(kind, name, first, last, size)] = take("ssnnn")
            if kind not in ("IntervalTier", "TextTier"):
                raise ValueError(f'"{kind[:40]}" is no kind of tier')
            points = kind == "TextTier"
            tiers.append(
                Tier(name, first, last, take("ns" if points else "nns", int(size)), points)
            )
        if position < len(tokens):
            raise ValueError("more follows than its stated size allows")
    except (ValueError, OverflowError) as error:
        raise InputError(f"{path}, {place}: {error}. The TextGrid is damaged.") from None
    return TextGrid(start, end, tiers)


def _numbers(tokens: list[str]) -> list[float]:
    try:
        return list(map(float, tokens))
    except ValueError as error:
        raise ValueError(f"{str(error).partition(': ')[2][:40]} is not a number") from None


def _strings(tokens: list[str]) -> list[str]:
    texts = {}
    for token in set(tokens):
        if token[0] != '"' or token.count('"') % 2:
            raise ValueError(f"{token[:40]!r} is not a quoted text")
        texts[token] = token[1:-1].replace('""', '"')
    return [texts[token] for token in tokens]


def textgrid_text(grid: TextGrid) -> str:
    """The long form. Times keep every digit."""

    def quoted(text: str) -> str:
        return '"' + text.replace('"', '""') + '"'

    lines = [
        'File type = "ooTextFile"\nObject class = "TextGrid"\n',
        f"xmin = {grid.start!r}\nxmax = {grid.end!r}",
        f"tiers? <exists>\nsize = {len(grid.tiers)}\nitem []:",
    ]
    for index, tier in enumerate(grid.tiers, 1):
        kind, unit, keys = (
            ("TextTier", "points", ("number", "mark"))
            if tier.points
            else ("IntervalTier", "intervals", ("xmin", "xmax", "text"))
        )
        lines += [
            f"    item [{index}]:",
            f'        class = "{kind}"\n        name = {quoted(tier.name)}',
            f"        xmin = {tier.start!r}\n        xmax = {tier.end!r}",
            f"        {unit}: size = {len(tier.items)}",
        ]
        for n, (*times, text) in enumerate(tier.items, 1):
            lines.append(f"        {unit} [{n}]:")
            values = [*map(repr, times), quoted(text)]
            lines += [f"            {k} = {v}" for k, v in zip(keys, values, strict=True)]
    return "\n".join(lines) + "\n"
