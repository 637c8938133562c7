"""Graphs of phones, and the graphs of states that the search takes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from phonetorch.models.frames.base import STATES
from phonetorch.models.ngrams import PAUSE

START, NO_WORD = -1, -1
NOWHERE = (NO_WORD, 0, 0)
# How many words a path may skip at once, and the weight of doing so.
SKIPS, SKIPPING = (1, 3, 9, 27), 1e-12
UNREACHABLE = 2**30

# Each pronunciation of a word, as the numbers of its phones.
Pronunciations = Sequence[Sequence[int]]
# Units that the next one may follow, each with a weight.
Ends = list[tuple[int, float]]


@dataclass
class PhoneGraph:
    """Units, each a phone or a pause. From each, arcs that go forward lead to a final one.

    Attributes:
        places: Each unit's word, pronunciation and position in that.
        arcs: Source, target and weight, the forward ones in the targets' order. A source may
            be `START`.
        finals: The units in which a path may end.
    """

    phones: list[int] = field(default_factory=list)
    places: list[tuple[int, int, int]] = field(default_factory=list)
    arcs: list[tuple[int, int, float]] = field(default_factory=list)
    finals: list[int] = field(default_factory=list)

    def add(self, phone: int, place: tuple[int, int, int], after: Ends) -> Ends:
        unit = len(self.phones)
        self.phones.append(phone)
        self.places.append(place)
        self.arcs += [(source, unit, weight) for source, weight in after]
        return [(unit, 1.0)]

    @classmethod
    def of_words(cls, words: Sequence[Pronunciations], pause: float, skips: bool = False) -> Self:
        """Any pronunciation of each word in turn, with optional pauses around them.

        Args:
            pause: The weight of a pause between two words.
            skips: Whether a path may skip words, at a price.
        """
        graph, last = cls(), [(START, 1.0)]
        pauses: list[int] = []
        for word, pronunciations in enumerate(words):
            after = [(unit, pause if word else 1.0) for unit, _ in last]
            after += [(pauses[-size], SKIPPING) for size in SKIPS * skips if size <= word]
            pauses.append(len(graph.phones))
            last += graph.add(PAUSE, NOWHERE, after)
            before, last = last, []
            for variant, phones in enumerate(pronunciations):
                own = before
                for position, phone in enumerate(phones):
                    own = graph.add(phone, (word, variant, position), own)
                last += own
        last += graph.add(PAUSE, NOWHERE, last)
        graph.finals = [unit for unit, _ in last if unit != START]
        return graph

    @classmethod
    def of_phones(cls, phones: Sequence[int], bigram: np.ndarray) -> Self:
        """Any of these phones after any other. `bigram` has the weights, by the phones' numbers."""
        units = list(enumerate(phones))
        arcs = [(a, b, float(bigram[p, q])) for b, q in units for a, p in units]
        arcs += [(START, unit, 1.0) for unit, _ in units]
        return cls(list(phones), [NOWHERE] * len(units), arcs).open_ended()

    @classmethod
    def of_vocabulary(cls, words: Sequence[Pronunciations], weight: float) -> Self:
        """Any of these words after any other, with optional pauses. Entering one has this weight.

        Words share the unit of their first phone, so that arcs grow only as the words do.
        """
        graph = cls()
        ends = graph.add(PAUSE, NOWHERE, [(START, 1.0)])
        heads: dict[object, Ends] = {}
        for word, pronunciations in enumerate(words):
            for variant, (first, *rest) in enumerate(pronunciations):
                key = first if rest else (word, variant)
                if key not in heads:
                    heads[key] = graph.add(first, (word, variant, 0), [(START, weight)])
                own = heads[key]
                for position, phone in enumerate(rest, 1):
                    own = graph.add(phone, (word, variant, position), own)
                ends += own
        graph.finals = [unit for unit, _ in ends]
        graph.arcs += [(unit, 0, 1.0) for unit in graph.finals[1:]]
        graph.arcs += [(unit, head, weight) for [(head, _)] in heads.values() for unit, _ in ends]
        return graph

    def open_ended(self) -> Self:
        """The same, but a path may stop anywhere."""
        return replace(self, finals=list(range(len(self.phones))))

    def path(self, units: Sequence[int]) -> Self:
        """The graph that has only these units, in a row."""
        arcs = [(unit - 1, unit, 1.0) for unit in range(len(units))]
        phones, places = ([values[u] for u in units] for values in (self.phones, self.places))
        return type(self)(phones, places, arcs, [len(units) - 1])  # type: ignore[arg-type]


