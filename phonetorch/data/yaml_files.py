"""YAML files, whose aliases can make a few lines stand for billions of values."""

from pathlib import Path
from typing import Any

import yaml

from phonetorch.core.errors import InputError
from phonetorch.data.text import read_text

MOST_BYTES = 1_000_000
MOST_VALUES = 100_000
DEEPEST = 50


def read_yaml(path: Path) -> Any:
    """Every value is read as text, also the labels "no" and "1"."""
    too_large = InputError(
        f"{path}: a YAML file may hold 1 MB, and {MOST_VALUES:,} values in {DEEPEST} levels, at "
        "most. An alias counts for all that it stands for."
    )
    if path.stat().st_size > MOST_BYTES:
        raise too_large
    left = MOST_VALUES

    def walk(value: Any, depth: int) -> None:
        nonlocal left
        left -= 1
        if left < 0 or depth > DEEPEST:
            raise too_large
        if isinstance(value, dict | list):
            for child in value.values() if isinstance(value, dict) else value:
                walk(child, depth + 1)

    try:
        content = yaml.load(read_text(path), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise InputError(f"{path}: {' '.join(str(error).split())}") from None
    except RecursionError:
        raise too_large from None
    walk(content, 0)
    return content
