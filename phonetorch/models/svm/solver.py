"""Solving every pair's dual exactly, on the kernel rows that turn out to matter.

Most members of a pair never become support vectors. So a pair is solved in rounds: the inner loop
solves it among the members whose rows are at hand, and the worst violators among the rest get
their rows computed, until there are none. In a small pair so many rows matter that a CPU does
better to compute the whole cross block once, and solve the pair while that is in its cache.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import combinations
from threading import Event

import psutil
import torch
from torch import Tensor

from phonetorch.kernels import Kernel
from phonetorch.models.svm.rows import KernelRows
from phonetorch.models.svm.wave import Wave
from phonetorch.progress import progress
from phonetorch.threads import shared_cores

FIRST_ROWS = 48
CLASSES_A_GROUP = 13
CPU_WAVE_VALUES = 1 << 26
MOST_WHOLE_VALUES = 1 << 22


@dataclass(frozen=True)
class Solution:
    """alphas has shape (classes, rows). The rest are (classes, classes), set on one side."""

    alphas: Tensor
    bias: Tensor
    objectives: Tensor
    unfinished: Tensor


def inner_loop(device: torch.device) -> Callable[..., None]:
    """It takes the wave, the rows, and each pair's tolerance and most iterations."""
    if device.type == "cuda":
        from phonetorch.models.svm import smo_cuda

        return smo_cuda.run
    from phonetorch.models.svm import smo_cpu

    return smo_cpu.run


def default_budget(device: torch.device) -> float:
    """Bytes. A batch system's limit on memory does not show as less free, hence the cap."""
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0] / 3
    return min(psutil.virtual_memory().available / 3, 8e9)


