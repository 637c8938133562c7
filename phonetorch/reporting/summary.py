"""A run's result in a few lines."""

from typing import Any

import numpy as np

from phonetorch.core.errors import listing, printable
from phonetorch.reporting.wording import Wording, wording_of


def percent(share: float | None) -> str:
    return "" if share is None else f"{100 * share:.1f}"


def audience(metrics: dict[str, Any]) -> str:
    """Whom the accuracy was measured on, and what it may be taken to show."""
    count = len(metrics["speakers"])
    plural = "s" * (count != 1)
    if metrics["speaker_independent"]:
        text = f"{count} unseen speaker{plural}"
    elif 0 < metrics.get("heard_speakers", 0) < count:
        text = f"{count} voices, {metrics['heard_speakers']} of them heard in training"
    elif metrics.get("unnamed_model"):
        text = f"{count} speaker{plural} who may have been heard in training"
    elif metrics["speakers_known"] or metrics.get("heard_in_training"):
        text = f"{count} voice{plural} heard in training, so it says nothing of new voices"
    else:
        text = f"{count} recording{plural} by unknown speakers, so it may not hold for new voices"
    return text + ", synthetic speech" * metrics["synthetic"]


def summarize(metrics: dict[str, Any]) -> list[tuple[str, str]]:
    """Headings and their texts."""
    if metrics["accuracy"] is None:
        return [("Scored", "nothing, since no test recording has boundaries")]
    wording = wording_of(metrics)
    details = {"align": _of_boundaries, "recognize": _of_edits}.get(metrics["task"], _of_classes)
    return [
        (wording.measure, _with_interval(metrics, wording)),
        ("Scored", scored(metrics)),
        *details(metrics),
    ]


def _with_interval(metrics: dict[str, Any], wording: Wording) -> str:
    interval = " to ".join(map(percent, wording.shown_interval(metrics["interval"])))
    spread = f"95% interval {interval}" if interval else "too few speakers for an interval"
    return f"{percent(wording.shown(metrics['accuracy']))}% ({spread})"


def scored(metrics: dict[str, Any]) -> str:
    count = f"{metrics['segments']:,} {wording_of(metrics).unit}"
    return f"{count} of {audience(metrics)}; {metrics['method']}"


def _of_boundaries(metrics: dict[str, Any]) -> list[tuple[str, str]]:
    shares = (f"{percent(share)}% within {ms} ms" for ms, share in metrics["within"].items())
    unpaired = f"{percent(metrics['unpaired'])}% of the given phones have no partner: misses"
    return [("Beside it", ", ".join(shares)), ("Unpaired", unpaired)]


def _of_edits(metrics: dict[str, Any]) -> list[tuple[str, str]]:
    def kinds(rates: dict[str, Any]) -> str:
        names = "substitutions", "deletions", "insertions"
        return ", ".join(f"{percent(rates[name])}% {name}" for name in names)

    lines = [("Of these", kinds(metrics) + "; pauses count" * metrics["pauses_count"])]
    lines += _of_unseen(metrics, ". data.map can give them the model's names")
    if "boundaries_within" in metrics:
        share = percent(metrics["boundaries_within"])
        lines.append(("Boundaries", f"{share}% of the right phones start within 20 ms"))
    if words := metrics.get("words"):
        rate = f"{_with_interval(words, wording_of(metrics))} of {words['segments']:,}"
        lines.append(("Word errors", f"{rate}: {kinds(words)}. They are in words.csv"))
    return lines


def _of_unseen(metrics: dict[str, Any], advice: str = "") -> list[tuple[str, str]]:
    counts = listing(f"{label} ({count})" for label, count in metrics["unseen_labels"].items())
    where = " in the fold that tested them" * (metrics.get("folds", 1) > 1)
    return [("Not trained on", f"{counts}{where}: counted as errors{advice}")] * bool(counts)


def _of_classes(metrics: dict[str, Any]) -> list[tuple[str, str]]:
    commonest = printable(metrics["commonest_class"])
    lines = [
        (
            "Beside it",
            f"balanced accuracy {percent(metrics['balanced_accuracy'])}%; always guessing "
            f'"{commonest}" scores {percent(metrics["commonest_class_accuracy"])}%',
        ),
    ]
    if "auc" in metrics:
        lines.append(("AUC", f"{metrics['auc']:.3f}"))
    if "accuracy_without_silence" in metrics:
        lines.append(("Without sil", f"{percent(metrics['accuracy_without_silence'])}%"))
    if metrics.get("levels"):
        rates = ", ".join(map(percent, metrics["levels"]))
        mean = percent(metrics["mean_of_levels"])
        lines.append(("Levels", f"{rates}, each given the true parent; their mean is {mean}"))
    lines += _of_unseen(metrics)
    if pairs := confused_pairs(metrics["confusion"]):
        lines.append(("Most confused", listing(f"{a} as {b} ({n})" for a, b, n in pairs)))
    if lost := sorted(metrics.get("importance", {}).items(), key=lambda item: -item[1]):
        worst = listing(f"{name} {percent(share)}" for name, share in lost[:5])
        lines.append(("Inputs", f"shuffling one costs so many points: {worst}"))
    return lines


def confused_pairs(confusion: dict[str, Any], most: int = 5) -> list[tuple[str, str, int]]:
    labels, errors = confusion["labels"], np.array(confusion["counts"])
    np.fill_diagonal(errors, 0)
    worst = zip(
        *np.unravel_index(np.argsort(-errors, None, "stable")[:most], errors.shape), strict=True
    )
    return [(labels[a], labels[b], int(errors[a, b])) for a, b in worst if errors[a, b]]
