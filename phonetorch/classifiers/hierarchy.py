"""A tree of pipelines, each of which chooses among its node's children."""

from collections.abc import Iterator, Sequence
from dataclasses import field
from typing import Any, Literal, cast

import torch
from torch import Tensor, nn

from phonetorch.classifiers.base import Classifier
from phonetorch.classifiers.pipeline import Pipeline
from phonetorch.classifiers.speech import Speech
from phonetorch.core.errors import InputError, alternatives
from phonetorch.data import trees
from phonetorch.models.calibration import Calibration, promote


class Hierarchy(Classifier):
    """Each node with several children has a pipeline of its own.

    Attributes:
        tree: "phonetic", "learned", a YAML file, or the tree itself, which fitting leaves here.
        decision: "hard" follows the likeliest child at each node. "soft" multiplies probabilities
            down the tree.
        nodes: By name, the stages in which a node and those below it differ from the ones above.
    """

    tree: str | dict[str, Any] = "phonetic"
    decision: Literal["soft", "hard"] = "soft"
    nodes: dict[str, dict[str, Any]] = field(default_factory=dict)

    def setup(self) -> None:
        super().setup()
        self.calibration = Calibration()
        self.deciders = nn.ModuleList()
        for name, given in self.nodes.items():
            self.branch(f"classifier.nodes.{name}", given)
        if self.classes:
            self.grow(self.classes, trees.load(self.tree))

    def grow(self, classes: Sequence[str], tree: trees.Tree) -> None:
        """Create an unfitted pipeline for each node at which these classes part ways."""
        names = ["root", *trees.group_names(tree)]
        for name in self.nodes.keys() - set(names):
            raise InputError(f'The tree has no node "{name}". {alternatives(name, names)}')
        self.classes, self.tree = list(classes), tree
        self.paths = trees.paths(tree, classes)
        self.forks = trees.forks(self.paths)
        self.deciders = nn.ModuleList(
            self.branch("classifier.nodes", *(self.nodes.get(x, {}) for x in ("root", *fork.path)))
            for fork in self.forks
        )
        for fork, decider in self.each():
            decider.classes = fork.children

    def pipelines(self) -> list[Pipeline]:
        return cast(list[Pipeline], list(self.deciders))

    def each(self) -> Iterator[tuple[trees.Fork, Pipeline]]:
        return zip(self.forks, self.pipelines(), strict=True)

    def routes(self, fork: trees.Fork) -> Tensor:
        """For each class, the child that leads to it, or -1 if it is not below this node."""
        return torch.tensor(fork.routes, device=self.device)

    def choices(self, speech: Speech) -> list[Tensor]:
        """Each node's log-probabilities of its children."""
        return [decider(speech) for decider in self.deciders]

    def combine(self, choices: list[Tensor]) -> Tensor:
        total = choices[0].new_zeros(len(choices[0]), len(self.classes))
        wrong_turns = torch.zeros_like(total)
        for fork, choice in zip(self.forks, choices, strict=True):
            routes = self.routes(fork)
            total += choice[:, routes] * (routes >= 0)
            wrong_turns += (choice.argmax(1, keepdim=True) != routes) & (routes >= 0)
        return total if self.decision == "soft" else promote(total, wrong_turns.argmin(1))

    def scores(self, speech: Speech) -> Tensor:
        return self.combine(self.choices(speech))

    def calibrate(self, scores: Tensor, y: Tensor, trained: Tensor) -> Tensor:
        # Balanced nodes make the groups equally common, which the classes in them still are not.
        relabel = self.model.balance and self.decision == "soft"
        return self.calibration.estimate(scores, y, trained, self.model.balance, relabel)

    def right_at_levels(self, choices: list[Tensor], y: Tensor) -> Tensor:
        """Whether each level chooses rightly when given the true parent, shape (segments, levels).

        NaN where the true class's path has no choice to make at that level, or y is -1.
        """
        right = choices[0].new_full((len(y), max(map(len, self.paths))), torch.nan)
        for fork, choice in zip(self.forks, choices, strict=True):
            truth = self.routes(fork)[y].where(y >= 0, -1)
            level = right[:, len(fork.path)]
            level.copy_((choice.argmax(1) == truth).float().where(truth >= 0, level))
        return right
