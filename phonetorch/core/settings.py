"""Checking a dataclass's values against its annotations, with errors that a user can act on."""

import reprlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, dataclass, fields
from functools import cache
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from phonetorch.core.errors import InputError, alternatives


@dataclass(frozen=True)
class Rule:
    wording: str
    holds: Callable[[float], bool]


Count = Annotated[int, Rule("a whole number from 1", lambda x: x >= 1)]
Whole = Annotated[int, Rule("a whole number from 0", lambda x: x >= 0)]
Positive = Annotated[float, Rule("a number above 0", lambda x: x > 0)]
NonNegative = Annotated[float, Rule("a number from 0", lambda x: x >= 0)]
Share = Annotated[float, Rule("a number from 0 to 1", lambda x: 0 <= x <= 1)]


def between(least: float, most: float) -> Rule:
    """For a setting that sizes an array, or that float32 must hold."""
    kind = "a whole number" if isinstance(least, int) else "a number"
    return Rule(f"{kind} from {least:,} to {most:,}", lambda x: least <= x <= most)


# How many bands, coefficients, components or the like there may be.
Size = Annotated[int, between(1, 512)]
Width = Annotated[int, between(1, 65_536)]
Seconds = Annotated[float, between(0.001, 60)]
Devices = Annotated[int, between(1, 64)]
Rate = Annotated[int, between(1000, 192_000)]
LARGEST_NUMBER = 2**63 - 1

WORDING = {
    NoneType: "null",
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    type: "a class",
    dict: "a mapping such as {a:b}",
    Sequence: "a list such as [a,b]",
}


def check_fields(settings: Any, group: str) -> None:
    for name, hint in _hints(type(settings)).items():  # type: ignore[arg-type]
        value = getattr(settings, name)
        if not _fits(value, hint):
            place = f"{group}.{name}".lstrip(".")
            if isinstance(value, Real) and abs(value) > LARGEST_NUMBER:  # type: ignore[operator]
                raise InputError(f"{place} is too large.")
            raise InputError(f"{place} must be {_describe(hint)}, not {reprlib.repr(value)}.")


def construct(kind: Any, values: Mapping[str, Any], group: str) -> Any:
    """Create a dataclass from settings, naming any that it does not have."""
    for name in values.keys() - _hints(kind).keys():
        place = f"{group}.{name}".lstrip(".")
        raise InputError(f"{place} is not a setting. {alternatives(name, _hints(kind))}")
    for field in fields(kind):
        if field.name not in values and field.default is field.default_factory is MISSING:
            raise InputError(f"{group}.{field.name} must be given.".lstrip("."))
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
        return any(value == part and type(value) is not float for part in parts)
    if origin is Sequence:
        return isinstance(value, list | tuple) and all(_fits(x, parts[0]) for x in value)
    if origin is dict:
        return isinstance(value, dict) and all(_fits(x, parts[1]) for x in value.values())
    if hint in (int, float):
        kind = Integral if hint is int else Real
        number = isinstance(value, kind) and not isinstance(value, bool)
        return number and abs(value) <= LARGEST_NUMBER
    return hint is Any or isinstance(value, origin or hint)


def _describe(hint: Any) -> str:
    origin, parts = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return " or ".join(dict.fromkeys(map(_describe, parts)))
    if origin is Annotated:
        return str(parts[1].wording)
    if origin is Literal:
        return " or ".join(map(str, parts))
    if origin is Sequence and get_origin(parts[0]) is Annotated:
        return f"a list, each {_describe(parts[0])}"
    return WORDING.get(origin or hint, str(hint))
