"""What Hydra calls: a training job, alone or in a sweep, and an evaluation."""

import hashlib
import json
import logging
import os
import shlex
import time
import traceback
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from phonetorch.core import console, registry
from phonetorch.core.errors import InputError
from phonetorch.core.process import importing_from_here
from phonetorch.core.targets import targets
from phonetorch.evaluation.journal import Journal
from phonetorch.experiment import placement
from phonetorch.experiment.launch import CONF, plain, start_hydra
from phonetorch.experiment.sweep_folder import SweepFolder
from phonetorch.reporting.wording import wording_of
from phonetorch.training.arguments import COSMETIC

# Settings that change how a result is reached, and not the result.
INCIDENTAL = ("cache", "device", "logger", "report", "search", "hydra")
log = logging.getLogger("phonetorch")


def _identity(config: DictConfig, ignored: tuple[str, ...] = ()) -> str:
    settings = {key: config[key] for key in config if key not in (*INCIDENTAL, *ignored)}
    settings = {
        key: value
        for key, value in settings.items()
        if key not in ("aligner", "recognizer", "init") or value
    }
    if isinstance(trainer := settings.get("trainer"), DictConfig):
        settings["trainer"] = {k: v for k, v in trainer.items() if k not in COSMETIC}
    text = json.dumps(
        settings, sort_keys=True, default=lambda x: OmegaConf.to_container(x, resolve=True)
    )
    return hashlib.sha1(text.encode()).hexdigest()[:8]


def _folder_name(*, _root_: DictConfig) -> str:
    """A run's folder is named from its settings, since job numbers shift as a sweep grows."""
    names = [str(OmegaConf.select(_root_, f"{g}.name")) for g in ("features", "transform", "model")]
    if (task := str(_root_.get("task"))) != "classify":
        names = [task, *names[: 1 if task == "align" else None]]
    return "-".join([*(name for name in names if name.isidentifier()), _identity(_root_)])


OmegaConf.register_new_resolver("phonetorch_run", _folder_name, replace=True)


@dataclass(frozen=True)
class Launch:
    """One `train` command. A launcher may send it to another process with each job.

    Attributes:
        name: Those of later launches sort later.
        table: The registry's, since another process lacks the user's own stages.
        gpus: Those that the command may use, as `CUDA_VISIBLE_DEVICES` lists them.
        tune: What a process calls before a job.
        trial: In a search, the number of the present trial.
    """

    name: str
    command: str
    table: dict[str, Any]
    gpus: str | None
    tune: Callable[[], None] | None
    trial: int | None = None

    @classmethod
    def of(cls, arguments: list[str], tune: Callable[[], None] | None) -> Self:
        name = f"{time.time_ns()}-{uuid.uuid4().hex}"
        command = shlex.join(["phonetorch", "train", *arguments])
        return cls(name, command, registry.TABLE, os.environ.get(placement.VISIBLE), tune)

    def run(self, arguments: list[str]) -> Path | None:
        """Returns the sweep's folder, if it was a sweep."""
        SweepFolder.current = None
        try:
            start_hydra("train", self._job, arguments)
        finally:
            SweepFolder.settle(self.name)
        return SweepFolder.current

    def _job(self, config: DictConfig) -> None:
        if self.tune:
            self.tune()
        registry.TABLE.update(self.table)
        if config.get("search") and self.trial is None:
            raise InputError("A search is asked for on the command line: add search=optuna.")
        if HydraConfig.get().mode == RunMode.MULTIRUN:
            placement.reveal_gpus(HydraConfig.get().launcher._target_, self.gpus)
            with console.speaking(), importing_from_here():
                _cell(config, self)
        else:
            _single(config, self)


def _hydra_files(config: DictConfig) -> dict[str, str]:
    """What Hydra would write before the job starts, and so before it can be refused."""
    hydra: Any = HydraConfig.get()
    if hydra.output_subdir:
        return {}
    parts = {"config": config, "hydra": {"hydra": hydra}, "overrides": hydra.overrides.task}
    return {f".hydra/{name}.yaml": OmegaConf.to_yaml(part) for name, part in parts.items()}


def _folder() -> Path:
    return Path(HydraConfig.get().runtime.output_dir)


