"""A training run: settings in, run folder out."""

import json
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from phonetorch import artifact
from phonetorch.core import registry
from phonetorch.core.errors import InputError, alternatives
from phonetorch.core.files import read_json, write_json, write_text
from phonetorch.core.folders import Results
from phonetorch.core.targets import dotted_name, targets
from phonetorch.data.download import cache_folder
from phonetorch.evaluation.journal import Journal
from phonetorch.experiment.cache import digest
from phonetorch.experiment.code import class_digest, package_digest
from phonetorch.experiment.config import Config
from phonetorch.experiment.dataset import read_dataset, shared_dataset
from phonetorch.experiment.sources import Sources
from phonetorch.experiment.tasks import TASKS
from phonetorch.experiment.tasks.base import Task
from phonetorch.experiment.trainer import TrainerConfig
from phonetorch.training.fitter import Fitter

CURVES = "curves"
# With its task's own, a run is finished if these are whole.
RUN_FILES = ("metrics.json", artifact.FILE_NAME, artifact.PRIVATE_NAME)

log = logging.getLogger("phonetorch")


def train(
    settings: Mapping[str, Any],
    folder: Path,
    texts: Mapping[str, str],
    launch: str,
    journal: Journal | None = None,
) -> dict[str, Any]:
    """Train, score and save. Returns the metrics.

    Args:
        texts: Further files for the folder, by name.
        launch: A name that no other launch of a command has.
        journal: That of the sweep, if the run is a cell. One that is up to date is not repeated.
    """
    sources = Sources.of(Config.of(settings))
    config = sources.config
    task, trainer = _checked(config, in_sweep=journal is not None)
    read = shared_dataset if journal else read_dataset
    cache = cache_folder(config.cache.dir), config.cache.gigabytes
    dataset = read(json.dumps(config.data), *cache, launch, task.transcripts)
    inputs = dataset.inputs | task.inputs(dataset) | _code_inputs(task, trainer, launch)
    inputs |= sources.inputs
    if journal:
        journal.note_inputs(inputs)
    task.admit(dataset)
    fingerprint = digest(list(inputs.values()), task.settle(dataset), config.seed, trainer.decisive)

    results = Results(folder)
    with results.locked():
        earlier = (
            read_json(folder / "metrics.json") if results.owns(*RUN_FILES, *task.files) else {}
        )
        repeated = earlier.get("fingerprint") == fingerprint
        if journal and repeated:
            return earlier
        checkpoints = dataset.cache.checkpoints(fingerprint)
        resuming = bool(checkpoints and any(checkpoints.iterdir()))
        with results.drafted(not repeated, f"-{fingerprint[:8]}", CURVES * resuming) as draft:
            if not journal:
                log.info("Training %s", task.title())
            fitter = Fitter(
                seed=config.seed,
                devices=trainer.devices,
                trainers=trainer,
                logs=draft / CURVES,
                checkpoints=checkpoints,
                initial=sources.initial,
            )
            heard = sources.circumstances(dataset)
            model, metrics = task.run(dataset, fitter, draft)
            sources.pass_on(model, dataset)
            artifact.write_run(model, draft)
            metrics |= heard
            metrics |= {"task": config.task, "fingerprint": fingerprint}
            metrics |= {"data_digest": dataset.digest, "inputs": inputs}
            write_json(draft / "metrics.json", metrics)
            for name, text in texts.items():
                write_text(draft / name, text)
    dataset.cache.forget_checkpoints(fingerprint)
    return metrics


def _checked(config: Config, in_sweep: bool) -> tuple[Task, TrainerConfig]:
    """Refuse mistaken settings before any file is read."""
    if config.task not in TASKS:
        raise InputError(f"task={config.task} is unknown. {alternatives(config.task, TASKS)}")
    task = TASKS[config.task](config)
    trainer = TrainerConfig.of(config.trainer, config.callbacks, config.logger)
    trainer.check()
    if reason := trainer.idle_reason([getattr(stage, "loop", None) for stage in task.stages]):
        # A sweep may well compare it with a model to which the setting does apply.
        if not in_sweep:
            raise InputError(reason)
        log.info("  %s", reason)
    return task, trainer


def _code_inputs(task: Task, trainer: TrainerConfig, launch: str) -> dict[str, str]:
    """The digests of our code, of the user's classes, and of pretrained encoders."""
    inputs = {"code": package_digest()}
    for kind in (*trainer.classes, *targets([stage.settings() for stage in task.stages])):
        inputs[f"class {dotted_name(kind)}"] = class_digest(kind, launch)
    for stage in task.stages:
        name = registry.name_of(stage.group, type(stage))
        if isinstance(registry.TABLE[stage.group][name], type):
            inputs[f"{stage.group} {name}"] = class_digest(type(stage), launch)
        if source := getattr(stage, "source", None):
            # A hub's revision is a setting, which a sweep may vary. A folder's is its content.
            inputs[f"encoder {source.name} {source.hub_revision}"] = source.revision
    return inputs
