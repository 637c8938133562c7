"""The CSV and JSON files that the Montreal Forced Aligner writes, one for each recording."""

import json
from collections import defaultdict
from pathlib import Path

from phonetorch.core.errors import InputError
from phonetorch.data.formats.cells import has_columns, read_rows
from phonetorch.data.formats.lines import first_lines
from phonetorch.data.formats.textgrid import TextGrid, Tier
from phonetorch.data.text import number, read_text

COLUMNS = ("begin", "end", "label", "type")


def recognizes_csv(path: Path) -> bool:
    return has_columns(path, COLUMNS)


def read_csv(path: Path, encoding: str) -> TextGrid:
    found: dict[tuple[str, str], dict[int, tuple]] = defaultdict(dict)
    for line, row in read_rows(path, COLUMNS, encoding):
        times = (number(row[name], path, line) for name in ("begin", "end"))
        found[row.get("speaker", ""), row["type"]][line] = (*times, row["label"])
    tiers = [
        Tier(" - ".join(filter(None, names)), 0.0, 0.0, list(rows.values()), lines=list(rows))
        for names, rows in found.items()
    ]
    return TextGrid(0.0, 0.0, tiers)


def recognizes_json(path: Path) -> bool:
    head = "".join(first_lines(path))
    return '"tiers"' in head and '"entries"' in head


def read_json(path: Path, encoding: str) -> TextGrid:
    text = read_text(path, encoding)
    try:
        content = json.loads(text)
        start, end = float(content["start"]), float(content["end"])
        tiers = [
            Tier(
                _text(name),
                start,
                end,
                [(float(a), float(b), _text(x)) for a, b, x in tier["entries"]],
            )
            for name, tier in content["tiers"].items()
            if tier.get("type", "interval").lower().startswith("interval")
        ]
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}. It is damaged.") from None
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError):
        raise InputError(
            f'{path}: expected "start", "end" and "tiers", whose "entries" are [start, end, label].'
        ) from None
    return TextGrid(start, end, tiers)


def _text(label: str) -> str:
    """JSON can spell half of a surrogate pair, which no file could hold."""
    return label.encode().decode()
