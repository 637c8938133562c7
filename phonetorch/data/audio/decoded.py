"""Keeping decoded audio while a run reads the same compressed files several times."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import ClassVar

import numpy as np

# About three hours at 16 kHz. Further files are decoded each time.
MOST_BYTES = 750_000_000


class DecodedAudio:
    """Whole files' rates and samples. A file that has changed is not found."""

    current: ClassVar["DecodedAudio | None"] = None

    def __init__(self) -> None:
        self.files: dict[tuple, tuple[int, np.ndarray]] = {}
        self.bytes = 0

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """In all threads."""
        DecodedAudio.current = self
        try:
            yield
        finally:
            DecodedAudio.current = None

    def find(self, path: Path) -> tuple[int, np.ndarray] | None:
        return self.files.get(_key(path)) if path.is_file() else None

    def keep(self, path: Path, sample_rate: int, samples: np.ndarray) -> None:
        if self.bytes + samples.nbytes <= MOST_BYTES:
            self.bytes += samples.nbytes
            self.files[_key(path)] = sample_rate, samples


def _key(path: Path) -> tuple:
    status = path.stat()
    return path, status.st_size, status.st_mtime_ns
