"""The files and the summary that training and evaluation both end with."""

import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from phonetorch import __version__
from phonetorch.core.files import atomic
from phonetorch.data.corpus import EMBEDDED
from phonetorch.data.records import Corpus
from phonetorch.evaluation.metrics import measure
from phonetorch.evaluation.predictions import Predictions
from phonetorch.experiment.cache import digest
from phonetorch.reporting.plots import confusion_png


def write_results(
    folder: Path, predictions: Predictions, method: str, independent: bool, device: torch.device
) -> dict[str, Any]:
    """Write the tables and the plot. The caller writes the metrics, last, to mark the run done."""
    metrics = measure(predictions)
    predictions.write(folder)
    with atomic(folder / "confusion.png") as scratch:
        scratch.write_bytes(confusion_png(metrics["confusion"]))
    scored = predictions.rows, predictions.truth
    about = circumstances(predictions.corpus, scored, method, independent, device)
    return {key: metrics[key] for key in ("accuracy", "segments")} | about | metrics


def circumstances(
    corpus: Corpus, scored: tuple, method: str, independent: bool, device: torch.device
) -> dict[str, Any]:
    """What every task's metrics say of how they were measured. `scored` tells the test set."""
    hardware = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    return {
        "method": method,
        "speaker_independent": independent,
        "speakers_known": corpus.speakers_known,
        "synthetic": corpus.root.is_relative_to(EMBEDDED),
        "notes": list(corpus.notes),
        # Runs that agree on this can be compared speaker by speaker.
        "test_set": digest(str(corpus.root), *scored),
        "versions": {
            "phonetorch": __version__,
            "python": platform.python_version(),
            **{name: version(name) for name in ("torch", "lightning", "numpy")},
            "device": hardware,
        },
    }