class Solver:
    """One fit.

    Args:
        x: Rows sorted by class.
        bounds: Each class's C.
    """

    def __init__(
        self, kernel: Kernel, x: Tensor, sizes: Tensor, bounds: Tensor, gigabytes: float | None
    ) -> None:
        self.device = x.device
        if not (x.is_cuda and find_spec("triton")):
            x, sizes, bounds = x.cpu(), sizes.cpu(), bounds.cpu()
        budget = gigabytes * 1e9 if gigabytes else default_budget(x.device)
        self.rows, self.bounds = KernelRows(kernel, x, sizes, int(budget / 4)), bounds
        self.loop = inner_loop(x.device)
        square = bounds.new_zeros(len(sizes), len(sizes))
        self.solution = Solution(
            x.new_zeros(len(sizes), len(x)), square, square.clone(), square.bool()
        )

    def solve(self, tolerance: float, max_iterations: int | None) -> Solution:
        """On a CPU, each core takes whole waves."""
        lengths = self.rows.lengths
        # Workers can only keep out of each other's way if the rows that pairs share are kept.
        room_for = self.rows.room // int(lengths.topk(2)[0].prod())
        with shared_cores(room_for if self.rows.shares and lengths.is_cpu else 1) as workers:
            self._solve(self.rows.divided(workers), tolerance, max_iterations)
        return Solution(*(part.to(self.device) for part in vars(self.solution).values()))

    def _solve(
        self, stores: list[KernelRows], tolerance: float, max_iterations: int | None
    ) -> None:
        sizes = self.rows.sizes
        total, most = int(sizes.sum() ** 2 - sizes.square().sum()) // 2, stores[0].room
        if sizes.is_cpu:
            # About two waves for each worker, since a pair needs up to twice its product of sizes.
            most = min(most, CPU_WAVE_VALUES, max(total // len(stores), 1 << 22))
        plan, stopped = self._waves(most), Event()
        waves = iter(plan)
        done: dict[tuple[int, int], int] = {}

        # A thread does not inherit this mode, and needs it to write to tensors made in it.
        @torch.inference_mode()
        def work(rows: KernelRows) -> None:
            for pairs in waves:
                wave = Wave.of(sizes.new_tensor(pairs), rows, self.bounds)
                size = int(sizes[wave.classes].prod(1).sum())
                for remaining, gap in self._rounds(wave, rows, tolerance, max_iterations):
                    if stopped.is_set():
                        return
                    done[pairs[0]] = size - remaining
                    show(sum(done.copy().values()), f"violation {gap:.2g}")

        pool = ThreadPoolExecutor(initializer=torch.get_num_threads)
        with progress("SVM", total) as show, pool:
            try:
                helpers = [pool.submit(work, rows) for rows in stores[1 : len(plan)]]
                work(stores[0])
                for helper in helpers:
                    helper.result()
            finally:
                stopped.set()

    def _waves(self, most: int) -> list[list[tuple[int, int]]]:
        """Pairs whose rows hold `most` values even if all are needed. A larger one goes alone."""
        lengths = self.rows.lengths.tolist()
        by_size = sorted(range(len(lengths)), key=lambda c: -lengths[c])
        # Pairs from two groups of like size need little padding, and few matrix products.
        group = {c: rank // CLASSES_A_GROUP * self.bounds.is_cpu for rank, c in enumerate(by_size)}
        waves: list[list[tuple[int, int]]] = []
        needed, groups = 0, (-1, -1)
        for a, b in sorted(combinations(by_size, 2), key=lambda p: (group[p[0]], group[p[1]])):
            need = (
                2 * lengths[a] * lengths[b] if self.rows.shares else (lengths[a] + lengths[b]) ** 2
            )
            if needed + need > most or groups != (group[a], group[b]):
                waves.append([])
                needed, groups = 0, (group[a], group[b])
            waves[-1].append((a, b))
            needed += need
        return waves

    def _rounds(
        self, wave: Wave, rows: KernelRows, tolerance: float, max_iterations: int | None
    ) -> Iterator[tuple[int, float]]:
        """Solve a wave. Each round yields the work that is left, and the largest violation."""
        rows.forget()
        width = wave.beta.shape[2]
        # A GPU computes rows faster than it can be asked for them round by round.
        quota = max(FIRST_ROWS, width // 48) if self.bounds.is_cpu else width
        sizes = rows.sizes[wave.classes]
        limit = (500 * sizes.sum(1)).clamp(min=1_000_000)
        limit = limit.fill_(max_iterations) if max_iterations else limit
        small = min(MOST_WHOLE_VALUES, rows.room // 2)
        if sizes.is_cpu and rows.shares and rows.lengths[wave.classes].prod(1).max() <= small:
            self.loop(wave, rows, torch.full_like(wave.bias, 0.9 * tolerance), limit, whole=True)
        while True:
            rising, falling = wave.extremes()
            top, bottom = rising.amax((1, 2)), -falling.amax((1, 2))
            gap = top - bottom
            over = ~(gap >= tolerance) | (wave.iterations >= limit)
            if over.any():
                ended, going = over.nonzero()[:, 0], (~over).nonzero()[:, 0]
                self._record(wave[ended], (top + bottom)[ended] / 2, ~(gap[ended] < tolerance))
                wave = wave[going]
                rising, falling, gap, limit, sizes = (
                    t.index_select(0, going) for t in (rising, falling, gap, limit, sizes)
                )
            if not len(wave):
                yield 0, 0.0
                return
            yield int(sizes.prod(1).sum()), float(gap.max())
            crowded = wave.admit(rows, rising, falling, quota)
            # While many rows are still missing, solving precisely among the rest is wasted.
            self.loop(wave, rows, (crowded * gap / 5).clamp(min=0.9 * tolerance), limit)
            quota = min(quota * 2, max(width // 30, 2 * FIRST_ROWS))

    def _record(self, wave: Wave, middle: Tensor, unfinished: Tensor) -> None:
        a, b = wave.classes.unbind(1)
        pair, side, member = wave.beta.nonzero().unbind(1)
        beta, gradient = wave.beta[pair, side, member], wave.gradient[pair, side, member]
        own, other = wave.classes[pair, side], wave.classes[pair, 1 - side]
        self.solution.alphas[other, self.rows.starts[own] + member] = beta.abs().float()

        def total(values: Tensor) -> Tensor:
            return torch.zeros_like(middle).index_add_(0, pair, values)

        free = (beta.abs() < self.bounds[own]).double()
        count = total(free)
        self.solution.bias[a, b] = torch.where(count > 0, total(gradient * free) / count, middle)
        self.solution.objectives[a, b] = total(beta.abs() + beta * gradient) / 2
        self.solution.unfinished[a, b] = unfinished
