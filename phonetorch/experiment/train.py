"""A training run: settings in, run folder out."""

import json
import logging
import shutil
import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch

from phonetorch import artifact, registry
from phonetorch.classifiers import Classifier, Speech
from phonetorch.data import read_corpus
from phonetorch.data.labels import folding
from phonetorch.data.records import HIGHEST_DEFAULT_RATE, Corpus
from phonetorch.data.splits import Plan
from phonetorch.evaluation.board import write_board
from phonetorch.evaluation.predictions import join, predict
from phonetorch.experiment import data as data_settings
from phonetorch.experiment.cache import Cache, code_digest, digest
from phonetorch.experiment.config import Config, flatten
from phonetorch.experiment.results import RESULTS, write_results
from phonetorch.files import set_aside, write_json
from phonetorch.frames import Frames
from phonetorch.pooling import Mean
from phonetorch.stage import choose_device
from phonetorch.training.classifiers import fit_fold, remember
from phonetorch.training.job import Job
from phonetorch.training.stages import warm_up
from phonetorch.training.typical import Ease

EMBEDDED_POINTS = 600
RUN_FILES = (*RESULTS, artifact.FILE_NAME, "view.json")
log = logging.getLogger("phonetorch")


@dataclass(frozen=True)
class Material:
    """All that depends on the data alone. `digest` covers audio, labels and speakers."""

    data: dict[str, Any]
    corpus: Corpus
    plan: Plan
    speech: Speech
    cache: Cache
    digest: str


def _material(settings: str, cache_folder: Path, gigabytes: float, sweep: str | None) -> Material:
    data = data_settings.settled(json.loads(settings), cache_folder)
    splitting = data_settings.splitting(data)
    corpus = read_corpus(data["root"], **data_settings.reading(data))
    data_settings.announce(corpus)
    utterances = corpus.utterances
    sound = digest([(corpus.digests[u.audio], u.channel) for u in utterances])
    labels = [(u.speaker, u.split, u.metadata, u.segments, u.others) for u in utterances]
    cache = Cache(cache_folder, gigabytes)
    speech = Speech(utterances, cache.bound_to(sound))
    return Material(
        data,
        corpus,
        splitting.plan(corpus, Ease(corpus)),
        speech,
        cache,
        digest(sound, labels, data),
    )


# The cells of one sweep share their corpus and features in memory.
_shared_material = lru_cache(maxsize=1)(_material)


def train(settings: Mapping[str, Any], folder: Path, sweep: str | None = None) -> dict[str, Any]:
    """Train, score and save. Returns the metrics.

    Args:
        sweep: Names one launch of a sweep. In a sweep, a run that is up to date is not repeated.
    """
    config = Config.of(settings)
    device = choose_device(config.device)
    # Mistyped settings are refused before any file is read.
    registry.build("classifier", config.description(HIGHEST_DEFAULT_RATE))
    key = (
        json.dumps(config.data),
        data_settings.cache_folder(config.cache.dir),
        config.cache.gigabytes,
        sweep,
    )
    material = _shared_material(*key) if sweep else _material(*key)
    corpus, plan, speech, cache = material.corpus, material.plan, material.speech, material.cache
    rate = config.sample_rate or corpus.default_rate

    def fresh() -> Classifier:
        classifier: Classifier = registry.build("classifier", config.description(rate))
        return classifier.to(device)

    classifier = fresh()
    fingerprint = digest(code_digest(), material.digest, classifier.describe(), config.seed)
    if sweep and (done := _finished(folder, fingerprint)):
        return done
    job = Job(config.seed, config.trainer.devices, folder, cache.checkpoints(fingerprint))
    _clear(folder, resuming=bool(job.checkpoints and any(job.checkpoints.iterdir())))
    if not sweep:
        log.info("Training %s at %d Hz on %s", _route(classifier), rate, device)
    speech.forget_all_but([p.features for p in (classifier, *classifier.pipelines())])
    # Extraction comes first, since it finds bad audio.
    for part in classifier.pipelines() or (classifier,):
        speech.frames(part.features)
        warm_up(part.model)

    began, parts, validation = time.perf_counter() - cache.seconds, [], []
    for number, fold in enumerate(plan.folds, 1):
        alone = fold is plan.final
        judged = classifier if alone else fresh()
        place = job if alone else job.within(f"fold {number}")
        validation.append(fit_fold(judged, corpus, speech, fold, place))
        parts.append(
            predict(judged, corpus, speech, fold.test, folding(material.data["score_map"]))
        )
    if not alone:
        fit_fold(classifier, corpus, speech, plan.final, job.within("final"))
    seconds = time.perf_counter() - cache.seconds - began

    remember(classifier, corpus, plan.final)
    classifier.provenance |= {"data": material.data, "seed": config.seed}
    if not _finished(folder, fingerprint):
        set_aside(folder, RUN_FILES)
    artifact.save(classifier, folder / artifact.FILE_NAME)
    predictions = join(parts)
    metrics = write_results(folder, predictions, plan.description, plan.speaker_independent, device)
    known = [accuracy for accuracy in validation if accuracy is not None]
    metrics |= {
        "validation_accuracy": float(np.mean(known)) if known else None,
        "seconds": seconds,
        "sample_rate": rate,
        "fingerprint": fingerprint,
        "data_digest": material.digest,
    }
    _write_views(folder, classifier, material, predictions.rows, config, metrics)
    write_json(folder / "metrics.json", metrics)
    if job.checkpoints:
        shutil.rmtree(job.checkpoints, ignore_errors=True)
    return metrics


def _finished(folder: Path, fingerprint: str) -> dict[str, Any] | None:
    if not all((folder / name).exists() for name in RUN_FILES):
        return None
    try:
        metrics: dict[str, Any] = json.loads((folder / "metrics.json").read_bytes())
    except ValueError:
        return None
    return metrics if metrics.get("fingerprint") == fingerprint else None


def _clear(folder: Path, resuming: bool) -> None:
    """TensorBoard would show an earlier run's events as part of this one."""
    shutil.rmtree(folder / "00000" / "transformed", ignore_errors=True)
    (folder / "projector_config.pbtxt").unlink(missing_ok=True)
    for path in [] if resuming else folder.glob("events.out.tfevents.*"):
        path.unlink()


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
    material: Material,
    rows: np.ndarray,
    config: Config,
    metrics: dict[str, Any],
) -> None:
    """Some transformed vectors, for TensorBoard and for the sweep's report."""
    pipeline = classifier.pipelines()[0]
    rows = np.sort(np.random.default_rng(0).permutation(rows)[:EMBEDDED_POINTS])
    vectors = pipeline.transformed(material.speech[rows])
    points = (Mean()(vectors) if isinstance(vectors, Frames) else vectors).double().cpu().numpy()
    labels = [material.corpus.labels[row] for row in rows]
    plane = np.pad(points, [(0, 0), (0, 1)])[:, :2].round(3).tolist()
    name = _route(pipeline).rpartition(" > ")[0]
    write_json(folder / "view.json", {"name": name, "points": plane, "labels": labels})
    confusion = (folder / "confusion.png").read_bytes()
    settings = flatten(classifier.describe() | {"classes": None, "tree": None})
    settings |= {"data": material.corpus.root.name, "seed": config.seed}
    write_board(folder, settings, metrics, confusion, points.round(3), labels)
