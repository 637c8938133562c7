"""What a classifier said of some of a corpus's segments."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from phonetorch.classifiers import Classifier, Hierarchy, SegmentView
from phonetorch.core.errors import InputError
from phonetorch.core.files import write_csv
from phonetorch.data.records import Corpus

COLUMNS = ("audio", "start", "end", "speaker", "label", "predicted", "confidence")
MOST_SUSPECTS = 1000


@dataclass(frozen=True)
class Predictions:
    """Probabilities and decisions, beside the truth.

    Attributes:
        rows: Row numbers in the corpus.
        classes: The columns of `probabilities`, into which `truth` and `predicted` point. They
            include labels that the classifier does not know.
        unknown: Whether a row's label is one of those.
        levels: For a hierarchy, whether each level chose rightly. NaN where it had no choice.
    """

    corpus: Corpus
    rows: np.ndarray
    classes: list[str]
    probabilities: np.ndarray
    truth: np.ndarray
    predicted: np.ndarray
    unknown: np.ndarray
    levels: np.ndarray | None

    @cached_property
    def right(self) -> np.ndarray:
        return np.asarray(self.truth == self.predicted)

    @cached_property
    def confidence(self) -> np.ndarray:
        return self.probabilities[np.arange(len(self.rows)), self.predicted]

    def table(self) -> list[list[object]]:
        """A row of `COLUMNS` for each segment."""
        scored = map(self.corpus.rows.__getitem__, self.rows.tolist())
        columns = self.truth.tolist(), self.predicted.tolist(), self.confidence.tolist()
        return [
            [str(u.audio), s.start, s.end, u.speaker, self.classes[t], self.classes[p], round(c, 4)]
            for (u, s), t, p, c in zip(scored, *columns, strict=True)
        ]

    def write(self, folder: Path) -> None:
        """predictions.csv, and suspects.csv: the given labels that are least probable."""
        table = self.table()
        write_csv(folder / "predictions.csv", COLUMNS, table)
        given = self.probabilities[np.arange(len(table)), self.truth]
        doubtful = np.flatnonzero(~self.right & ~self.unknown)
        worst = doubtful[given[doubtful].argsort(kind="stable")][:MOST_SUSPECTS]
        channels = [self.corpus.rows[row][0].own_channel for row in self.rows[worst].tolist()]
        suspects = (
            [*table[i], float(f"{given[i]:.3g}"), channel]
            for i, channel in zip(worst, channels, strict=True)
        )
        write_csv(folder / "suspects.csv", (*COLUMNS, "label_probability", "channel"), suspects)


@torch.no_grad()
def predict(
    classifier: Classifier,
    corpus: Corpus,
    segments: SegmentView,
    rows: np.ndarray,
    mapped: Callable[[str], str],
) -> tuple[Predictions, torch.Tensor]:
    """Score these rows. `mapped` merges classes for scoring, once the classifier has decided.

    Returns:
        The predictions, and the classifier's uncalibrated scores.
    """
    labels = [corpus.labels[row] for row in rows.tolist()]
    levels = None
    if isinstance(classifier, Hierarchy):
        numbers = {label: number for number, label in enumerate(classifier.classes)}
        y = torch.tensor([numbers.get(label, -1) for label in labels], device=classifier.device)
        choices = classifier.choices(segments[rows])
        scores = classifier.combine(choices)
        levels = classifier.right_at_levels(choices, y).cpu().numpy()
    else:
        scores = classifier.scores(segments[rows])
    classes = sorted({mapped(label) for label in {*corpus.labels, *classifier.classes}})
    column = {label: number for number, label in enumerate(classes)}
    merged = torch.tensor([column[mapped(label)] for label in classifier.classes])
    log_p = classifier.final_calibration(scores).cpu()
    if log_p.isnan().any():
        raise InputError(
            "The model's scores are not numbers. Bring its settings nearer the defaults."
        )
    probabilities = torch.zeros(len(rows), len(classes)).index_add_(1, merged, log_p.exp())
    truth = np.array([column[mapped(label)] for label in labels])
    predicted, unknown = merged[log_p.argmax(1)].numpy(), ~np.isin(truth, merged.numpy())
    return Predictions(
        corpus, rows, classes, probabilities.numpy(), truth, predicted, unknown, levels
    ), scores


def join(folds: Sequence[Predictions]) -> Predictions:
    """The folds' predictions together, in the corpus's order."""
    order = np.concatenate([fold.rows for fold in folds]).argsort()

    def joined(name: str) -> np.ndarray:
        return np.concatenate([getattr(fold, name) for fold in folds])[order]

    levels = None
    if parts := [fold.levels for fold in folds if fold.levels is not None]:
        depth = max(part.shape[1] for part in parts)
        padded = [
            np.pad(p, [(0, 0), (0, depth - p.shape[1])], constant_values=np.nan) for p in parts
        ]
        levels = np.concatenate(padded)[order]
    arrays = map(joined, ("probabilities", "truth", "predicted", "unknown"))
    return Predictions(folds[0].corpus, joined("rows"), folds[0].classes, *arrays, levels)  # type: ignore[call-arg, arg-type]
