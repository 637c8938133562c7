"""The figures in metrics.json."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from phonetorch.data.records import numbered
from phonetorch.data.trees import phonetic_order
from phonetorch.evaluation.intervals import speaker_interval
from phonetorch.evaluation.predictions import Predictions

MOST_GROUPS, DECIMAL = 60, re.compile(r"[-+]?\d*[.,]\d+([eE][-+]?\d+)?")
CALIBRATION_BINS = 15


def measure(predictions: Predictions) -> dict[str, Any]:
    p, corpus = predictions, predictions.corpus
    used = {p.classes[i] for i in np.union1d(p.truth, p.predicted)}
    labels = list(phonetic_order(used))
    order = [p.classes.index(label) for label in labels]
    size = len(p.classes)
    counts = np.bincount(p.truth * size + p.predicted, minlength=size**2).reshape(size, size)
    counts = counts[np.ix_(order, order)]
    hits, given, guessed = counts.diagonal(), counts.sum(1), counts.sum(0)
    recall, precision = hits / given.clip(min=1), hits / guessed.clip(min=1)
    f1 = 2 * hits / (given + guessed)
    rows = p.rows.tolist()
    speakers = by_group([corpus.voices[row] for row in rows], p.right)
    correct, total = (
        np.array([s[key] for s in speakers.values()]) for key in ("correct", "segments")
    )
    columns = {name: list(map(corpus.column(name).__getitem__, rows)) for name in corpus.columns}
    metrics: dict[str, Any] = {
        "accuracy": float(p.right.mean()),
        "segments": len(p.rows),
        "interval": speaker_interval(correct, total),
        "balanced_accuracy": float(recall[given > 0].mean()),
        "macro_f1": float(f1.mean()),
        "commonest_class": labels[given.argmax()],
        "commonest_class_accuracy": float(given.max() / given.sum()),
        "calibration_error": calibration_error(p.confidence, p.right),
        "unseen_labels": {
            p.classes[i]: int(n) for i, n in enumerate(np.bincount(p.truth[p.unknown])) if n
        },
        "classes": {
            label: {"segments": int(n), "recall": float(r), "precision": float(q), "f1": float(f)}
            for label, n, r, q, f in zip(labels, given, recall, precision, f1, strict=True)
        },
        "speakers": speakers,
        "groups": {
            name: by_group(values, p.right)
            for name, values in columns.items()
            if is_grouping(values)
        },
        "confusion": {"labels": labels, "counts": counts.tolist()},
    }
    if len(p.classes) == len(np.unique(p.truth)) == 2:
        odds = np.diff(np.log(p.probabilities.clip(min=1e-30)))[:, 0]
        metrics["auc"] = area_under_roc(odds, p.truth == 1)
    if "sil" in used and (spoken := p.truth != p.classes.index("sil")).any():
        metrics["accuracy_without_silence"] = float(p.right[spoken].mean())
    if p.levels is not None:
        rates = [float(np.nanmean(level)) for level in p.levels.T if not np.isnan(level).all()]
        metrics |= {"levels": rates, "mean_of_levels": float(np.mean(rates)) if rates else None}
    return metrics


def is_grouping(values: Sequence[str]) -> bool:
    """Whether a column has few values, none of which looks like a measurement."""
    distinct = set(values)
    return 1 < len(distinct) <= MOST_GROUPS and not any(map(DECIMAL.fullmatch, distinct))


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    """The mean distance between confidence and accuracy, in bins of equal width."""
    bins = (confidence * CALIBRATION_BINS).astype(int).clip(max=CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(right))


def by_group(values: list[str], right: np.ndarray) -> dict[str, dict[str, float]]:
    names, group = numbered(values)
    totals, hits = np.bincount(group).tolist(), np.bincount(group, right).tolist()
    return {
        name: {"segments": total, "correct": int(hit), "accuracy": hit / total}
        for name, total, hit in zip(names, totals, hits, strict=True)
    }


def detections(scores: np.ndarray, positive: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each distinct score from the highest down, and the hits and false alarms from it up."""
    thresholds, place = np.unique(-scores, return_inverse=True)
    return -thresholds, *(np.bincount(place, side).cumsum() for side in (positive, ~positive))


def area_under_roc(scores: np.ndarray, positive: np.ndarray) -> float:
    _, hits, alarms = detections(scores, positive)
    return float(np.trapezoid(np.r_[0, hits], np.r_[0, alarms]) / hits[-1] / alarms[-1])
