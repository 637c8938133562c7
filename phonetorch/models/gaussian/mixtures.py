"""Gaussian mixtures for every class and state at once: densities, statistics and updates."""

import math

import torch
from torch import Tensor

from phonetorch.core.stage import Resizable
from phonetorch.ops.device import budget, exact_float32
from phonetorch.ops.products import products

# A component with fewer rows than this is restarted.
EMPTY = 1e-3
LEAST_BLOCK_ROWS = 256


class Mixtures(Resizable):
    """Parameters are float64, shape (classes, states, components, ...).

    Attributes:
        covariances: Ends in (dims) if they are diagonal, and in (dims, dims) if full.
        floor: The least variance, shape (dims). It bounds a diagonal covariance from below, and
            is added to a full one.
        prior: The covariance towards which each is shrunk, as if by `strength` more rows.
    """

    def __init__(self) -> None:
        super().__init__()
        self.weights, self.means, self.covariances = (self.unfitted() for _ in range(3))
        self.floor, self.prior, self.strength = (self.unfitted() for _ in range(3))

    @property
    def full(self) -> bool:
        return self.covariances.ndim == 5

    def expand(self, x: Tensor) -> Tensor:
        """Rows (..., dims) as the float64 terms in which densities and statistics are linear:
        1, x and, for diagonal covariances, x squared."""
        dims = x.shape[-1]
        terms = x.new_empty(*x.shape[:-1], 1 + dims * (1 if self.full else 2), dtype=torch.float64)
        terms[..., 0] = 1
        terms[..., 1 : 1 + dims] = x
        if not self.full:
            torch.square(terms[..., 1 : 1 + dims], out=terms[..., 1 + dims :])
        return terms

    def densities(self, training: bool = False) -> "Densities":
        """The parameters in the form that scores fastest.

        In training, a full covariance pays for its floor as if that much noise were added to
        the rows. That makes the update an exact EM step, so the objective cannot fall.
        """
        constant = self.weights.log() - self.means.shape[-1] / 2 * math.log(2 * math.pi)
        if not self.full:
            logs, linear = self.covariances.log(), self.means / self.covariances
            constant = constant.sub(logs.addcmul(linear, self.means).sum(-1), alpha=0.5)
            matrix = torch.cat([constant[..., None], linear, -0.5 / self.covariances], -1)
            return Densities(matrix, None, logs.addcdiv(self.prior, self.covariances))
        lower = torch.linalg.cholesky_ex(self.covariances)[0]
        identity = torch.eye(lower.shape[-1], dtype=lower.dtype, device=lower.device)
        whiten = torch.linalg.solve_triangular(lower, identity, upper=False)
        log_determinant = 2 * lower.diagonal(dim1=-2, dim2=-1).log().sum(-1)
        constant = constant - log_determinant / 2
        trace = log_determinant
        if training:
            constant = constant - whiten.square().sum(-2) @ self.floor / 2
            trace = ((whiten @ self.prior) * whiten).sum((-1, -2))
        matrix = torch.cat([-whiten @ self.means[..., None], whiten], -1)
        return Densities(matrix, constant, log_determinant + trace)

    @property
    def statistics_shape(self) -> torch.Size:
        width = 1 + self.means.shape[-1]
        return self.weights.shape + ((width, width) if self.full else (2 * width - 1,))

    def add_statistics(self, total: Tensor, terms: Tensor, owner: Tensor, shares: Tensor) -> None:
        """Add terms (blocks, rows, width) times shares (blocks, states, components, rows)."""
        weights = shares.flatten(1, 2)
        if self.full:
            weights = (weights[:, :, None] * terms.mT.contiguous()[:, None]).flatten(1, 2)
        total.index_add_(0, owner, (weights @ terms).view(len(owner), *total.shape[1:]))

    def counts(self, statistics: Tensor) -> Tensor:
        return statistics[..., 0, 0] if self.full else statistics[..., 0]

    def update(self, statistics: Tensor, active: Tensor) -> Tensor:
        """Re-estimate the `active` classes. Returns those in which a component was restarted.

        Both masks are on the CPU.
        """
        dims = self.means.shape[-1]
        counts = self.counts(statistics).clamp(min=1e-12)
        n = counts[..., None]
        if self.full:
            means = statistics[..., 0, 1:] / n
            scatter = statistics[..., 1:, 1:] - (n * means)[..., None] * means[..., None, :]
            shrunk = scatter + n[..., None] * self.floor.diag() + self.strength * self.prior
            covariances = shrunk / (n[..., None] + self.strength)
        else:
            sums, squares = statistics[..., 1:].split(dims, -1)
            means = sums / n
            shrunk = squares.addcmul(sums, means, value=-1).addcmul_(self.strength, self.prior)
            covariances = shrunk.div_(n + self.strength).clamp_(min=self.floor)
        weights, changing = counts / counts.sum(-1, keepdim=True), active.to(counts.device)
        for old, new in (
            (self.weights, weights),
            (self.means, means),
            (self.covariances, covariances),
        ):
            torch.where(changing.view(-1, *[1] * (new.ndim - 1)), new, old, out=old)
        least, most = counts.cpu().aminmax(dim=-1)
        emptied = (least < EMPTY) & (most > 2) & active[:, None]
        if emptied.any():
            self._split_heaviest(*emptied.nonzero().to(counts.device).unbind(1))
        return emptied.any(1)

    def _split_heaviest(self, c: Tensor, s: Tensor) -> None:
        """Give half of each of these mixtures' heaviest component to its lightest."""
        heavy, light = self.weights[c, s].argmax(-1), self.weights[c, s].argmin(-1)
        covariance = self.covariances[c, s, heavy]
        nudge = 0.2 * (covariance.diagonal(dim1=-2, dim2=-1) if self.full else covariance).sqrt()
        half = (self.weights[c, s, heavy] + self.weights[c, s, light]) / 2
        self.weights[c, s, heavy] = self.weights[c, s, light] = half
        self.covariances[c, s, light] = covariance
        self.means[c, s, light] = self.means[c, s, heavy] + nudge
        self.means[c, s, heavy] -= nudge


