"""Several pipelines side by side."""

from dataclasses import field
from typing import Any, cast

import torch
from torch import Tensor, nn

from phonetorch.classifiers.base import Classifier
from phonetorch.classifiers.pipeline import Pipeline
from phonetorch.classifiers.speech import Speech
from phonetorch.core.errors import InputError
from phonetorch.models.calibration import Calibration

MOST_MEMBERS = 100


class Committee(Classifier):
    """A weighted mean of the members' log-probabilities, calibrated again.

    Attributes:
        members: By name, the stages in which each differs from the committee's own. A member
            that is None is left out.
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
        self.calibration = Calibration()

    def pipelines(self) -> list[Pipeline]:
        return cast(list[Pipeline], list(self.seats))

    def scores(self, speech: Speech) -> Tensor:
        return _stack([member(speech) for member in self.seats]) @ self.weights

    def weigh(self, members: list[Tensor], y: Tensor) -> Tensor:
        """Choose the weights under which validation rows are likeliest, by Newton's method.

        Returns:
            The committee's scores of those rows.
        """
        opinions = _stack(members)
        even = weights = torch.full_like(self.weights, 1 / len(self.weights))
        # A prior worth a few rows keeps the weights even where validation cannot tell.
        prior = 10 * torch.eye(len(even), device=even.device)
        right = opinions[torch.arange(len(y), device=y.device), y]
        for _ in range(25):
            p = (opinions @ weights).softmax(1)[..., None]
            expected = (p * opinions).sum(1)
            centred = ((opinions - expected[:, None]) * p.sqrt()).flatten(0, 1)
            gradient = (expected - right).sum(0) + prior @ (weights - even)
            step = torch.linalg.solve(centred.T @ centred + prior, gradient)
            weights = (weights - 0.5 * step / step.abs().max().clamp(min=1)).clamp(min=1e-3)
        self.weights = weights / weights.sum()
        return opinions @ self.weights


def _stack(opinions: list[Tensor]) -> Tensor:
    """Shape (segments, classes, members). The floor stops one member from vetoing a class."""
    return torch.stack(opinions, -1).clamp(min=-20)
