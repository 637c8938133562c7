"""What each task calls the figures that all tasks share."""

from typing import Any, NamedTuple


class Wording(NamedTuple):
    """For the terminal, the tables and the report.

    Attributes:
        measure: The name of `accuracy`, and `unit` that of the `segments`.
        by_class: The title and the key of the figure for each class.
        details: The headings and keys of further shares.
        pictures: The heading of each run's `picture`.
    """

    measure: str
    unit: str
    by_class: tuple[str, str]
    details: dict[str, str]
    pictures: str
    picture: str


TASKS = {
    "classify": Wording(
        "Accuracy",
        "segments",
        ("Recall by class", "recall"),
        {"balanced": "balanced_accuracy", "macro F1": "macro_f1"},
        "Confusions",
        "confusion.png",
    ),
    "align": Wording(
        "Within 20 ms",
        "boundaries",
        ("Within 20 ms by phone", "accuracy"),
        {"unpaired": "unpaired"},
        "Boundary errors",
        "errors.png",
    ),
}


def wording_of(metrics: dict[str, Any]) -> Wording:
    """Runs of format 1 name no task."""
    return TASKS[metrics.get("task", "classify")]