class Densities:
    """Weighted log densities of the components, as products with `Mixtures.expand`'s terms.

    Attributes:
        strain: Times half the mixtures' `strength`, its sum for a class is what shrinkage takes
            off that class's training objective.
    """

    def __init__(self, matrix: Tensor, constant: Tensor | None, strain: Tensor) -> None:
        self.matrix, self.constant, self.strain = matrix, constant, strain

    def own(self, terms: Tensor, owner: Tensor) -> Tensor:
        """Each block under its own class, shape (blocks, states, components, rows)."""
        matrix = self.matrix.index_select(0, owner)
        if self.constant is None:
            return (matrix.flatten(1, -2) @ terms.mT).view(*matrix.shape[:-1], -1)
        whitened = (terms @ matrix.flatten(1, -2).mT).unflatten(2, matrix.shape[1:-1])
        lengths = torch.linalg.vector_norm(whitened, dim=-1).movedim(1, -1).contiguous()
        return torch.addcmul(self.constant[owner, ..., None], lengths, lengths, value=-0.5)

    def every(self, terms: Tensor) -> Tensor:
        """The mixtures' log densities of rows under all classes, shape (classes, states, rows)."""
        outputs = self.matrix[..., 0].numel()
        rows = max(budget(terms.device).density_values // outputs, LEAST_BLOCK_ROWS)
        # Whitened distances are sums of squares, in which float32 loses nothing to cancellation.
        dtype = torch.float64 if self.constant is None else torch.float32
        matrix, parts = self.matrix.flatten(0, -2).to(dtype), []
        with torch.no_grad(), exact_float32():
            for block in terms.to(dtype).split(rows):
                if self.constant is None:
                    values = (matrix @ block.T).view(*self.matrix.shape[:-1], -1)
                else:
                    distances = _distances(matrix, block).view(*self.constant.shape, -1)
                    values = self.constant[..., None] - distances / 2
                parts.append(normalize(values)[0])
        return torch.cat(parts, -1)


def _distances(matrix: Tensor, terms: Tensor) -> Tensor:
    """Squared and whitened, shape (components, rows), from as few components at a time as fit
    the cache."""
    rows, dims = len(terms), terms.shape[1] - 1
    parts = matrix.split(max(budget(terms.device).whitened_values // (rows * dims), 1) * dims)
    return torch.cat([products(x, terms).square_().view(-1, dims, rows).sum(1) for x in parts])


def normalize(densities: Tensor) -> tuple[Tensor, Tensor]:
    """Log densities (..., components, rows) to their log sum, and each one's share. In place."""
    top = densities.amax(-2, keepdim=True)
    shares = densities.sub_(top).clamp_(min=-200).exp_()
    total = shares.sum(-2, keepdim=True)
    return (total.log() + top).squeeze(-2), shares.div_(total)
