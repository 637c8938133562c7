"""A training run: settings in, run folder out."""

import json
import logging
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from phonetorch import artifact
from phonetorch.classifiers import Classifier
from phonetorch.core import registry
from phonetorch.core.files import read_json, write_json, write_text
from phonetorch.core.folders import Results
from phonetorch.data.labels import label_mapper
from phonetorch.data.records import HIGHEST_DEFAULT_RATE
from phonetorch.evaluation.journal import Journal
from phonetorch.evaluation.predictions import Predictions, join, predict
from phonetorch.experiment import data as data_settings
from phonetorch.experiment.cache import digest
from phonetorch.experiment.config import Config, flatten
from phonetorch.experiment.dataset import Dataset, inputs_of, load_dataset
from phonetorch.experiment.results import write_results
from phonetorch.ops.device import choose_device
from phonetorch.ops.frames import Frames
from phonetorch.pooling import Mean
from phonetorch.reporting.tensorboard import write_summary
from phonetorch.training.classifiers import admit, fit_fold, remember
from phonetorch.training.job import Job
from phonetorch.training.stages import warm_up

EMBEDDED_POINTS = 600
# A run is finished if these are whole.
RUN_FILES = (
    *("metrics.json", "predictions.csv", "suspects.csv", "confusion.png", "view.json"),
    *(artifact.FILE_NAME, artifact.PRIVATE_NAME),
)
log = logging.getLogger("phonetorch")


def train(
    settings: Mapping[str, Any],
    folder: Path,
    texts: Mapping[str, str] | None = None,
    sweep: tuple[Journal, str] | None = None,
) -> dict[str, Any]:
    """Train, score and save. Returns the metrics.

    Args:
        texts: Further files for the folder, by name.
        sweep: A sweep's journal, and the name of this launch of it. In a sweep, a run that is up
            to date is not repeated.
    """
    config = Config.of(settings)
    device = choose_device(config.device)
    # Mistyped settings are refused before any file is read, and limits before any is decoded.
    classifier = registry.build("classifier", config.description(HIGHEST_DEFAULT_RATE))
    place = data_settings.cache_folder(config.cache.dir), config.cache.gigabytes
    dataset = load_dataset(json.dumps(config.data), *place, sweep and sweep[1])
    inputs = inputs_of(classifier, dataset)
    if sweep:
        sweep[0].note_inputs(inputs)
    admit(classifier, dataset.labelled, dataset.most_trained_on)
    rate = config.sample_rate or dataset.corpus.default_rate
    description = classifier.describe()
    description["features"]["sample_rate"] = config.features.get("sample_rate", rate)

    def fresh() -> Classifier:
        built: Classifier = registry.build("classifier", description)
        return built.to(device)

    fingerprint = digest(list(inputs.values()), description, config.seed, config.trainer.devices)
    results = Results(folder)
    with results.locked():
        earlier = read_json(folder / "metrics.json") if results.owns(*RUN_FILES) else {}
        repeated = earlier.get("fingerprint") == fingerprint
        if sweep and repeated:
            return earlier
        checkpoints = dataset.cache.checkpoints(fingerprint)
        resuming = bool(checkpoints and any(checkpoints.iterdir()))
        with results.drafted(not repeated, f"-{fingerprint[:8]}", resuming) as draft:
            if not sweep:
                log.info("Training %s at %d Hz on %s", _route(fresh()), rate, device)
            job = Job(config.seed, config.trainer.devices, draft, checkpoints)
            classifier, predictions, figures = _cross_validate(fresh, dataset, job)
            classifier.provenance |= {"data": dataset.data, "seed": config.seed}
            artifact.write_run(classifier, draft)
            plan = dataset.plan
            metrics = write_results(
                draft, predictions, plan.description, plan.speaker_independent, device
            )
            metrics |= figures | {"sample_rate": rate, "fingerprint": fingerprint}
            metrics |= {"data_digest": dataset.digest, "inputs": inputs}
            _write_views(draft, classifier, dataset, predictions.rows, config, metrics)
            write_json(draft / "metrics.json", metrics)
            for name, text in (texts or {}).items():
                write_text(draft / name, text)
    dataset.cache.forget_checkpoints(fingerprint)
    return metrics