@dataclass(frozen=True)
class Graphs:
    """Several graphs' states end to end. Every state has a loop. Weights are no logarithms.

    Attributes:
        offsets: Where each graph's states begin, and the total.
        emissions: Each state's column of the scores.
        entering: Whether it is a unit's first, and so gets the bonus for a boundary.
        loops: The weight of staying in it. `initial` is that of starting in it.
        remaining: The fewest steps from it to a final state.
        lowest: The first state that a step from it or a later one can reach.
        highest: The last state that a step from it or an earlier one can reach.
        arc_offsets: Where the arcs into each state begin, and the total.
        sources: Each arc's. These, `lowest` and `highest` count within their own graph.
        source_emissions: The emission of each arc's source.
    """

    offsets: Tensor
    emissions: Tensor
    entering: Tensor
    loops: Tensor
    initial: Tensor
    remaining: Tensor
    lowest: Tensor
    highest: Tensor
    arc_offsets: Tensor
    sources: Tensor
    source_emissions: Tensor
    weights: Tensor

    @classmethod
    def of(cls, graphs: Sequence[PhoneGraph], device: torch.device) -> Self:
        """A phone gets three states. So does a pause, but its states share one emission."""
        expanded = {key: _expanded(graph) for key, graph in {id(g): g for g in graphs}.items()}
        parts = [expanded[id(graph)] for graph in graphs]
        sizes = [len(part["emissions"]) for part in parts]
        packed = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        packed["offsets"] = np.cumsum([0, *sizes])
        packed["arc_offsets"] = np.r_[0, packed.pop("degrees").cumsum()]
        return cls(**{name: torch.from_numpy(x).to(device) for name, x in packed.items()})

    def timed(self, staying: Tensor) -> Self:
        """With the chance of staying in a state of each emission, and of leaving it."""
        leaving = (1 - staying)[self.source_emissions]
        return replace(self, loops=staying[self.emissions], weights=self.weights * leaving)

    def arrays(self) -> list[Tensor]:
        return [getattr(self, f.name) for f in fields(self) if f.name != "source_emissions"]


def _expanded(graph: PhoneGraph) -> dict[str, np.ndarray]:
    phones, count = np.array(graph.phones)[:, None], STATES * len(graph.phones)
    emissions = (STATES * phones + np.arange(STATES) * (phones != PAUSE)).ravel()
    arcs = np.array(graph.arcs)
    starting = arcs[:, 0] == START
    initial = np.zeros(count)
    initial[STATES * arcs[starting, 1].astype(int)] = arcs[starting, 2]

    between, inner = arcs[~starting], np.flatnonzero(np.arange(count) % STATES)
    sources = np.r_[STATES * between[:, 0].astype(int) + STATES - 1, inner - 1]
    targets = np.r_[STATES * between[:, 1].astype(int), inner]
    weights = np.r_[between[:, 2], np.ones(len(inner))]

    units_left = [UNREACHABLE] * len(graph.phones)
    for unit in graph.finals:
        units_left[unit] = 0
    for source, target, _ in reversed(graph.arcs):
        if source != START:
            units_left[source] = min(units_left[source], units_left[target] + 1)
    remaining = (STATES * np.array(units_left)[:, None] + np.arange(STATES)[::-1]).ravel()
    states = {"emissions": emissions, "entering": np.arange(count) % STATES == 0}
    states |= {"loops": np.ones(count), "initial": initial, "remaining": remaining}
    return states | arc_arrays(sources, targets, weights, emissions)


def arc_arrays(
    sources: np.ndarray, targets: np.ndarray, weights: np.ndarray, emissions: np.ndarray
) -> dict[str, Any]:
    """One graph's arcs between states, as `Graphs` holds them, with each state's `degrees`."""
    order, count = targets.argsort(kind="stable"), len(emissions)
    lowest, highest = np.arange(count), np.arange(count)
    np.minimum.at(lowest, sources, targets)
    np.maximum.at(highest, sources, targets)
    return {
        "lowest": np.minimum.accumulate(lowest[::-1])[::-1],
        "highest": np.maximum.accumulate(highest),
        "degrees": np.bincount(targets, minlength=count),
        "sources": sources[order],
        "source_emissions": emissions[sources[order]],
        "weights": weights[order],
    }
