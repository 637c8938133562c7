"""The SVM as a model: settings, support vectors, voting and probabilities."""

import warnings
from collections.abc import Callable
from typing import Annotated, Any, Literal

import numpy as np
import torch
from torch import Tensor

from phonetorch.core.errors import InputError, listing
from phonetorch.core.settings import Count, Positive, between
from phonetorch.models.base import Model
from phonetorch.models.calibration import promote
from phonetorch.models.svm.sums import PairSums
from phonetorch.ops.device import budget, exact_float32
from phonetorch.ops.kernels import Kernel, in_own_span
from phonetorch.ops.threads import ordered_map, shared_cores

# The slope of the sigmoid that turns a pair's margin into odds, before calibration.
SHARPNESS = 3.0
LEAST_BLOCK_ROWS = 32
# Fewer kernel values than this do not repay starting a thread.
VALUES_A_THREAD = 2**21


class SVM(Model):
    """One against one, solved exactly, with voting.

    Attributes:
        gamma: "auto" is 1 / dims, and "scale" divides that by the variance of all values.
        class_weight: Factors on C by label.
        tolerance: The largest violation of the optimality conditions, as in LIBSVM.
        memory: Gigabytes for kernel values. None is a third of what is free.
        max_iterations: For each pair. None is 500 a row, and a million at least.
        max_rows: Larger problems are refused, since time grows with the square of the rows.

    Example:
        >>> import phonetorch, torch
        >>> x, y = torch.tensor([[0.0, 0], [1, 1], [0, 1], [1, 0]]), torch.tensor([0, 0, 1, 1])
        >>> phonetorch.fit(SVM(C=100), x, y).predict(x)
        tensor([0, 0, 1, 1])
    """

    kernel: Literal["rbf", "poly", "linear"] = "rbf"
    C: Positive = 10.0
    gamma: Positive | Literal["scale", "auto"] = "scale"
    degree: Annotated[int, between(1, 20)] = 3
    coef0: float = 1.0
    class_weight: dict[Any, Positive] | None = None
    tolerance: Positive = 1e-3
    memory: Positive | None = None
    max_iterations: Count | None = None
    max_rows: Count = 500_000

    def setup(self) -> None:
        super().setup()
        # Support vectors, sorted by class, with `counts` of each. alphas[i, b] is vector i's
        # multiplier against class b, and bias[a, b] is added to the margin of a over b.
        self.support, self.counts, self.alphas = (self.unfitted() for _ in range(3))
        self.bias, self.centre, self.fitted_gamma = (self.unfitted() for _ in range(3))
        # For each pair a < b, in that order: the dual objective, and whether it converged.
        self.objectives, self.converged = self.unfitted(), self.unfitted()
        # Not saved: each support vector's place among the training rows, and each pair's steps.
        self.support_rows = self.iterations = torch.empty(0)

    def _kernel(self) -> Kernel:
        return Kernel(self.kernel, float(self.fitted_gamma), self.degree, self.coef0)

    def class_weights(self, y: Tensor) -> Tensor:
        names = np.arange(self.classes) if self.labels is None else self.labels
        given = {str(label): weight for label, weight in (self.class_weight or {}).items()}
        factors = [given.get(str(name), 1.0) for name in names]
        return super().class_weights(y) * torch.tensor(factors, device=y.device)

    def consistent(self) -> bool:
        rows, classes = len(self.support), self.classes
        shapes = self.support.shape, self.alphas.shape, self.bias.shape, self.counts.shape
        fitting = shapes == ((rows, self.dims), (rows, classes), (classes, classes), (classes,))
        return not classes or (fitting and int(self.counts.abs().sum()) == rows)

    def admit(self, rows: int) -> None:
        if rows > self.max_rows:
            raise InputError(
                f"The SVM takes {self.max_rows:,} segments at most, since its time grows with "
                f"their square, and there are {rows:,}. Use model=mlp, or set "
                f"model.max_rows={rows} to go ahead."
            )

    def estimate(self, x: Tensor, y: Tensor) -> None:
        from phonetorch.models.svm.solver import Solver

        variance = (float(x.var(correction=0)) or 1.0) if self.gamma == "scale" else 1.0
        gamma = 1 / (self.dims * variance) if isinstance(self.gamma, str) else self.gamma
        self.fitted_gamma = torch.tensor(gamma, dtype=torch.float64, device=x.device)
        # These kernels' solutions do not depend on the origin, but their rounding does.
        self.centre = x.mean(0) * (self.kernel != "poly")
        y, order = y.sort(stable=True)
        x = x[order].sub_(self.centre)
        bounds = self.C * self.class_weights(y).double()
        with torch.no_grad(), exact_float32():
            solver = Solver(self._kernel(), in_own_span(x), torch.bincount(y), bounds, self.memory)
            solution = solver.solve(self.tolerance, self.max_iterations)
        used = solution.alphas.amax(0) > 0
        self.support, self.alphas = x[used], solution.alphas.T[used]
        self.support_rows = order[used]
        self.counts = torch.bincount(y[used], minlength=self.classes)
        self.bias = (solution.bias - solution.bias.T).float()
        if self.balance:
            self.bias += self._balancing(y, y[used], bounds)
        a, b = torch.triu_indices(self.classes, self.classes, 1, device=x.device)
        self.objectives = (solution.objectives + solution.objectives.T)[a, b]
        self.iterations = (solution.iterations + solution.iterations.T)[a, b]
        self.converged = ~(solution.unfinished | solution.unfinished.T)[a, b]
        if not self.converged.all():
            names = np.arange(self.classes) if self.labels is None else self.labels
            pairs = torch.stack([a, b], 1)[~self.converged].tolist()
            failed = listing(f"{names[i]}/{names[j]}" for i, j in pairs)
            warnings.warn(
                f"The SVM did not converge for {failed}. Standardise the input, lower C or gamma, "
                "or raise max_iterations.",
                stacklevel=2,
            )

    def _balancing(self, y: Tensor, owners: Tensor, bounds: Tensor) -> Tensor:
        """What to add to each pair's margin, so that it no longer favours the commoner class.

        Weights on C act only through multipliers that reach their bound. For the share of the
        others, the margin is read as log-odds, from which the classes' frequencies are taken.
        """
        free = self.alphas < bounds[owners, None] * (1 - 1e-6)
        both = torch.stack([self.alphas * free, self.alphas]).float()
        sums = both.new_zeros(2, self.classes, self.classes).index_add_(1, owners, both)
        unbounded, total = sums + sums.mT
        log_counts = torch.bincount(y).log()
        return unbounded / total.clamp(min=1e-30) * (log_counts - log_counts[:, None]) / SHARPNESS

    def margins(self, x: Tensor) -> Tensor:
        """The decision value of each class a over each class b, shape (a, b, rows)."""
        return torch.cat(self._from_margins(x, lambda margins: margins), 2)

    def scores(self, x: Tensor) -> Tensor:
        return torch.cat(self._from_margins(x, self._couple))

    def _from_margins(self, x: Tensor, use: Callable[[Tensor], Tensor]) -> list[Tensor]:
        """What `use` makes of each block's margins. On a CPU, each core takes whole blocks."""
        room = budget(x.device)
        rows = min(room.margin_rows, room.margin_values // self.classes**2 + LEAST_BLOCK_ROWS)
        blocks = x.detach().split(rows)
        kernel_values = len(x) * len(self.support)
        worthwhile = min(len(blocks), kernel_values // VALUES_A_THREAD) if room.threads else 1

        def work(block: Tensor) -> Tensor:
            total = sums(block - self.centre)
            return use((total - total.transpose(0, 1)).add_(self.bias[..., None]))

        with torch.no_grad(), exact_float32():
            sums = PairSums(self._kernel(), self.support, self.counts, self.alphas)
            with shared_cores(worthwhile) as workers:
                if workers > 1:
                    return list(ordered_map(work, blocks, workers))
                return [work(block) for block in blocks]

    def _couple(self, margins: Tensor) -> Tensor:
        """Pairwise odds to class scores (Price and others, 1995), led by the vote's winner."""
        # As in LIBSVM, a margin of exactly 0 is a vote for the later class.
        later = torch.ones_like(self.bias).tril(-1)[..., None]
        votes = margins.sign().add_(later).clamp_(0, 1).sum(1)
        scores = -margins.mul_(-SHARPNESS).clamp_(-60, 60).exp_().sum(1).log_()
        return promote(scores.T, votes.T.argmax(1))
