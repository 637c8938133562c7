"""Progress of long steps: a bar on a terminal, and an occasional line in a log."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from phonetorch.core.process import undisturbed

LOG_EVERY_SECONDS = 30
log = logging.getLogger("phonetorch")


@contextmanager
def progress(title: str, total: float) -> Iterator[Callable[..., None]]:
    """Yield a function that takes the amount done so far and, if wished, a remark."""
    if not sys.stderr.isatty():
        last = time.monotonic()

        def write(done: float, remark: str = "") -> None:
            nonlocal last
            if time.monotonic() - last > LOG_EVERY_SECONDS:
                last = time.monotonic()
                log.info("%s: %.0f%% %s", title, 100 * done / total, remark)

        yield write
        return

    with undisturbed():
        from rich import progress as bars
        from rich.console import Console

    columns = [
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(),
        bars.TextColumn("{task.fields[remark]}", markup=False),
    ]
    with bars.Progress(*columns, console=Console(stderr=True), transient=True) as display:
        task = display.add_task(title, total=total, remark="")
        yield lambda done, remark="": display.update(task, completed=done, remark=remark)
