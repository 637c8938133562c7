"""The user's own classes in settings, which Hydra's convention marks with `_target_`.

In memory such a setting holds the class itself. A file holds only its name, and nothing here ever
imports one.
"""

from collections.abc import Callable
from typing import Any

TARGET = "_target_"


def dotted_name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"


def map_targets(settings: Any, change: Callable[[Any], Any]) -> Any:
    """A copy of nested settings, with `change` applied to every target."""
    if isinstance(settings, dict):
        return {
            key: change(value) if key == TARGET else map_targets(value, change)
            for key, value in settings.items()
        }
    return [map_targets(x, change) for x in settings] if isinstance(settings, list) else settings


def targets(settings: Any) -> list[Any]:
    found: list[Any] = []
    map_targets(settings, found.append)
    return list(dict.fromkeys(found))
