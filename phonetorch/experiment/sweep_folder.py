"""Keeping Hydra's own file in a sweep's folder under the ledger."""

from pathlib import Path
from typing import Any, ClassVar

from hydra.experimental.callback import Callback
from omegaconf import DictConfig

from phonetorch.core.folders import Results
from phonetorch.evaluation.journal import Journal

MULTIRUN = "multirun.yaml"


class SweepFolder(Callback):
    """Tells the command where the sweep lies, and keeps Hydra from overwriting a file there.

    Hydra saves multirun.yaml next, before it has checked the command.
    """

    current: ClassVar[Path | None] = None
    earlier: ClassVar[bytes | None] = None

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        SweepFolder.current = folder = Path(config.hydra.sweep.dir).absolute()
        results = Results(folder, "command")
        SweepFolder.earlier = (folder / MULTIRUN).read_bytes() if results.owns(MULTIRUN) else None
        results.vacate([MULTIRUN])

    @classmethod
    def settle(cls, launch: str) -> None:
        """Enter Hydra's file in the ledger or, if no cell was tried, put the one before it back."""
        if cls.current is None or not (path := cls.current / MULTIRUN).is_file():
            return
        tried = any(a["launch"] == launch for a in Journal(cls.current).attempts().values())
        results = Results(cls.current, "command")
        with results.locked(), results.drafted(keep_earlier=False) as draft:
            path.replace(draft / MULTIRUN)
            if cls.earlier and not tried:
                (draft / MULTIRUN).write_bytes(cls.earlier)
