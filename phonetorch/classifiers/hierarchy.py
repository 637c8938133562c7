"""A tree of pipelines, each of which chooses among its node's children."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import field, replace
from functools import reduce
from typing import Any, Literal, cast

import torch
from torch import Tensor, nn

from phonetorch.classifiers.composite import Composite
from phonetorch.classifiers.fitting import Fitting, Labelled
from phonetorch.classifiers.pipeline import Pipeline
from phonetorch.classifiers.view import SegmentView
from phonetorch.core.errors import InputError, alternatives
from phonetorch.data import trees
from phonetorch.models.calibration import promote


class Hierarchy(Composite):
    """Each node with several children has a pipeline of its own.

    Attributes:
        tree: "phonetic", "learned", a YAML file, or the tree itself, which fitting leaves here.
        decision: "hard" follows the likeliest child at each node. "soft" multiplies probabilities
            down the tree.
        nodes: By name, the stages in which a node and those below it differ from the ones above.

    Example:
        >>> tree = {"vowels": ["a", "i"], "consonants": ["s"]}
        >>> [fork.name for fork in Hierarchy(tree=tree, classes=["a", "i", "s"]).forks]
        ['root', 'vowels']
    """

    tree: str | dict[str, Any] = "phonetic"
    decision: Literal["soft", "hard"] = "soft"
    nodes: dict[str, dict[str, Any]] = field(default_factory=dict)

    def setup(self) -> None:
        super().setup()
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

    def planned_pipelines(self) -> list[Pipeline]:
        root = self.nodes.get("root", {})
        return [self.branch("classifier.nodes", root, own) for own in ({}, *self.nodes.values())]

    def admit(self, labels: Sequence[str]) -> None:
        if self.tree == "learned":
            self.planned_pipelines()[0].admit(labels)
            return
        counts, trial = Counter(labels), replace(self, classes=())
        trial.grow(sorted(counts), trees.load(self.tree))
        for fork, decider in trial.each():
            below = zip(trial.classes, fork.routes, strict=True)
            decider.model.admit(sum(counts[label] for label, route in below if route >= 0))

    def start(
        self, classes: list[str], train: Labelled, validation: Labelled | None, fitting: Fitting
    ) -> None:
        super().start(classes, train, validation, fitting)
        if self.tree == "learned":
            self.tree = self._learn_tree(train, validation, fitting.within("confusions"))
        self.grow(classes, trees.load(self.tree))
        for fork, decider in self.each():
            decider.start(fork.children, train, validation, fitting)

    def _learn_tree(
        self, train: Labelled, validation: Labelled | None, fitting: Fitting
    ) -> trees.Tree:
        if validation is None:
            raise InputError(
                "A learned tree needs validation speakers: set data.validation above 0."
            )
        flat = self.branch("classifier")
        flat.start(list(self.classes), train, validation, fitting)
        log_p = cast(Tensor, flat.learn(train, validation, fitting))
        confusions = log_p.new_zeros(len(self.classes), len(self.classes))
        confusions.index_add_(0, validation.y, log_p.exp())
        return trees.learn(confusions.cpu().numpy(), self.classes)

    def learn(
        self, train: Labelled, validation: Labelled | None, fitting: Fitting
    ) -> Tensor | None:
        for fork, decider in self.each():
            routes = self.routes(fork)
            below = cast(Labelled, train.relabelled(routes))
            node = reduce(lambda parent, name: parent.within(name), ("root", *fork.path), fitting)
            decider.learn(below, validation and validation.relabelled(routes), node)
        if validation is None:
            return None
        with torch.no_grad():
            return self.calibrate(self.scores(validation.segments), validation.y, train.y)

    def each(self) -> Iterator[tuple[trees.Fork, Pipeline]]:
        return zip(self.forks, self.pipelines(), strict=True)

    def routes(self, fork: trees.Fork) -> Tensor:
        """For each class, the child that leads to it, or -1 if it is not below this node."""
        return torch.tensor(fork.routes, device=self.device)

    def choices(self, segments: SegmentView) -> list[Tensor]:
        """Each node's log-probabilities of its children."""
        return [decider(segments) for decider in self.deciders]

    def combine(self, choices: list[Tensor]) -> Tensor:
        total = choices[0].new_zeros(len(choices[0]), len(self.classes))
        wrong_turns = torch.zeros_like(total)
        for fork, choice in zip(self.forks, choices, strict=True):
            routes = self.routes(fork)
            total += choice[:, routes] * (routes >= 0)
            wrong_turns += (choice.argmax(1, keepdim=True) != routes) & (routes >= 0)
        return total if self.decision == "soft" else promote(total, wrong_turns.argmin(1))

    def scores(self, segments: SegmentView) -> Tensor:
        return self.combine(self.choices(segments))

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
