"""The files and the summary that training and evaluation both end with."""

import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from phonetorch import __version__
from phonetorch.core.files import atomic
from phonetorch.data.corpus import EMBEDDED
from phonetorch.evaluation.metrics import measure
from phonetorch.evaluation.predictions import Predictions
from phonetorch.experiment.cache import digest
from phonetorch.reporting.plots import confusion_png


def write_results(
    folder: Path, predictions: Predictions, method: str, independent: bool, device: torch.device
) -> dict[str, Any]:
    """Write the tables and the plot. The caller writes the metrics, last, to mark the run done."""
    corpus = predictions.corpus
    metrics = measure(predictions)
    predictions.write(folder)
    with atomic(folder / "confusion.png") as scratch:
        scratch.write_bytes(confusion_png(metrics["confusion"]))
    hardware = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    about = {
        "method": method,
        "speaker_independent": independent,
        "speakers_known": corpus.speakers_known,
        "synthetic": corpus.root.is_relative_to(EMBEDDED),
        "notes": list(corpus.notes),
        # Runs that agree on this can be compared speaker by speaker.
        "test_set": digest(str(corpus.root), predictions.rows, predictions.truth),
        "versions": {
            "phonetorch": __version__,
            "python": platform.python_version(),
            **{name: version(name) for name in ("torch", "lightning", "numpy")},
            "device": hardware,
        },
    }
    return {key: metrics[key] for key in ("accuracy", "segments")} | about | metrics
