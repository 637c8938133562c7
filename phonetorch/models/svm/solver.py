"""Solving every pair's dual exactly, on the kernel rows that turn out to matter.

Most members of a pair never become support vectors. So a pair is solved in rounds: the inner loop
solves it among the members whose rows are at hand, and the worst violators among the rest get
their rows computed, until there are none. In a small pair so many rows matter that a CPU does
better to compute the whole cross block once, and solve the pair while that is in its cache.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import combinations
from threading import Event

import torch
from torch import Tensor

from phonetorch.core.progress import progress
from phonetorch.models.svm.pair_batch import PairBatch
from phonetorch.models.svm.rows import KernelRows
from phonetorch.ops.device import has_triton, spare_bytes
from phonetorch.ops.kernels import Kernel
from phonetorch.ops.threads import shared_cores

FIRST_ROWS = 48
CLASSES_A_GROUP = 13
LEAST_CPU_BATCH_VALUES, MOST_CPU_BATCH_VALUES = 2**22, 2**26
MOST_WHOLE_VALUES = 2**22


@dataclass(frozen=True)
class Solution:
    """alphas has shape (classes, rows). The rest are (classes, classes), set on one side."""

    alphas: Tensor
    bias: Tensor
    objectives: Tensor
    unfinished: Tensor
    iterations: Tensor


def inner_loop(device: torch.device) -> Callable[..., None]:
    """It takes the batch, the rows, and each pair's tolerance and most iterations."""
    if device.type == "cuda":
        from phonetorch.models.svm import smo_cuda

        return smo_cuda.run
    from phonetorch.models.svm import smo_cpu

    return smo_cpu.run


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
        if not has_triton(x.device):
            x, sizes, bounds = x.cpu(), sizes.cpu(), bounds.cpu()
        memory = gigabytes * 1e9 if gigabytes else spare_bytes(x.device)
        self.rows, self.bounds = (
            KernelRows(kernel, x, sizes, int(memory / x.element_size())),
            bounds,
        )
        self.loop = inner_loop(x.device)
        square = bounds.new_zeros(len(sizes), len(sizes))
        self.solution = Solution(
            x.new_zeros(len(sizes), len(x)), square, square.clone(), square.bool(), square.long()
        )

    def solve(self, tolerance: float, max_iterations: int | None) -> Solution:
        """On a CPU, each core takes whole batches."""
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
            # About two batches a worker, since a pair needs up to twice its product of sizes.
            share = max(total // len(stores), LEAST_CPU_BATCH_VALUES)
            most = min(most, share, MOST_CPU_BATCH_VALUES)
        plan, stopped = self._batches(most), Event()
        batches = iter(plan)
        done: dict[tuple[int, int], int] = {}

        # A thread does not inherit this mode, and needs it to write to tensors made in it.
        @torch.inference_mode()
        def work(rows: KernelRows) -> None:
            for pairs in batches:
                batch = PairBatch.of(sizes.new_tensor(pairs), rows, self.bounds)
                size = int(sizes[batch.classes].prod(1).sum())
                for remaining, gap in self._rounds(batch, rows, tolerance, max_iterations):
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

    def _batches(self, most: int) -> list[list[tuple[int, int]]]:
        """Pairs whose rows hold `most` values even if all are needed. A larger one goes alone."""
        lengths = self.rows.lengths.tolist()
        by_size = sorted(range(len(lengths)), key=lambda c: -lengths[c])
        # Pairs from two groups of like size need little padding, and few matrix products.
        group = {c: rank // CLASSES_A_GROUP * self.bounds.is_cpu for rank, c in enumerate(by_size)}
        batches: list[list[tuple[int, int]]] = []
        needed, groups = 0, (-1, -1)
        for a, b in sorted(combinations(by_size, 2), key=lambda p: (group[p[0]], group[p[1]])):
            need = (
                2 * lengths[a] * lengths[b] if self.rows.shares else (lengths[a] + lengths[b]) ** 2
            )
            if needed + need > most or groups != (group[a], group[b]):
                batches.append([])
                needed, groups = 0, (group[a], group[b])
            batches[-1].append((a, b))
            needed += need
        return batches

    def _rounds(
        self, batch: PairBatch, rows: KernelRows, tolerance: float, max_iterations: int | None
    ) -> Iterator[tuple[int, float]]:
        """Solve a batch. Each round yields the work that is left, and the largest violation."""
        rows.forget()
        width = batch.beta.shape[2]
        # A GPU computes rows faster than it can be asked for them round by round.
        quota = max(FIRST_ROWS, width // 48) if self.bounds.is_cpu else width
        sizes = rows.sizes[batch.classes]
        limit = (500 * sizes.sum(1)).clamp(min=1_000_000)
        limit = limit.fill_(max_iterations) if max_iterations else limit
        small = min(MOST_WHOLE_VALUES, rows.room // 2)
        if sizes.is_cpu and rows.shares and rows.lengths[batch.classes].prod(1).max() <= small:
            self.loop(batch, rows, torch.full_like(batch.bias, 0.9 * tolerance), limit, whole=True)
        while True:
            rising, falling = batch.extremes()
            top, bottom = rising.amax((1, 2)), -falling.amax((1, 2))
            gap = top - bottom
            over = ~(gap >= tolerance) | (batch.iterations >= limit)
            if over.any():
                ended, going = over.nonzero()[:, 0], (~over).nonzero()[:, 0]
                self._record(batch[ended], (top + bottom)[ended] / 2, ~(gap[ended] < tolerance))
                batch = batch[going]
                rising, falling, gap, limit, sizes = (
                    t.index_select(0, going) for t in (rising, falling, gap, limit, sizes)
                )
            if not len(batch):
                yield 0, 0.0
                return
            yield int(sizes.prod(1).sum()), float(gap.max())
            crowded = batch.admit(rows, rising, falling, quota)
            # While many rows are still missing, solving precisely among the rest is wasted.
            self.loop(batch, rows, (crowded * gap / 5).clamp(min=0.9 * tolerance), limit)
            quota = min(quota * 2, max(width // 30, 2 * FIRST_ROWS))

    def _record(self, batch: PairBatch, middle: Tensor, unfinished: Tensor) -> None:
        a, b = batch.classes.unbind(1)
        pair, side, member = batch.beta.nonzero().unbind(1)
        beta, gradient = batch.beta[pair, side, member], batch.gradient[pair, side, member]
        own, other = batch.classes[pair, side], batch.classes[pair, 1 - side]
        self.solution.alphas[other, self.rows.starts[own] + member] = beta.abs().float()

        def total(values: Tensor) -> Tensor:
            return torch.zeros_like(middle).index_add_(0, pair, values)

        free = (beta.abs() < self.bounds[own]).double()
        count = total(free)
        self.solution.bias[a, b] = torch.where(count > 0, total(gradient * free) / count, middle)
        self.solution.objectives[a, b] = total(beta.abs() + beta * gradient) / 2
        self.solution.unfinished[a, b] = unfinished
        self.solution.iterations[a, b] = batch.iterations
