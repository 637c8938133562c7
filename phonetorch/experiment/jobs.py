"""What Hydra calls: a training job, alone or in a sweep, and an evaluation."""

import hashlib
import json
import logging
import shlex
import traceback
import uuid
from pathlib import Path
from typing import Any, ClassVar

from hydra.core.hydra_config import HydraConfig
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from phonetorch import console, registry
from phonetorch.errors import InputError, refuse
from phonetorch.experiment.launch import CONF, launch, plain
from phonetorch.files import set_aside, write_json, write_text

# Settings that change how a result is reached, and not the result.
INCIDENTAL = ("cache", "device", "trainer", "hydra")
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
    """Tells `train_command` where the sweep lies. Hydra would hide an error raised in here."""

    current: ClassVar[Path | None] = None

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        SweepFolder.current = folder = Path(config.hydra.sweep.dir).absolute()
        if not any(folder.glob("*/run.json")):
            set_aside(folder, ("results.csv", "results.tex", "report.html"))
        # A cell that failed is either run again now, or no longer wanted.
        for failure in folder.glob("*/failure.txt"):
            (failure.parent / "run.json").unlink(missing_ok=True)
            failure.unlink()


def train_command(arguments: list[str]) -> None:
    sweep, command = uuid.uuid4().hex, shlex.join(["phonetorch", "train", *arguments])
    table = registry.TABLE

    def task(config: DictConfig) -> None:
        # A launcher may run this in another process, which lacks the user's own stages.
        registry.TABLE.update(table)
        if HydraConfig.get().mode == RunMode.MULTIRUN:
            _cell(config, sweep, command)
        else:
            _single(config)

    SweepFolder.current = None
    launch("train", task, arguments)
    if SweepFolder.current:
        from phonetorch.evaluation.report import report

        refuse(report(SweepFolder.current))


def _folder() -> Path:
    return Path(HydraConfig.get().runtime.output_dir)


def _single(config: DictConfig) -> None:
    from phonetorch.experiment.train import train

    folder = _folder()
    try:
        metrics = train(plain(config), folder)
    except KeyboardInterrupt:
        log.info("Run the same command again to resume.")
        raise
    _conclude(
        metrics, f"phonetorch predict {shlex.quote(str(_nearby(folder)))} RECORDINGS --out FOLDER"
    )


def _nearby(folder: Path) -> Path:
    return folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder


def _conclude(metrics: dict[str, Any], following: str | None = None) -> None:
    from phonetorch.evaluation.summary import summarize

    lines = [*summarize(metrics), ("Files", str(_nearby(_folder())))]
    lines += [("Next", following)] if following else []
    print("", *(f"{heading:<15}{text}" for heading, text in lines), sep="\n")


def _cell(config: DictConfig, sweep: str, command: str) -> None:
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
    }
    write_json(
        folder / "run.json",
        record | {"choices": choices, "overrides": overrides, "settings": settings},
    )
    if (
        settings["device"] == "auto"
        and "joblib" in hydra.launcher._target_
        and torch.cuda.is_available()
    ):
        settings["device"] = f"cuda:{int(hydra.job.num) % torch.cuda.device_count()}"
    try:
        metrics = train(settings, folder, sweep)
        log.info("%5.1f%%  %s", 100 * metrics["accuracy"], folder.name)
    except Exception as error:
        expected = isinstance(error, InputError | OSError)
        write_text(
            folder / "failure.txt", console.message(error) if expected else traceback.format_exc()
        )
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
        _conclude(evaluate(settings["run"], changes, _folder(), settings["device"]))

    launch("evaluate", task, arguments)
