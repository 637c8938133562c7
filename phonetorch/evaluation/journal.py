"""What a sweep notes beside its cells: each one's latest attempt, and the latest inputs.

An input is anything outside the settings that decides a result: a corpus, a tree's file, code.
Cells are compared only if they were given the same.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from phonetorch.core.files import read_json, write_json
from phonetorch.core.folders import PRIVATE


@dataclass(frozen=True)
class Journal:
    """Each note is a file of its own, so jobs on many machines need no lock."""

    sweep: Path

    def note_attempt(
        self, cell: str, launch: str, record: dict[str, Any], failure: str | None = None
    ) -> None:
        """Note the try at a cell's folder. The names of later launches must sort later."""
        self._note("attempts", cell, {"launch": launch, "record": record, "failure": failure})

    def note_inputs(self, digests: Mapping[str, str]) -> None:
        for name, digest in digests.items():
            self._note("inputs", name, digest)

    def attempts(self) -> dict[str, dict[str, Any]]:
        return self._read("attempts")

    def inputs(self) -> dict[str, str]:
        return self._read("inputs")

    def _note(self, kind: str, name: str, value: Any) -> None:
        stem = hashlib.sha1(name.encode()).hexdigest()
        write_json(self.sweep / PRIVATE / kind / f"{stem}.json", {name: value})

    def _read(self, kind: str) -> dict[str, Any]:
        paths = sorted((self.sweep / PRIVATE / kind).glob("[!.]*.json"))
        return {name: value for path in paths for name, value in read_json(path).items()}
