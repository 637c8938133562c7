"""The one way in which results enter a folder that may hold other things.

A set of results is drafted in `.phonetorch/`, under a lock, and then takes the place of the set
before it as a whole. A ledger there lists each set's files with their digests. Only a file that
still matches the ledger is ever deleted. Any other that is in the way is moved to `earlier/`.
"""

import logging
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from phonetorch.core.errors import listing
from phonetorch.core.files import SCRATCH_PREFIX, digest, read_json, write_json

PRIVATE = ".phonetorch"
# Whoever sees this file may rely on the rest, so it is the first to go and the last to come.
MARKER = "metrics.json"
EVENTS = "events.out.tfevents.*"
FORMAT_1_RUN = (
    *(MARKER, "predictions.csv", "suspects.csv", "confusion.png", "model.safetensors", "view.json"),
    *("run.json", "failure.txt", "projector_config.pbtxt", "00000/transformed/*.tsv", EVENTS),
    *(".hydra/config.yaml", ".hydra/hydra.yaml", ".hydra/overrides.yaml"),
)
log = logging.getLogger("phonetorch")


@dataclass(frozen=True)
class Results:
    """A folder's run, and the page about it or, in a sweep's folder, its report or Hydra's record
    of its command."""

    folder: Path
    kind: Literal["run", "page", "report", "command"] = "run"

    def _private(self, suffix: str) -> Path:
        return self.folder / PRIVATE / f"{self.kind}-{suffix}"

    def ledger(self) -> dict[str, str]:
        """The digest of each file, by its path in the folder."""
        listed = read_json(self._private("files.json"))
        inside = (name for name in listed if not (Path(name).is_absolute() or ".." in name))
        return {name: listed[name] for name in inside}

    def owns(self, *names: str) -> bool:
        """Whether all these files are there just as we wrote them."""
        ledger, paths = self.ledger(), {name: self.folder / name for name in names}
        return all(path.is_file() and digest(path) == ledger.get(n) for n, path in paths.items())

    def names(self) -> set[str]:
        """The files of the present set, whether or not they have changed since."""
        if (listed := set(self.ledger())) or self.kind != "run" or not self._is_format_1():
            return listed
        found = (path for pattern in FORMAT_1_RUN for path in self.folder.glob(pattern))
        return {path.relative_to(self.folder).as_posix() for path in found}

    def _is_format_1(self) -> bool:
        """Such a run has no ledger, and so is only ever moved."""
        scored = {"test_set", "speaker_independent"} <= read_json(self.folder / MARKER).keys()
        return scored or {"cell", "choices"} <= read_json(self.folder / "run.json").keys()

    @contextmanager
    def locked(self) -> Iterator[None]:
        path = self._private("lock")
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(path)
        try:
            lock.acquire(timeout=1)
        except Timeout:
            log.info("Waiting for another command that is writing to %s", self.folder)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def drafted(self, keep_earlier: bool, name: str = "", resumed: str = "") -> Iterator[Path]:
        """Yield an empty folder, whose files replace the present set once the block has finished.

        Hold the lock around this. An error discards the draft, and an interruption leaves it.

        Args:
            keep_earlier: Whether the present set is worth moving to earlier/.
            resumed: A subfolder to keep from an interrupted draft of this `name`.
        """
        draft = self._private(f"unfinished{name}")
        for stale in draft.parent.glob(f"{self.kind}-unfinished*"):
            if stale != draft or not resumed:
                shutil.rmtree(stale)
        draft.mkdir(parents=True, exist_ok=True)
        for path in _files(draft):
            if not path.is_relative_to(draft / resumed):
                path.unlink()
        try:
            yield draft
        except Exception:
            shutil.rmtree(draft, ignore_errors=True)
            raise
        self._publish(draft, keep_earlier)
        shutil.rmtree(draft, ignore_errors=True)

    def _publish(self, draft: Path, keep_earlier: bool) -> None:
        files = (path for path in _files(draft) if not path.name.startswith(SCRATCH_PREFIX))
        new = {path.relative_to(draft).as_posix(): digest(path) for path in files}
        names = self.names() | new.keys()
        if self.kind == "run":
            # The page goes where its run goes.
            page = Results(self.folder, "page")
            names |= page.names() if keep_earlier else set()
            page.vacate(() if keep_earlier else page.names())
        self.vacate(names, keep_earlier)
        if self.kind == "run":
            page._private("files.json").unlink(missing_ok=True)
        write_json(self._private("files.json"), new)
        for name in sorted(new, key=MARKER.__eq__):
            _move(draft / name, self.folder / name)

    def vacate(self, names: Iterable[str], keep: bool = False) -> None:
        """Free these names, by deleting what is ours, unless we `keep` it, and moving the rest."""
        wanted = set(names)
        blocking = {name for name in _parents(wanted) if (self.folder / name).is_file()}
        shelf, moved = None, []
        for name in sorted(wanted | blocking, key=MARKER.__ne__):
            path = self.folder / name
            if not keep and self.owns(name):
                path.unlink()
            elif os.path.lexists(path):
                shelf = shelf or self._new_shelf()
                _move(path, shelf / name)
                moved.append(name)
        ours = self.ledger().keys() | Results(self.folder, "page").ledger().keys()
        for emptied in sorted(_parents(ours & wanted), reverse=True):
            with suppress(OSError):
                (self.folder / emptied).rmdir()
        if MARKER in moved:
            log.info("The earlier results are now in %s", shelf)
        elif moved:
            log.info("Moved %s out of the way, to %s", listing(moved, 3), shelf)

    def _new_shelf(self) -> Path:
        names = (self.folder / f"earlier{'_' * n}" for n in count())
        earlier = next(path for path in names if path.is_dir() or not os.path.lexists(path))
        for number in count(1):
            with suppress(FileExistsError):
                (shelf := earlier / str(number)).mkdir(parents=True)
                break
        return shelf


def _parents(names: Iterable[str]) -> set[str]:
    return {str(parent) for name in names for parent in Path(name).parents[:-1]}


def _files(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.rglob("*")) if path.is_file()]


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)