def _single(config: DictConfig, launch: Launch) -> None:
    from phonetorch.experiment.train import train

    folder, settings = _folder(), plain(config)
    try:
        metrics = train(settings, folder, _hydra_files(config), launch.name)
    except KeyboardInterrupt:
        log.info("Run the same command again to resume.")
        raise
    nets = targets([settings["model"], settings["classifier"]])
    flags = [word for net in nets for word in ("--net", net)]
    following = ["predict", str(_nearby(folder)), "RECORDINGS", "--out", "FOLDER", *flags]
    if metrics["task"] == "align":
        following = ["align", "RECORDINGS", "--out", "FOLDER", "--run", str(_nearby(folder))]
    if metrics["task"] == "recognize":
        following[0] = "recognize"
    _conclude(metrics, settings["report"], f"phonetorch {shlex.join(following)}")


def _nearby(folder: Path) -> Path:
    return folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder


def _conclude(metrics: dict[str, Any], report: bool, following: str | None = None) -> None:
    from phonetorch.reporting.run_report import report_run
    from phonetorch.reporting.summary import summarize

    lines = [*summarize(metrics), ("Files", str(_nearby(_folder())))]
    lines += [("Report", str(_nearby(report_run(_folder()))))] if report else []
    lines += [("Next", following)] if following else []
    print("", *(f"{heading:<15}{text}" for heading, text in lines), sep="\n")


def _cell(config: DictConfig, launch: Launch) -> None:
    """One job of a sweep. Its failure is written down, and stops no other."""
    from phonetorch.experiment.train import train

    hydra, folder, settings = HydraConfig.get(), _folder(), plain(config)
    record, journal = _record(config, launch), Journal(folder.parent)
    journal.note_attempt(folder.name, launch.name, record)
    texts = _hydra_files(config) | {"run.json": json.dumps(record, indent=1, ensure_ascii=False)}
    try:
        with placement.device_for(hydra.launcher._target_, folder.parent) as device:
            settings |= {"device": device} if settings["device"] == "auto" else {}
            metrics = train(settings, folder, texts, launch.name, journal)
        if metrics["accuracy"] is None:
            raise InputError("No test recording has boundaries, so there is nothing to compare.")
        if launch.trial is None:
            log.info(
                "%5.1f%%  %s", 100 * wording_of(metrics).shown(metrics["accuracy"]), folder.name
            )
    except Exception as error:
        failure = console.message(error) or traceback.format_exc()
        journal.note_attempt(folder.name, launch.name, record, failure.strip())
        log.info("failed  %s", folder.name)


def _record(config: DictConfig, launch: Launch) -> dict[str, Any]:
    """What a report needs to know of how a cell was asked for."""
    hydra, settings = HydraConfig.get(), plain(config)
    chosen = hydra.runtime.choices
    preset = None if chosen["cell"] else chosen["experiment"]
    choices = {"title": settings.get("title") or preset}
    choices |= {group: chosen[group] for group in ("data", "classifier", *registry.STAGES)}
    choices["model"] = str(choices["model"]).removeprefix("kocsor_")
    if settings["task"] == "align":
        choices |= dict.fromkeys(("classifier", "pooling", "transform")) | {"model": "aligner"}

    given = (override.lstrip("+").partition("=") for override in hydra.overrides.task)
    skipped = ("cell", "experiment", "launcher", "seed", *INCIDENTAL)
    overrides = {
        key: value.replace("'", "")
        for key, _, value in given
        if key not in choices
        and key.split(".")[0] not in skipped
        and key.removeprefix("trainer.") not in COSMETIC
    }
    return {
        "cell": _identity(config, ("seed",)),
        "number": int(hydra.job.num) if launch.trial is None else launch.trial,
        "command": launch.command,
        "choices": choices,
        "overrides": overrides,
        "settings": settings,
    }


def evaluation_job(config: DictConfig) -> None:
    from phonetorch import artifact
    from phonetorch.experiment.evaluate import evaluate

    settings = plain(config)
    for name in settings.keys() - {"run", "net", "device", "data", "report"}:
        raise InputError(
            f"evaluate takes run, net, device and data settings. {name} is none of them."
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
    model = artifact.load(run, device, settings["net"])
    model = model if model.task == "recognize" else artifact.as_classifier(model, run)
    _conclude(evaluate(model, changes, _folder(), _hydra_files(config)), settings["report"])
