"""Which inputs a classifier leans on: the accuracy that it loses when one is shuffled."""

from dataclasses import replace

import numpy as np
import torch

from phonetorch.classifiers import Classifier, SegmentView

MOST_ROWS, SHUFFLES = 2000, 3


@torch.no_grad()
def losses(classifier: Classifier, segments: SegmentView, labels: list[str]) -> dict[str, float]:
    """For each named input, how many fewer of these segments are right."""
    if not (names := classifier.input_names):
        return {}
    rows = np.sort(np.random.default_rng(0).permutation(len(labels))[:MOST_ROWS])
    numbers = {label: number for number, label in enumerate(classifier.classes)}
    y = torch.tensor([numbers.get(labels[row], -1) for row in rows], device=classifier.device)

    def right(name: str, seed: int = 0) -> float:
        winners = classifier(replace(segments[rows], shuffled=(name, seed))).argmax(1)
        return float((winners == y).sum()) * len(labels) / len(rows)

    whole = right("")
    return {x: whole - sum(right(x, n) for n in range(SHUFFLES)) / SHUFFLES for x in names}
