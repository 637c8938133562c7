"""What Hydra calls: a training job, alone or in a sweep, and an evaluation."""

import hashlib
import json
import logging
import shlex
import time
import traceback
import uuid
from pathlib import Path
from typing import Any, ClassVar

from hydra.core.hydra_config import HydraConfig
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from phonetorch.core import console, registry
from phonetorch.core.errors import InputError, refuse
from phonetorch.core.folders import Results
from phonetorch.evaluation.journal import Journal
from phonetorch.experiment.launch import CONF, launch, plain

# Settings that change how a result is reached, and not the result.
INCIDENTAL = ("cache", "device", "trainer", "hydra")
MULTIRUN = "multirun.yaml"
log = logging.getLogger("phonetorch")


def _identity(config: DictConfig, ignored: tuple[str, ...] = ()) -> str:
    settings = {key: config[key] for key in config if key not in (*INCIDENTAL, *ignored)}
    text = json.dumps(
        settings, sort_keys=True, default=lambda x: OmegaConf.to_container(x, resolve=True)
    )
    return hashlib.sha1(text.encode()).hexdigest()[:8]


def _folder_name(*, _root_: DictConfig) -> str:
    """A run's folder is named from its settings, since job numbers shift as a sweep grows."""
    names = [str(OmegaConf.select(_root_, f"{g}.name")) for g in ("features", "transform", "model")]
    return "-".join([*(name for name in names if name.isidentifier()), _identity(_root_)])


OmegaConf.register_new_resolver("run_name", _folder_name, replace=True)


class SweepFolder(Callback):
    """Tells `train_command` where the sweep lies, and keeps Hydra from overwriting a file there.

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


def train_command(arguments: list[str]) -> None:
    name = f"{time.time_ns()}-{uuid.uuid4().hex}"
    command, table = shlex.join(["phonetorch", "train", *arguments]), registry.TABLE

    def task(config: DictConfig) -> None:
        # A launcher may run this in another process, which lacks the user's own stages.
        registry.TABLE.update(table)
        if HydraConfig.get().mode == RunMode.MULTIRUN:
            _cell(config, name, command)
        else:
            _single(config)

    SweepFolder.current = None
    try:
        launch("train", task, arguments)
    finally:
        SweepFolder.settle(name)
    if SweepFolder.current:
        from phonetorch.reporting.report import report

        refuse(report(SweepFolder.current, name))


def _hydra_files(config: DictConfig) -> dict[str, str]:
    """What Hydra would write before the job starts, and so before it can be refused."""
    hydra: Any = HydraConfig.get()
    if hydra.output_subdir:
        return {}
    parts = {"config": config, "hydra": {"hydra": hydra}, "overrides": hydra.overrides.task}
    return {f".hydra/{name}.yaml": OmegaConf.to_yaml(part) for name, part in parts.items()}


def _folder() -> Path:
    return Path(HydraConfig.get().runtime.output_dir)


def _single(config: DictConfig) -> None:
    from phonetorch.experiment.train import train

    folder = _folder()
    try:
        metrics = train(plain(config), folder, _hydra_files(config))
    except KeyboardInterrupt:
        log.info("Run the same command again to resume.")
        raise
    _conclude(
        metrics, f"phonetorch predict {shlex.quote(str(_nearby(folder)))} RECORDINGS --out FOLDER"
    )


def _nearby(folder: Path) -> Path:
    return folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder


def _conclude(metrics: dict[str, Any], following: str | None = None) -> None:
    from phonetorch.reporting.summary import summarize

    lines = [*summarize(metrics), ("Files", str(_nearby(_folder())))]
    lines += [("Next", following)] if following else []
    print("", *(f"{heading:<15}{text}" for heading, text in lines), sep="\n")


def _cell(config: DictConfig, launch: str, command: str) -> None:
    """One job of a sweep. Its failure is written down, and stops no other."""
    import torch

    from phonetorch.experiment.train import train

    console.start()
    hydra, folder, settings = HydraConfig.get(), _folder(), plain(config)
    groups = ("data", "classifier", *registry.STAGES)
    choices = {"title": settings.get("title")} | {g: hydra.runtime.choices[g] for g in groups}
    given = (override.lstrip("+").partition("=") for override in hydra.overrides.task)
    skipped = ("cell", "experiment", "launcher", "seed", *INCIDENTAL)
    overrides = {
        key: value.replace("'", "")
        for key, _, value in given
        if key not in choices and key.split(".")[0] not in skipped
    }
    if (
        not choices["title"]
        and "experiment" in hydra.runtime.choices
        and not hydra.runtime.choices["cell"]
    ):
        choices["title"] = hydra.runtime.choices["experiment"]
    choices["model"] = str(choices["model"]).removeprefix("kocsor_")
    record = {
        "cell": _identity(config, ("seed",)),
        "number": int(hydra.job.num),
        "command": command,
        "choices": choices,
        "overrides": overrides,
        "settings": dict(settings),
    }
    journal = Journal(folder.parent)
    journal.note_attempt(folder.name, launch, record)
    texts = _hydra_files(config) | {"run.json": json.dumps(record, indent=1, ensure_ascii=False)}
    if (
        settings["device"] == "auto"
        and "joblib" in hydra.launcher._target_
        and torch.cuda.is_available()
    ):
        settings["device"] = f"cuda:{int(hydra.job.num) % torch.cuda.device_count()}"
    try:
        metrics = train(settings, folder, texts, (journal, launch))
        log.info("%5.1f%%  %s", 100 * metrics["accuracy"], folder.name)
    except Exception as error:
        failure = console.message(error) or traceback.format_exc()
        journal.note_attempt(folder.name, launch, record, failure.strip())
        log.info("failed  %s", folder.name)


def evaluate_command(arguments: list[str]) -> None:
    def task(config: DictConfig) -> None:
        from phonetorch.experiment.evaluate import evaluate

        settings = plain(config)
        for name in settings.keys() - {"run", "device", "data"}:
            raise InputError(
                f"evaluate takes run, device and data settings. {name} is none of them."
            )
        if not settings["run"]:
            raise InputError("Name the run to evaluate: run=FOLDER.")
        given = {o.lstrip("+").partition("=")[0] for o in HydraConfig.get().overrides.task}
        defaults = plain(OmegaConf.load(CONF / "data" / "default.yaml"))
        changes = {
            name: value
            for name, value in settings["data"].items()
            if f"data.{name}" in given or value != defaults.get(name)
        }
        if given & {"data"} and not changes:
            changes = {"root": None}
        run, device = str(settings["run"]), str(settings["device"])
        _conclude(evaluate(run, changes, _folder(), device, _hydra_files(config)))

    launch("evaluate", task, arguments)
