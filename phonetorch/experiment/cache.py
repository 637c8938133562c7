"""Results on disk, named by everything that went into them."""

import hashlib
import json
import os
import re
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock

from phonetorch.core.files import SCRATCH_PREFIX
from phonetorch.core.stage import Stage
from phonetorch.core.targets import dotted_name
from phonetorch.core.tensor_files import State, keep, kept, read_metadata
from phonetorch.data.audio.sounds import Arrays
from phonetorch.experiment.code import class_digest, package_digest
from phonetorch.features.store import Recall

ENTRY = re.compile(r"[0-9a-f]{40}\.(safetensors|checked\.ckpt)")
# A scratch file this old belongs to a job that died.
ABANDONED_SECONDS = 3600
DEFAULT_GIGABYTES = 10.0


def digest(*parts: Any) -> str:
    """A name for tensors and plain data."""

    def by_content(tensor: Any) -> Any:
        if isinstance(tensor, type):
            return dotted_name(tensor)
        array = tensor.cpu().contiguous().numpy() if isinstance(tensor, torch.Tensor) else tensor
        return [str(array.dtype), array.shape, hashlib.sha1(array.data).hexdigest()]

    return hashlib.sha1(json.dumps(parts, sort_keys=True, default=by_content).encode()).hexdigest()


class Cache:
    """Safe to share between processes. A cache that cannot be written is simply not used."""

    def __init__(self, folder: Path, gigabytes: float, launch: str = "") -> None:
        self.folder, self.limit, self.launch = folder, gigabytes * 1e9, launch
        # The time spent on results that runs share, whether computed or recalled.
        self.seconds = 0.0

    def bound_to(self, audio: str) -> Recall:
        """The cache for the recordings with this digest."""

        def recall(stage: Stage, key: Any, compute: Callable[[], State]) -> State:
            began = time.perf_counter()
            code = package_digest(), class_digest(type(stage), self.launch)
            name = digest(code, audio, stage.describe(), stage.device.type, key)
            state = self.fetch(name, compute)
            self.seconds += time.perf_counter() - began
            return state

        return recall

    def arrays(self, key: object, compute: Callable[[], Arrays]) -> Arrays:
        """The cache for what is computed without torch."""
        state = self.fetch(
            digest(package_digest(), key),
            lambda: {name: torch.from_numpy(array) for name, array in compute().items()},
        )
        return {name: tensor.numpy() for name, tensor in state.items()}

    def fetch(self, name: str, compute: Callable[[], State]) -> State:
        """`name` is a `digest`."""
        if not self.limit:
            return compute()
        path = self.folder / "results" / f"{name}.safetensors"
        with ExitStack() as stack:
            with suppress(OSError):
                # Jobs that want the same result wait for the first. A dead job's lock is released.
                stack.enter_context(FileLock(self.folder / "locks" / f"phonetorch-{name[:3]}.lock"))
            if (state := kept(path)) is not None:
                with suppress(OSError):
                    os.utime(path)
                return state
            state = compute()
            if (size := sum(tensor.nbytes for tensor in state.values()) + 1024) <= self.limit:
                with suppress(OSError):
                    self._make_room(size)
                    keep(path, state)
            return state

    def checkpoints(self, name: str) -> Path | None:
        """The folder for an unfinished run, if one can be had."""
        folder = self.folder / "unfinished" / name
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
        return folder if os.access(folder, os.W_OK) else None

    def forget_checkpoints(self, name: str) -> None:
        folder = self.folder / "unfinished" / name
        with suppress(OSError):
            for path in folder.iterdir():
                if ENTRY.fullmatch(path.name):
                    path.unlink()
            folder.rmdir()

    def _make_room(self, needed: int) -> None:
        """Delete what has gone unused longest. The folder may hold the user's files too."""
        entries = []
        for path in (*self.folder.glob("results/*"), *self.folder.glob("unfinished/*/*")):
            with suppress(FileNotFoundError):
                status = path.stat()
                abandoned = time.time() - status.st_mtime > ABANDONED_SECONDS
                if ENTRY.fullmatch(path.name):
                    entries.append((status.st_mtime, status.st_size, path))
                elif path.name.startswith(SCRATCH_PREFIX) and abandoned:
                    path.unlink()
        total = needed + sum(size for _, size, _ in entries)
        for _, size, path in sorted(entries):
            if total <= self.limit:
                break
            if read_metadata(path).keys() == {"checksum"}:
                path.unlink(missing_ok=True)
            total -= size
