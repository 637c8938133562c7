"""YAML files, whose aliases can make a few lines stand for billions of values."""

from pathlib import Path
from typing import Any

import yaml

from phonetorch.core.errors import InputError
from phonetorch.data.text import read_text

MOST_BYTES = 1_000_000
MOST_VALUES = 100_000
DEEPEST = 50


class _Loader(yaml.BaseLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        """PyYAML would let the later of two equal keys replace the earlier."""
        mapping, seen = super().construct_mapping(node, deep), set()
        for key, _ in node.value:
            if key.value in seen:
                raise KeyError(f'line {key.start_mark.line + 1}: "{key.value}" is given twice')
            seen.add(key.value)
        return mapping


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
        content = yaml.load(read_text(path), _Loader)
    except yaml.YAMLError as error:
        cause = " ".join(str(error).replace('in "<unicode string>",', "in").split())
        advice = "Indent with spaces, and put quotes around a label such as @ or a:"
        raise InputError(f"{path}: {cause}. {advice}") from None
    except KeyError as error:
        raise InputError(f"{path}, {error.args[0]}.") from None
    except RecursionError:
        raise too_large from None
    walk(content, 0)
    return content
