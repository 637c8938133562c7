"""Phone and word error rates: the figures in a recogniser's metrics.json."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from phonetorch.data.records import Utterance
from phonetorch.data.trees import phonetic_order
from phonetorch.evaluation.boundary_errors import TOLERANCE
from phonetorch.evaluation.intervals import speaker_interval
from phonetorch.evaluation.metrics import by_group, is_grouping
from phonetorch.recognizers.tokens import PAUSE_TOKEN, Edit

# Stands in a confusion matrix for the missing side of an insertion or a deletion.
NOTHING = "∅"

Compared = list[tuple[Utterance, Edit]]


def rates(compared: Compared) -> dict[str, Any]:
    """Each kind of error as a share of the given tokens. `accuracy` is 1 less all three."""
    kinds = Counter((bool(e.given), bool(e.found)) for _, e in compared if not e.right)
    tokens = sum(bool(edit.given) for _, edit in compared)
    speakers = _by_group([u.voice for u, _ in compared], compared)
    correct, total = (np.array([s[k] for s in speakers.values()]) for k in ("correct", "segments"))
    return {
        "accuracy": 1 - kinds.total() / tokens,
        "error_rate": kinds.total() / tokens,
        "segments": tokens,
        "interval": speaker_interval(correct, total),
        "substitutions": kinds[True, True] / tokens,
        "deletions": kinds[True, False] / tokens,
        "insertions": kinds[False, True] / tokens,
        "speakers": speakers,
    }


def measure(phones: Compared, words: Compared, timed: Sequence[Edit]) -> dict[str, Any]:
    """`timed` are those of the phones' edits whose given boundaries are no aligner's of ours."""
    given = [edit for _, edit in phones if edit.given]
    if not given:
        return {"accuracy": None, "segments": 0}
    labels = [edit.given.label for edit in given if edit.given]
    classes = by_group(labels, np.array([edit.right for edit in given]))
    names = sorted({name for u, _ in phones for name in u.metadata})
    columns = {name: [u.metadata.get(name, "") for u, _ in phones] for name in names}
    metrics = rates(phones)
    metrics |= {
        "classes": {label: classes[label] for label in phonetic_order(classes)},
        "groups": {
            name: _by_group(values, phones)
            for name, values in columns.items()
            if is_grouping(values)
        },
        "confusion": _confusion([edit for _, edit in phones]),
    }
    starts = [b.start - a.start for a, b in timed if a and b and a.label == b.label != PAUSE_TOKEN]
    if starts:
        errors = np.abs(1000 * np.array(starts)).round(3)
        metrics |= {"boundaries_within": float(np.mean(errors <= TOLERANCE))}
        metrics |= {"mean_error_ms": float(errors.mean())}
    if any(edit.given for _, edit in words):
        metrics["words"] = rates(words)
        metrics["word_error_rate"] = metrics["words"]["error_rate"]
    return metrics


def _by_group(values: list[str], compared: Compared) -> dict[str, dict[str, float]]:
    """An insertion is no token, and takes one from those that are right."""
    tokens, errors = (
        Counter(value for value, (_, edit) in zip(values, compared, strict=True) if counts(edit))
        for counts in (lambda edit: edit.given, lambda edit: not edit.right)
    )
    return {
        name: {"segments": n, "correct": n - errors[name], "accuracy": 1 - errors[name] / n}
        for name, n in sorted(tokens.items())
    }


def _confusion(edits: list[Edit]) -> dict[str, Any]:
    pairs = Counter(tuple(s.label if s else NOTHING for s in edit) for edit in edits)
    labels = [*phonetic_order({x for pair in pairs for x in pair} - {NOTHING}), NOTHING]
    return {"labels": labels, "counts": [[pairs[a, b] for b in labels] for a in labels]}
