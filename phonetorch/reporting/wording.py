"""What each task calls the figures that all tasks share."""

from typing import Any, NamedTuple


class Wording(NamedTuple):
    """For the terminal, the tables and the report.

    Attributes:
        measure: The name of `accuracy`, and `unit` that of the `segments`.
        by_class: The title and the key of the figure for each class.
        details: The headings and keys of further shares.
        pictures: The heading of each run's `picture`.
        errors: Whether the measure is 1 less the accuracy.
    """

    measure: str
    unit: str
    by_class: tuple[str, str]
    details: dict[str, str]
    pictures: str
    picture: str
    errors: bool = False

    def shown(self, accuracy: Any) -> Any:
        """An accuracy, or None, as the task reports it."""
        return 1 - accuracy if self.errors and accuracy is not None else accuracy

    def shown_interval(self, interval: Any) -> list[float]:
        return sorted(map(self.shown, interval or ()))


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
    "recognize": Wording(
        "Phone errors",
        "phones",
        ("Missed by phone", "accuracy"),
        {
            **{name: name for name in ("substitutions", "deletions", "insertions")},
            "within 20 ms": "boundaries_within",
            "word errors": "word_error_rate",
        },
        "Confusions",
        "confusion.png",
        errors=True,
    ),
}


def wording_of(metrics: dict[str, Any]) -> Wording:
    """Runs of format 1 name no task."""
    return TASKS[metrics.get("task", "classify")]
