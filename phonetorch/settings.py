"""Checking a dataclass's values against its annotations, with errors that a user can act on."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cache
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from phonetorch.errors import InputError, alternatives


@dataclass(frozen=True)
class Rule:
    wording: str
    holds: Callable[[float], bool]


Count = Annotated[int, Rule("a whole number from 1", lambda x: x >= 1)]
Whole = Annotated[int, Rule("a whole number from 0", lambda x: x >= 0)]
Positive = Annotated[float, Rule("a number above 0", lambda x: x > 0)]
NonNegative = Annotated[float, Rule("a number from 0", lambda x: x >= 0)]
Share = Annotated[float, Rule("a number from 0 to 1", lambda x: 0 <= x <= 1)]

WORDING = {
    NoneType: "null",
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    dict: "a mapping such as {a:b}",
    Sequence: "a list such as [a,b]",
}


def check_fields(settings: Any, group: str) -> None:
    for name, hint in _hints(type(settings)).items():  # type: ignore[arg-type]
        value = getattr(settings, name)
        if not _fits(value, hint):
            raise InputError(
                f"{group}.{name} must be {_describe(hint)}, not {value!r}.".lstrip(".")
            )


def construct(kind: Any, values: Mapping[str, Any], group: str) -> Any:
    """Create a dataclass from settings, naming any that it does not have."""
    for name in values.keys() - _hints(kind).keys():
        place = f"{group}.{name}".lstrip(".")
        raise InputError(f"{place} is not a setting. {alternatives(name, _hints(kind))}")
    return kind(**values)


@cache
def _hints(kind: Any) -> dict[str, Any]:
    hints = get_type_hints(kind, include_extras=True)
    return {field.name: hints[field.name] for field in fields(kind)}


def _fits(value: Any, hint: Any) -> bool:
    origin, parts = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return any(_fits(value, part) for part in parts)
    if origin is Annotated:
        return _fits(value, parts[0]) and bool(parts[1].holds(value))
    if origin is Literal:
        return value in parts
    if origin is Sequence:
        return isinstance(value, list | tuple) and all(_fits(x, parts[0]) for x in value)
    if origin is dict:
        return isinstance(value, dict) and all(_fits(x, parts[1]) for x in value.values())
    if hint in (int, float):
        kind = Integral if hint is int else Real
        return isinstance(value, kind) and not isinstance(value, bool) and math.isfinite(value)
    return hint is Any or isinstance(value, origin or hint)


def _describe(hint: Any) -> str:
    origin, parts = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return " or ".join(dict.fromkeys(map(_describe, parts)))
    if origin is Annotated:
        return str(parts[1].wording)
    if origin is Literal:
        return " or ".join(map(str, parts))
    return WORDING.get(origin or hint, str(hint))
