"""Importing the user's code, and giving the caller's process back as it was."""

import os
import pkgutil
import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from phonetorch.core.errors import InputError


@contextmanager
def undisturbed() -> Iterator[None]:
    """Undo what the block does to the environment and to Python's random numbers.

    Merely importing some of our libraries sets variables, or draws a number.
    """
    before, numbers = dict(os.environ), random.getstate()
    try:
        yield
    finally:
        random.setstate(numbers)
        if (after := dict(os.environ)) != before:
            for name in after.keys() - before.keys():
                del os.environ[name]
            os.environ.update(before)


def import_named(name: str) -> Any:
    """What the user named, such as "mine.Net". A name from a model file must never come here."""
    try:
        with importing_from_here():
            return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError, TypeError, SyntaxError) as error:
        raise InputError(
            f"{name} cannot be imported: {error}. Write MODULE.CLASS, with the module in the "
            "working folder or on PYTHONPATH."
        ) from None


@contextmanager
def importing_from_here() -> Iterator[None]:
    """Let the modules in the working folder be found, after all installed ones."""
    sys.path.append(folder := os.getcwd())
    try:
        yield
    finally:
        del sys.path[len(sys.path) - 1 - sys.path[::-1].index(folder)]
