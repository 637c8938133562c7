"""Results on disk, named by everything that went into them."""

import hashlib
import inspect
import json
import os
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import Any

import soundfile
import soxr
import torch
from filelock import FileLock
from safetensors import SafetensorError

import phonetorch
from phonetorch.artifact import checksum, read_tensors, write_tensors
from phonetorch.classifiers.speech import Recall, State
from phonetorch.registry import TABLE
from phonetorch.stage import Stage

# A scratch file this old belongs to a job that died.
ABANDONED_SECONDS = 3600


def digest(*parts: Any) -> str:
    """A name for tensors and plain data."""

    def by_content(tensor: Any) -> Any:
        array = tensor.cpu().contiguous().numpy() if isinstance(tensor, torch.Tensor) else tensor
        return [str(array.dtype), array.shape, hashlib.sha1(array.data).hexdigest()]

    return hashlib.sha1(json.dumps(parts, sort_keys=True, default=by_content).encode()).hexdigest()


@cache
def _source_digest(*extra: str) -> str:
    package = Path(phonetorch.__file__).parent
    files = [*sorted(package.rglob("*.py")), *package.glob("data/*.yaml"), *map(Path, extra)]
    return hashlib.sha1(b"".join(path.read_bytes() for path in files if path.exists())).hexdigest()


def code_digest() -> str:
    """Changes with our source, that of registered stages, and the libraries that compute."""
    registered = (kind for group in TABLE.values() for kind in group.values())
    modules = (inspect.getmodule(kind) for kind in registered if isinstance(kind, type))
    files = sorted({str(getattr(module, "__file__", "")) for module in modules} - {""})
    versions = torch.__version__, soundfile.__libsndfile_version__, soxr.__version__
    return digest(_source_digest(*files), versions)


class Cache:
    """Safe to share between processes. A cache that cannot be written is simply not used."""

    def __init__(self, folder: Path, gigabytes: float) -> None:
        self.folder, self.limit = folder, gigabytes * 1e9
        # The time spent on results that runs share, whether computed or recalled.
        self.seconds = 0.0

    def bound_to(self, audio: str) -> Recall:
        """The cache for the recordings with this digest."""

        def recall(stage: Stage, key: Any, compute: Callable[[], State]) -> State:
            began = time.perf_counter()
            name = digest(code_digest(), audio, stage.describe(), stage.device.type, key)
            state = self.fetch(name, compute)
            self.seconds += time.perf_counter() - began
            return state

        return recall

    def fetch(self, name: str, compute: Callable[[], State]) -> State:
        if not self.limit:
            return compute()
        path = self.folder / "results" / f"{name}.safetensors"
        with ExitStack() as stack:
            with suppress(OSError):
                # Jobs that want the same result wait for the first. A dead job's lock is released.
                stack.enter_context(FileLock(self.folder / "locks" / name[:3]))
            with suppress(OSError, SafetensorError):
                state, metadata = read_tensors(path)
                if metadata.get("checksum") == checksum(state, name):
                    os.utime(path)
                    return state
            state = compute()
            if (size := sum(tensor.nbytes for tensor in state.values()) + 1024) <= self.limit:
                with suppress(OSError):
                    self._make_room(size)
                    write_tensors(path, state, {"checksum": checksum(state, name)})
            return state

    def checkpoints(self, name: str) -> Path | None:
        """The folder for an unfinished run, if one can be had."""
        folder = self.folder / "unfinished" / name
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
        return folder if os.access(folder, os.W_OK) else None

    def _make_room(self, needed: int) -> None:
        """Delete what has gone unused longest."""
        entries = []
        for path in (*self.folder.glob("results/*"), *self.folder.glob("unfinished/*/*")):
            with suppress(FileNotFoundError):
                status = path.stat()
                if path.name[0] != ".":
                    entries.append((status.st_mtime, status.st_size, path))
                elif time.time() - status.st_mtime > ABANDONED_SECONDS:
                    path.unlink()
        total = needed + sum(size for _, size, _ in entries)
        for _, size, path in sorted(entries):
            if total <= self.limit:
                break
            path.unlink(missing_ok=True)
            total -= size
