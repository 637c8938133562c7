"""A finished run in TensorBoard: settings with metrics, confusions and an embedding."""

import io
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from tensorboard.compat.proto.summary_pb2 import Summary
from torch.utils.tensorboard import SummaryWriter

from phonetorch.core.errors import printable
from phonetorch.core.registry import STAGES

METRICS = (
    *("accuracy", "balanced_accuracy", "macro_f1", "validation_accuracy", "seconds"),
    *("error_rate", "substitutions", "deletions", "insertions", "word_error_rate"),
    *("boundaries_within", "auc"),
)


def write_summary(
    folder: Path,
    settings: dict[str, Any],
    metrics: dict[str, Any],
    tag: str,
    picture: bytes,
    embedding: tuple[np.ndarray, list[str]] | None = None,
) -> None:
    """`picture` is a PNG, and `embedding` some vectors with their labels."""
    # The HPARAMS tab opens with the first few names in alphabetical order: let those be the stages.
    plain = {
        name if name in STAGES else f"with {name}": x if isinstance(x, int | float) else str(x)
        for name, x in settings.items()
    }
    figures = {f"result/{name}": metrics[name] for name in METRICS if metrics.get(name) is not None}
    width, height = Image.open(io.BytesIO(picture)).size
    image = Summary.Image(width=width, height=height, colorspace=3, encoded_image_string=picture)
    with SummaryWriter(folder) as writer:
        # The run name "." puts the metrics in this run, where the HPARAMS tab looks for them.
        writer.add_hparams(plain, figures, run_name=".")
        assert writer.file_writer is not None
        writer.file_writer.add_summary(Summary(value=[Summary.Value(tag=tag, image=image)]))
        if embedding:
            writer.add_embedding(
                embedding[0], list(map(printable, embedding[1])), tag="transformed"
            )
