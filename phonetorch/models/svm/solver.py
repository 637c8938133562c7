"""Solving every pair's dual exactly, on the kernel rows that turn out to matter.

Most members of a pair never become support vectors. So a pair is solved in rounds: the inner loop
solves it among the members whose rows are at hand, and the worst violators among the rest get
their rows computed, until there are none.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import combinations

import psutil
import torch
from torch import Tensor

from phonetorch.kernels import Kernel
from phonetorch.models.svm.rows import KernelRows
from phonetorch.models.svm.wave import Wave
from phonetorch.progress import progress

# Whatever the budget, there is room for this many rows of the largest pair.
LEAST_ROWS = 16
FIRST_ROWS = 32
CLASSES_A_GROUP = 13
CPU_WAVE_VALUES = 1 << 28

# Takes the wave, the rows, each pair's tolerance and the most iterations that a pair may reach.
InnerLoop = Callable[[Wave, KernelRows, Tensor, Tensor], None]


@dataclass(frozen=True)
class Solution:
    """alphas has shape (classes, rows). The rest are (classes, classes), set on one side."""

    alphas: Tensor
    bias: Tensor
    objectives: Tensor
    unfinished: Tensor


def inner_loop(device: torch.device) -> InnerLoop:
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
    """Args:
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
        capacity = max(int(budget / 4), 4 * LEAST_ROWS * int(sizes.max()))
        self.rows, self.bounds = KernelRows(kernel, x, sizes, capacity), bounds
        self.loop = inner_loop(x.device)
        square = bounds.new_zeros(len(sizes), len(sizes))
        self.solution = Solution(
            x.new_zeros(len(sizes), len(x)), square, square.clone(), square.bool()
        )

    def solve(self, tolerance: float, max_iterations: int | None) -> Solution:
        sizes = self.rows.sizes
        with progress("SVM", float(sizes.sum() ** 2 - sizes.square().sum()) / 2) as show:
            done = 0.0
            for pairs in self._waves():
                wave = Wave.of(torch.tensor(pairs, device=sizes.device), self.rows, self.bounds)
                done += float(sizes[wave.classes].prod(1).sum())
                for remaining, gap in self._rounds(wave, tolerance, max_iterations):
                    show(done - remaining, f"violation {gap:.2g}")
        return Solution(*(part.to(self.device) for part in vars(self.solution).values()))

    def _waves(self) -> Iterator[list[tuple[int, int]]]:
        """Pairs whose rows fit together, even if all are needed. A larger pair goes alone."""
        sizes = self.rows.sizes.tolist()
        by_size = sorted(range(len(sizes)), key=lambda c: -sizes[c])
        # Pairs from two groups of like size need little padding, and few matrix products.
        on_cpu = self.bounds.is_cpu
        group = {c: rank // CLASSES_A_GROUP * on_cpu for rank, c in enumerate(by_size)}
        room = len(self.rows.values) - self.rows.kept
        room = min(room, CPU_WAVE_VALUES) if on_cpu else room
        pairs: list[tuple[int, int]] = []
        needed, groups = 0, (0, 0)
        for a, b in sorted(combinations(by_size, 2), key=lambda p: (group[p[0]], group[p[1]])):
            need = 2 * sizes[a] * sizes[b] if self.rows.kept else (sizes[a] + sizes[b]) ** 2
            if pairs and (needed + need > room or groups != (group[a], group[b])):
                yield pairs
                pairs, needed = [], 0
            pairs.append((a, b))
            needed, groups = needed + need, (group[a], group[b])
        yield pairs

    def _rounds(
        self, wave: Wave, tolerance: float, max_iterations: int | None
    ) -> Iterator[tuple[float, float]]:
        """Solve a wave. Each round yields the work that is left, and the largest violation."""
        self.rows.clear()
        # A GPU computes rows faster than it can be asked for them round by round.
        quota = FIRST_ROWS if self.bounds.is_cpu else wave.beta.shape[2]
        while True:
            rising, falling = wave.extremes()
            top, bottom = rising.amax((1, 2)), -falling.amax((1, 2))
            gap, sizes = top - bottom, self.rows.sizes[wave.classes]
            limit = (500 * sizes.sum(1)).clamp(min=1_000_000)
            limit = limit.fill_(max_iterations) if max_iterations else limit
            over = ~(gap >= tolerance) | (wave.iterations >= limit)
            if over.any():
                ended, going = over.nonzero()[:, 0], (~over).nonzero()[:, 0]
                self._record(wave[ended], (top + bottom)[ended] / 2, ~(gap[ended] < tolerance))
                if not len(going):
                    return
                wave = wave[going]
                rising, falling, gap, limit, sizes = (
                    t.index_select(0, going) for t in (rising, falling, gap, limit, sizes)
                )
            yield float(sizes.prod(1).sum()), float(gap.max())
            self._admit(wave, rising, falling, quota, tolerance)
            # While rows are still missing, solving precisely among the rest is wasted.
            self.loop(wave, self.rows, (gap / 50).clamp(min=0.9 * tolerance), limit)
            quota = min(quota * 2, max(wave.beta.shape[2] // 16, 2 * FIRST_ROWS))

    def _admit(
        self, wave: Wave, rising: Tensor, falling: Tensor, quota: int, tolerance: float
    ) -> None:
        """Compute rows for up to `quota` members of each class: those that violate most."""
        bias = wave.bias[:, None, None]
        violation = torch.maximum(rising - bias, falling + bias).float()
        waiting = violation.masked_fill(wave.ready, -torch.inf)
        if self._fetch(wave, waiting, quota, tolerance / 2):
            return
        # Memory is full. Start again from the worst pair of members and those nearest to
        # violating. The gradient is whole, so nothing is lost but the rows.
        self.rows.clear()
        wave.ready.zero_()
        for extreme in rising, falling:
            violation.flatten(1).scatter_(1, extreme.flatten(1).argmax(1, True), torch.inf)
        members = int(self.rows.sizes[wave.classes].sum())
        self._fetch(wave, violation, max(self.rows.room // (3 * members), 2), -torch.inf)

    def _fetch(self, wave: Wave, violation: Tensor, quota: int, least: float) -> bool:
        worst, member = violation.topk(min(quota, violation.shape[2]), sorted=False)
        pair, side, rank = (worst > least).nonzero().unbind(1)
        member = member[pair, side, rank]
        rows = self.rows.starts[wave.classes[pair, side]] + member
        if not self.rows.fetch(wave.classes[pair].T.flatten(), rows.repeat(2)):
            return False
        wave.ready[pair, side, member] = True
        return True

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
