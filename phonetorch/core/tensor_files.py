"""Tensors on disk, with a checksum that shows damage."""

import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save as serialize
from torch import Tensor

from phonetorch.core.files import atomic

State = dict[str, Tensor]


def write_tensors(
    path: Path, tensors: Mapping[str, Tensor], metadata: dict[str, str], durable: bool = False
) -> None:
    content = serialize(_plain(tensors), metadata)
    with atomic(path, durable) as scratch:
        scratch.write_bytes(content)


def _plain(tensors: Mapping[str, Tensor]) -> State:
    return {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}


def checksum(tensors: Mapping[str, Tensor], text: str = "") -> str:
    value = zlib.crc32(text.encode())
    for name, tensor in sorted(_plain(tensors).items()):
        value = zlib.crc32(f"{name}{tensor.dtype}{list(tensor.shape)}".encode(), value)
        value = zlib.crc32(tensor.reshape(-1).view(torch.uint8).numpy().data, value)
    return f"{value:08x}"


def read_tensors(path: Path) -> tuple[State, dict[str, str]]:
    with safe_open(path, "pt") as file:
        return {name: file.get_tensor(name) for name in file.keys()}, file.metadata() or {}  # noqa: SIM118


def read_metadata(path: Path) -> dict[str, str]:
    """Empty for anything but a safetensors file."""
    with suppress(OSError, SafetensorError):
        if path.is_file():
            with safe_open(path, "pt") as file:
                return file.metadata() or {}
    return {}


def keep(path: Path, state: Mapping[str, Tensor], durable: bool = False) -> None:
    """Keep work that could be done again. Failing to write it is no reason to stop."""
    with suppress(OSError):
        write_tensors(path, state, {"checksum": checksum(state, path.stem)}, durable)


def kept(path: Path) -> State | None:
    """What `keep` wrote here, if it is whole."""
    with suppress(OSError, SafetensorError, TypeError):
        if path.is_file():
            state, metadata = read_tensors(path)
            if metadata.get("checksum") == checksum(state, path.stem):
                return state
    return None