def _cross_validate(
    fresh: Callable[[], Classifier], dataset: Dataset, job: Job
) -> tuple[Classifier, Predictions, dict[str, Any]]:
    """The classifier to save, all folds' predictions, and the figures that only fitting knows."""
    corpus, plan, speech, cache = dataset.corpus, dataset.plan, dataset.speech, dataset.cache
    classifier, score_map = fresh(), label_mapper(dataset.data["score_map"])
    parts = classifier.pipelines() or [classifier.branch("classifier")]
    speech.forget_all_but([part.features for part in parts])
    for part in parts:
        speech.frames(part.features)
        if part.learns_narrow_band:
            speech.narrowed().frames(part.features)
        warm_up(part.model)

    began, predictions, validation, unheard = time.perf_counter() - cache.seconds, [], [], []
    for number, fold in enumerate(plan.folds, 1):
        alone = fold is plan.final
        judged = classifier if alone else fresh()
        place = job if alone else job.within(f"fold {number}")
        validation.append(fit_fold(judged, corpus, speech, fold, place))
        predicted, scores = predict(judged, corpus, speech, fold.test, score_map)
        predictions.append(predicted)
        unheard.append((judged.classes, fold.test, scores))
    if not alone:
        fit_fold(classifier, corpus, speech, plan.final, job.within("final"))
        _calibrate_out_of_fold(classifier, dataset, unheard)
    remember(classifier, corpus, plan.final, dataset.data)
    known = [accuracy for accuracy in validation if accuracy is not None]
    figures = {
        "validation_accuracy": float(np.mean(known)) if known else None,
        "seconds": time.perf_counter() - cache.seconds - began,
    }
    return classifier, join(predictions), figures


def _calibrate_out_of_fold(
    classifier: Classifier, dataset: Dataset, folds: list[tuple[Any, np.ndarray, Tensor]]
) -> None:
    """Calibrate the saved model on every speaker's scores from the fold that left them out.

    That is five times the evidence of its own validation speakers, and no reported figure uses it.
    """
    final, numbers = dataset.plan.final, {label: i for i, label in enumerate(classifier.classes)}
    alike = [fold[1:] for fold in folds if fold[0] == classifier.classes]
    if not alike or not len(final.validation):
        return
    rows, scores = np.concatenate([rows for rows, _ in alike]), torch.cat([s for _, s in alike])
    own = np.concatenate([final.train, final.validation])
    if (usable := np.isin(rows, own)).sum() > len(final.validation):
        y = torch.tensor([numbers.get(x, -1) for x in dataset.corpus.labels], device=scores.device)
        unheard, others = rows[usable].tolist(), np.setdiff1d(own, rows).tolist()
        classifier.calibrate(scores[usable.tolist()], y[unheard], y[others])


def _route(classifier: Classifier) -> str:
    """The stages in words."""
    routes = []
    for pipeline in classifier.pipelines() or (classifier,):
        names = [getattr(pipeline, group).describe()["name"] for group in registry.STAGES]
        if pipeline.model.takes_frames:
            names[1] = "frames (no pooling)"
        routes.append(" > ".join(names))
    kind = classifier.describe()["name"]
    return routes[0] if kind == "flat" else f"a {kind} of {', '.join(dict.fromkeys(routes))}"


@torch.no_grad()
def _write_views(
    folder: Path,
    classifier: Classifier,
    dataset: Dataset,
    rows: np.ndarray,
    config: Config,
    metrics: dict[str, Any],
) -> None:
    """Some transformed vectors, for TensorBoard and for the sweep's report."""
    pipeline = classifier.pipelines()[0]
    rows = np.sort(np.random.default_rng(0).permutation(rows)[:EMBEDDED_POINTS])
    vectors = pipeline.transformed(dataset.speech[rows])
    points = (Mean()(vectors) if isinstance(vectors, Frames) else vectors).double().cpu().numpy()
    labels = [dataset.corpus.labels[row] for row in rows]
    plane = np.pad(points, [(0, 0), (0, 1)])[:, :2].round(3).tolist()
    name = _route(pipeline).rpartition(" > ")[0]
    write_json(folder / "view.json", {"name": name, "points": plane, "labels": labels})
    confusion = (folder / "confusion.png").read_bytes()
    settings = flatten(classifier.describe() | {"classes": None, "tree": None})
    settings |= {"data": dataset.corpus.root.name, "seed": config.seed}
    write_summary(folder, settings, metrics, confusion, points.round(3), labels)
