"""A classifier as one safetensors file. Opening one runs no code that the file names."""

import json
import os
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save as serialize
from torch import Tensor

from phonetorch import __version__, registry
from phonetorch.classifiers import Classifier
from phonetorch.data.corpus import absolute
from phonetorch.errors import InputError
from phonetorch.files import atomic
from phonetorch.stage import choose_device

FORMAT = 1
FILE_NAME = "model.safetensors"
MAX_MODEL_BYTES = 8_000_000_000


def write_tensors(
    path: Path,
    tensors: Mapping[str, Tensor],
    metadata: dict[str, str] | None = None,
    durable: bool = False,
) -> None:
    content = serialize(_plain(tensors), metadata)
    with atomic(path, durable) as scratch:
        scratch.write_bytes(content)


def _plain(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}


def checksum(tensors: Mapping[str, Tensor], text: str = "") -> str:
    value = zlib.crc32(text.encode())
    for name, tensor in sorted(_plain(tensors).items()):
        value = zlib.crc32(f"{name}{tensor.dtype}{list(tensor.shape)}".encode(), value)
        value = zlib.crc32(tensor.numpy().data, value)
    return f"{value:08x}"


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    with safe_open(path, "pt") as file:
        return {name: file.get_tensor(name) for name in file.keys()}, file.metadata() or {}  # noqa: SIM118


def save(classifier: Classifier, path: str | os.PathLike[str]) -> None:
    """Write the file or, given a folder or a name without a suffix, model.safetensors in it."""
    if not isinstance(classifier, Classifier):
        raise InputError("save takes a classifier. For a single stage, use its state_dict().")
    if not classifier.classes:
        raise InputError("This classifier is not fitted: call phonetorch.fit.")
    description = {
        "format": FORMAT,
        "written_by": f"phonetorch {__version__}",
        "sample_rate": classifier.sample_rate,
        "classifier": classifier.describe(),
        "needs": classifier.needs,
        "provenance": classifier.provenance,
    }
    text, state = json.dumps(description, ensure_ascii=False), classifier.state_dict()
    target = absolute(path)
    target = target / FILE_NAME if target.is_dir() or not target.suffix else target
    write_tensors(target, state, {"phonetorch": text, "checksum": checksum(state, text)}, True)


def load(path: str | os.PathLike[str], device: str | torch.device = "auto") -> Classifier:
    """Open a run folder's model, or a model file."""
    source = absolute(path)
    source = source / FILE_NAME if source.is_dir() else source
    if not source.is_file():
        raise InputError(f"{source}: there is no such model. Give a training run's folder.")
    if source.stat().st_size > MAX_MODEL_BYTES:
        raise InputError(f"{source}: a model file may hold 8 GB at most.")
    damaged = InputError(f"{source}: the file is damaged, or is no phonetorch model.")
    try:
        state, metadata = read_tensors(source)
        if "phonetorch" not in metadata:
            raise InputError(f"{source}: this safetensors file is not a phonetorch model.")
        description: dict[str, Any] = json.loads(metadata["phonetorch"])
        if description["format"] > FORMAT:
            raise InputError(
                f"{source}: its format, {description['format']}, is newer than this phonetorch "
                f"reads ({FORMAT}). Upgrade phonetorch."
            )
        if metadata["checksum"] != checksum(state, metadata["phonetorch"]):
            raise damaged
        # Building draws initial weights, which must not disturb the caller's random numbers.
        with torch.random.fork_rng([]):
            classifier: Classifier = registry.build("classifier", description["classifier"])
            classifier.load_state_dict(state)
        classifier.provenance = description["provenance"]
    except InputError:
        raise
    except (SafetensorError, ValueError, KeyError, TypeError, RuntimeError):
        raise damaged from None
    return classifier.requires_grad_(False).to(choose_device(device))
