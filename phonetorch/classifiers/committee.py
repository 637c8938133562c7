"""Several pipelines side by side."""

from dataclasses import field
from typing import Any, cast

import torch
from torch import Tensor, nn

from phonetorch.classifiers.composite import Composite
from phonetorch.classifiers.fitting import Fitting, Labelled
from phonetorch.classifiers.view import SegmentView
from phonetorch.core.errors import InputError

MOST_MEMBERS = 100
# A prior worth this many rows keeps the weights even where validation cannot tell.
PRIOR_ROWS = 10
NEWTON_STEPS = 25
LEAST_WEIGHT = 1e-3
# Stops one member from vetoing a class.
LEAST_LOG_PROBABILITY = -20


class Committee(Composite):
    """A weighted mean of the members' log-probabilities, calibrated again.

    Attributes:
        members: By name, the stages in which each differs from the committee's own. A member
            that is None is left out.

    Example:
        >>> committee = Committee(members={"mlp": {}, "gmm": {"model": "gmm"}})
        >>> [type(member.model).__name__ for member in committee.pipelines()]
        ['MLP', 'GMM']
    """

    members: dict[str, dict[str, Any] | None] = field(
        default_factory=lambda: {"first": {}, "second": {"features": "lpcc"}}
    )

    def setup(self) -> None:
        super().setup()
        self.members = {name: given for name, given in self.members.items() if given is not None}
        if not 1 <= len(self.members) <= MOST_MEMBERS:
            raise InputError(f"classifier.members must list 1 to {MOST_MEMBERS} members.")
        self.seats = nn.ModuleList(
            self.branch(f"classifier.members.{name}", given or {})
            for name, given in self.members.items()
        )
        self.weights: Tensor = nn.Buffer(torch.full((len(self.seats),), 1 / len(self.seats)))

    def start(
        self, classes: list[str], train: Labelled, validation: Labelled | None, fitting: Fitting
    ) -> None:
        super().start(classes, train, validation, fitting)
        for member in self.pipelines():
            member.start(classes, train, validation, fitting)

    def learn(
        self, train: Labelled, validation: Labelled | None, fitting: Fitting
    ) -> Tensor | None:
        members = zip(self.members, self.pipelines(), strict=True)
        # Each member has a seed of its own, so that like members still differ.
        opinions = [
            member.learn(train, validation, fitting.within(name, reseed=number))
            for number, (name, member) in enumerate(members)
        ]
        if validation is None:
            return None
        scores = self.weigh(cast(list[Tensor], opinions), validation.y)
        return self.calibrate(scores, validation.y, train.y)

    def scores(self, segments: SegmentView) -> Tensor:
        return _stack([member(segments) for member in self.seats]) @ self.weights

    def weigh(self, members: list[Tensor], y: Tensor) -> Tensor:
        """Choose the weights under which validation rows are likeliest, by Newton's method.

        Returns:
            The committee's scores of those rows.
        """
        opinions = _stack(members)
        even = weights = torch.full_like(self.weights, 1 / len(self.weights))
        prior = PRIOR_ROWS * torch.eye(len(even), device=even.device)
        counts = y.bincount()[y]
        # Under `balance`, each class counts alike here too.
        rows = len(y) / (len(y.unique()) * counts) if self.model.balance else counts / counts
        right = opinions[torch.arange(len(y), device=y.device), y]
        for _ in range(NEWTON_STEPS):
            p = (opinions @ weights).softmax(1)[..., None]
            expected = (p * opinions).sum(1)
            centred = ((opinions - expected[:, None]) * (p * rows[:, None, None]).sqrt()).flatten(
                0, 1
            )
            gradient = rows @ (expected - right) + prior @ (weights - even)
            step = torch.linalg.solve(centred.T @ centred + prior, gradient)
            step /= 2 * step.abs().max().clamp(min=1)
            weights = (weights - step).clamp(min=LEAST_WEIGHT)
        self.weights = weights / weights.sum()
        return opinions @ self.weights


def _stack(opinions: list[Tensor]) -> Tensor:
    """Shape (segments, classes, members)."""
    return torch.stack(opinions, -1).clamp(min=LEAST_LOG_PROBABILITY)
