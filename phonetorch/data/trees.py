"""Trees of phones: reading them, placing labels in them, and learning them from confusions."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from phonetorch.core.errors import InputError, listing
from phonetorch.data.labels import NAMED
from phonetorch.data.spelling import spelled
from phonetorch.data.yaml_files import read_yaml

# A group maps names to smaller groups, or lists labels.
Tree = dict[str, Any]
PHONETIC = Path(__file__).with_name("phonetic_tree.yaml")


@dataclass(frozen=True)
class Fork:
    """A node with several children. `routes` gives each class's child, or -1."""

    path: tuple[str, ...]
    children: list[str]
    routes: list[int]

    @property
    def name(self) -> str:
        return self.path[-1] if self.path else "root"


def load(tree: str | Tree) -> Tree:
    if not isinstance(tree, str):
        return tree
    path = PHONETIC if tree == "phonetic" else Path(tree).expanduser()
    if not path.is_file():
        raise InputError(f'classifier.tree: "{tree}" is not phonetic, learned or a YAML file.')
    content = read_yaml(path)
    if not isinstance(content, dict):
        raise InputError(f"{path}: a tree maps the names of groups to groups or lists of labels.")
    return content


def _leaves(group: Any, above: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    if isinstance(group, dict):
        for name, below in group.items():
            yield from _leaves(below, (*above, str(name)))
    elif isinstance(group, str):
        yield from ((*above, spelled(label)) for label in re.split(r",?\s+", group.strip()))
    elif isinstance(group, list) and all(isinstance(label, str) for label in group):
        yield from ((*above, spelled(label)) for label in group)
    else:
        raise InputError(f'The tree\'s group "{above[-1]}" must list labels, as text, or groups.')


def group_names(tree: Tree) -> list[str]:
    return list(dict.fromkeys(name for leaf in _leaves(tree) for name in leaf[:-1]))


def _spellings(label: str) -> Iterator[str]:
    """The label, then ever plainer forms: without ARPAbet's stress and case, or IPA's marks."""
    yield label
    yield spelled(label)
    bare = NAMED["positions"](NAMED["stress"](label))
    yield bare
    yield bare.lower()
    decomposed = unicodedata.normalize("NFD", bare)
    yield re.sub("[\u02b0-\u036f:]", "", decomposed)


def _places(tree: Tree) -> dict[str, tuple[str, ...]]:
    places: dict[str, tuple[str, ...]] = {}
    for *groups, label in _leaves(tree):
        if label and places.setdefault(label, tuple(groups)) != tuple(groups):
            raise InputError(f'The tree lists "{label}" in two groups.')
    return places


def paths(tree: Tree, classes: Sequence[str]) -> list[tuple[str, ...]]:
    """Each class's groups from the top down, and the class itself."""
    places = _places(tree)
    found = {c: next((places[s] for s in _spellings(c) if s in places), None) for c in classes}
    if missing := [label for label, groups in found.items() if groups is None]:
        raise InputError(
            f"The tree lacks the labels {listing(missing, 30)}. Give your own as "
            "classifier.tree=FILE.yaml, or use classifier.tree=learned."
        )
    return [(*(groups or ()), label) for label, groups in found.items()]


def forks(paths: Sequence[tuple[str, ...]]) -> list[Fork]:
    result = []
    for node in dict.fromkeys(path[:depth] for path in paths for depth in range(len(path))):
        depth = len(node)
        steps = [p[depth] if p[:depth] == node and len(p) > depth else None for p in paths]
        children = sorted({step for step in steps if step is not None})
        if len(children) > 1:
            routes = [-1 if step is None else children.index(step) for step in steps]
            result.append(Fork(node, children, routes))
    return result


@cache
def _phonetic_places() -> dict[str, tuple[int, str]]:
    """Each label's rank in the phonetic tree, and its manner."""
    return {
        label: (rank, groups[0] if groups[0] == "vowels" else groups[1])
        for rank, (label, groups) in enumerate(_places_in_phonetic().items())
    }


def broad_class(label: str) -> str:
    """The label's smallest group in the phonetic tree, but "vowels" for any vowel, or else ""."""
    places = _places_in_phonetic()
    plain = [*_spellings(label), *_spellings(label[:1])]
    groups = next((places[spelling] for spelling in plain if spelling in places), ("",))
    return groups[0] if groups[0] == "vowels" else groups[-1]


@cache
def _places_in_phonetic() -> dict[str, tuple[str, ...]]:
    return _places(load("phonetic"))


def phonetic_order(labels: Iterable[str]) -> dict[str, str]:
    """The labels with their manners: vowels first, like phones together, unknown ones last."""
    places = _phonetic_places()
    found = {
        label: next((places[s] for s in _spellings(label) if s in places), (len(places), "other"))
        for label in sorted(labels)
    }
    return {label: found[label][1] for label in sorted(found, key=found.__getitem__)}


def learn(confusions: np.ndarray, classes: Sequence[str]) -> Tree:
    """About sqrt(classes) groups of even size, with the most confused classes in different ones.

    Args:
        confusions: Expected counts, true classes by predicted ones.
    """
    rates = confusions / np.maximum(confusions.sum(1, keepdims=True), 1)
    mutual = rates + rates.T
    np.fill_diagonal(mutual, 0)
    groups: list[list[int]] = [[] for _ in range(max(round(len(classes) ** 0.5), 2))]
    size = -(-len(classes) // len(groups))
    for index in np.argsort(-mutual.max(1), kind="stable"):
        open_groups = (group for group in groups if len(group) < size)
        min(open_groups, key=lambda g: (mutual[index, g].sum(), len(g))).append(index)
    return {f"group{n}": sorted(classes[i] for i in g) for n, g in enumerate(groups, 1) if g}
