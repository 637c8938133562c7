"""How the commands speak: notes and warnings as plain lines, and errors without a traceback."""

import logging
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from phonetorch.core.errors import InputError


class _Printer(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # print finds the current stream, which a progress bar replaces while it shows.
        print(record.getMessage(), flush=True)


@contextmanager
def speaking() -> Iterator[None]:
    """Print our log and all warnings as plain lines, for as long as the block runs."""

    def show(message: Warning | str, *place: Any, **more: Any) -> None:
        print(f"Warning: {message}", file=sys.stderr)

    log = logging.getLogger("phonetorch")
    handlers, propagate, level = log.handlers, log.propagate, log.level
    log.handlers, log.propagate = [_Printer()], False
    log.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = show  # type: ignore[assignment]
            yield
    finally:
        log.handlers, log.propagate = handlers, propagate
        log.setLevel(level)


def message(error: Exception) -> str | None:
    """What to tell the user. None for an error that is our fault, and deserves its traceback."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    # torch has no class of its own for running out of the CPU's memory.
    if isinstance(error, MemoryError) or re.search("allocate memory|out of memory", str(error)):
        return "There is not enough memory. Choose smaller settings, or a part of the corpus."
    return str(error) if isinstance(error, InputError | OSError) else None
