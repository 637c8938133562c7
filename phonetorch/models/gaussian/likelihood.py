"""The contract of a model that learns from sufficient statistics."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import torch
from torch import Tensor

from phonetorch.core.errors import InputError
from phonetorch.core.settings import Count, NonNegative, between
from phonetorch.models.base import Model
from phonetorch.models.fitting import Examples, Loops
from phonetorch.models.gaussian.class_blocks import ClassBlocks
from phonetorch.models.gaussian.kmeans import likeliest_clusters
from phonetorch.models.gaussian.mixtures import Mixtures
from phonetorch.models.gaussian.trellis import Chains
from phonetorch.ops.device import budget
from phonetorch.ops.moments import moments, spread, unit_scale
from phonetorch.ops.runs import runs_within

MOST_FULL_DIMS = 256
MOST_COVARIANCE_VALUES = 2**28
# Up to this many values, rows are kept in the float64 form that each iteration needs.
MOST_KEPT_TERMS = 2**26
LEAST_BATCH_ROWS = 2048


@dataclass
class Chunk:
    """Blocked rows and, for sequences, where each lies among them."""

    blocks: ClassBlocks
    chains: Chains | None = None
    terms: Tensor | None = None


class Likelihood(Model):
    """A density for each class, and Bayes' rule.

    Attributes:
        covariance: "auto" is full up to 256 dimensions, and diagonal beyond.
        shrinkage: Each covariance is pulled towards that within all classes, as if by this many
            rows. None is five for each dimension for full ones, and 0 for diagonal ones.
        variance_floor: A share of each dimension's overall variance.
        restarts: EM starts from the likeliest of this many k-means runs.
        tolerance: A class is done when its log-likelihood a row gains less than this.
        decision: Densities of many dimensions differ so much that priors hardly count in Bayes'
            rule. "calibrated" labels by the calibrated probabilities, in which they do.
    """

    loop = "maximize"

    components: Annotated[int, between(1, 4_096)] = 2
    covariance: Literal["auto", "diag", "full"] = "auto"
    shrinkage: NonNegative | None = None
    variance_floor: Annotated[float, between(1e-12, 1000)] = 0.01
    restarts: Annotated[int, between(1, 1_000)] = 15
    iterations: Count = 100
    tolerance: NonNegative = 1e-3
    decision: Literal["calibrated", "bayes"] = "calibrated"

    def setup(self) -> None:
        super().setup()
        self.mixtures = Mixtures()
        self.log_priors = self.unfitted()

    def learn(self, examples: Examples, loops: Loops) -> None:
        self.resize(*examples.sizes)
        self.initialize(examples.x, examples.y)
        loops.maximize(self, examples)

    def calibrate(self, scores: Tensor, y: Tensor, trained: Tensor) -> Tensor:
        relabel = self.decision == "calibrated" and not self.balance
        return self.calibration.estimate(scores, y, trained, self.balance, relabel)

    def consistent(self) -> bool:
        weights, means = self.mixtures.weights.shape, self.mixtures.means.shape
        covariances = (means, (*means, self.dims))
        expected = self.classes, getattr(self, "states", 1), self.components
        fitting = weights == expected and means == (*weights, self.dims)
        return not self.classes or (fitting and self.mixtures.covariances.shape in covariances)

    def initialize(self, x: Any, y: Tensor) -> None:
        raise NotImplementedError

    def chunks(self, x: Any, y: Tensor, rows: Tensor, rank: int, world: int) -> list[Chunk]:
        """Process `rank`'s share of these rows. No row is in two shares, or in none."""
        raise NotImplementedError

    def posteriors(self, chunk: Chunk, densities: Tensor, likelihood: Tensor) -> Tensor:
        """Add to each class's `likelihood`, and return the components' shares of each row."""
        raise NotImplementedError

    def add_statistics(self, total: Tensor, terms: Tensor, owner: Tensor, shares: Tensor) -> None:
        self.mixtures.add_statistics(total, terms, owner, shares)

    def update(self, statistics: Tensor, active: Tensor) -> Tensor:
        return self.mixtures.update(statistics, active)

    def accumulate(
        self, values: Tensor, chunks: list[Chunk], total: Callable[[Tensor], Tensor]
    ) -> tuple[Tensor, Tensor]:
        """The statistics and each class's objective. `total` adds up all processes' sums."""
        densities, shape = self.mixtures.densities(training=True), self.mixtures.statistics_shape

        def parts(sums: Tensor) -> tuple[Tensor, Tensor]:
            return sums[: -self.classes].view(shape), sums[-self.classes :]

        sums = densities.matrix.new_zeros(shape.numel() + self.classes)
        statistics, likelihood = parts(sums)
        keep = 2 * self.dims * sum(b.blocks.rows.numel() for b in chunks) <= MOST_KEPT_TERMS
        for chunk in chunks:
            terms, (rows, owner) = chunk.terms, (chunk.blocks.rows, chunk.blocks.owner)
            if terms is None:
                blocked = values.index_select(0, rows.flatten()).view(*rows.shape, -1)
                terms = self.mixtures.expand(blocked)
                chunk.terms = terms if keep else None
            shares = self.posteriors(chunk, densities.own(terms, owner), likelihood)
            self.add_statistics(statistics, terms, owner, shares)
        statistics, likelihood = parts(total(sums))
        strain = densities.strain.flatten(1).sum(1)
        return statistics, likelihood.addcmul(self.mixtures.strength, strain, value=-0.5)

    @property
    def chunk_rows(self) -> int:
        """So many fit the cache."""
        mixtures = self.mixtures
        width = self.dims * (1 + mixtures.weights[0].numel() if mixtures.full else 2)
        return max(budget(self.device).em_values // width, LEAST_BATCH_ROWS)

    def divide(
        self, y: Tensor, rows: Tensor, lengths: Tensor, rank: int, world: int
    ) -> list[Tensor]:
        """One process's share of the segments, sorted by class, in runs of `chunk_rows`."""
        share = rows[y[rows].int().argsort(stable=True)].tensor_split(world)[rank]
        return [share[part] for part in runs_within(lengths[share], self.chunk_rows)]

    def start(self, x: Tensor, group: Tensor, states: int, y: Tensor) -> None:
        """Set priors from the segments' classes `y`, and the mixtures by k-means on the rows x,
        whose `group` is class * states + state."""
        full = self.covariance == "full" or (
            self.covariance == "auto" and self.dims <= MOST_FULL_DIMS
        )
        shape = self.classes, states, self.components
        if full and torch.Size(shape).numel() * self.dims**2 > MOST_COVARIANCE_VALUES:
            raise InputError(
                f"Full covariances of {self.dims} dimensions would not fit in memory. "
                "Set model.covariance=diag, or transform=lda."
            )
        counts = torch.bincount(y).double() * self.class_weights(y)
        self.log_priors = (counts / counts.sum()).log()
        mean, variance = spread(x)
        mixtures = self.mixtures
        mixtures.floor = self.variance_floor * variance.where(unit_scale(mean, variance) > 0, 1.0)
        strength = self.shrinkage if self.shrinkage is not None else 5 * self.dims * full
        mixtures.strength = mean.new_tensor(strength)
        mixtures.prior = mixtures.floor.diag() if full else mixtures.floor.clone()
        if strength:
            within = moments(x, group).within
            mixtures.prior += within if full else within.diagonal()
        found = likeliest_clusters(
            x, group, self.classes * states, self.components, self.restarts, mixtures.floor
        )
        weights, means, variances = (t.double().unflatten(0, shape[:2]) for t in found)
        mixtures.weights, mixtures.means = weights / weights.sum(-1, keepdim=True), means
        variances = variances.clamp(min=mixtures.floor)
        mixtures.covariances = variances.diag_embed() if full else variances
