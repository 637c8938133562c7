"""How far found boundaries lie from given ones: the figures in an aligner's metrics.json."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from phonetorch.data.records import Utterance
from phonetorch.data.trees import phonetic_order
from phonetorch.evaluation.intervals import speaker_interval
from phonetorch.evaluation.metrics import by_group, is_grouping
from phonetorch.recognizers import Alignment
from phonetorch.recognizers.corrections import Boundary, compare

MILLISECONDS = (10, 20, 25, 50)
# A boundary is right within this many.
TOLERANCE = 20

Scored = list[tuple[Utterance, Boundary]]


def score(utterances: Sequence[Utterance], alignments: Sequence[list[Alignment]]) -> Scored:
    return [
        (u, boundary)
        for u, parts in zip(utterances, alignments, strict=True)
        for boundary in compare(u.segments, [phone for part in parts for phone in part.phones])
    ]


def errors_of(scored: Scored) -> np.ndarray:
    """In milliseconds. NaN where the given phone has no partner, which counts as a miss."""
    return (1000 * np.array([boundary.error for _, boundary in scored])).round(3)


def accuracy(scored: Scored) -> float | None:
    return float(np.mean(np.abs(errors_of(scored)) <= TOLERANCE)) if scored else None


def measure(scored: Scored) -> dict[str, Any]:
    if not scored:
        return {"accuracy": None, "segments": 0}
    errors = errors_of(scored)
    right, paired = np.abs(errors) <= TOLERANCE, errors[np.isfinite(errors)]
    speakers = by_group([u.voice for u, _ in scored], right)
    correct, total = (np.array([s[k] for s in speakers.values()]) for k in ("correct", "segments"))
    phones = by_group([boundary.label for _, boundary in scored], right)
    names = sorted({name for u, _ in scored for name in u.metadata})
    columns = {name: [u.metadata.get(name, "") for u, _ in scored] for name in names}
    return {
        "accuracy": accuracy(scored),
        "segments": len(scored),
        "interval": speaker_interval(correct, total),
        "within": {str(ms): float(np.mean(np.abs(errors) <= ms)) for ms in MILLISECONDS},
        "unpaired": 1 - len(paired) / len(errors),
        "mean_error_ms": float(np.abs(paired).mean()) if len(paired) else None,
        "bias_ms": float(paired.mean()) if len(paired) else None,
        "classes": {label: phones[label] for label in phonetic_order(phones)},
        "speakers": speakers,
        "groups": {
            name: by_group(values, right) for name, values in columns.items() if is_grouping(values)
        },
    }
