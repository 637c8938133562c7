"""Spreading independent pieces of work over a CPU's cores.

torch shares each operation among the cores. For many small operations, giving each core whole
pieces keeps them about twice as busy.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

import torch

from phonetorch.ops.device import budget

# Beyond this, threads mostly wait for Python's lock.
MOST_WORKERS = 16


@contextmanager
def shared_cores(workers: int = MOST_WORKERS) -> Iterator[int]:
    """Divide torch's threads among up to this many workers, and yield how many there are."""
    threads = torch.get_num_threads()
    workers = max(min(workers, threads, MOST_WORKERS), 1)
    torch.set_num_threads(threads // workers)
    try:
        yield workers
    finally:
        torch.set_num_threads(threads)


def ordered_map[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], workers: int
) -> Iterator[Result]:
    """Like `map`, but a few items ahead in threads, so that memory stays bounded."""
    with ThreadPoolExecutor(workers, initializer=torch.get_num_threads) as pool:
        running: deque[Future[Result]] = deque()
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > workers + 1:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def spread[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], device: torch.device | None
) -> Iterator[Result]:
    """Like `map`, with a core for each item unless the work is a GPU's.

    With no device, the work is not torch's, and torch keeps its threads.
    """
    if device is None:
        yield from ordered_map(work, items, min(torch.get_num_threads(), MOST_WORKERS))
    elif budget(device).threads:
        with shared_cores(len(items)) as workers:
            yield from ordered_map(work, items, workers)
    else:
        yield from map(work, items)
