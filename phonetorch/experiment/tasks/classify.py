"""`task=classify`: labelling segments whose boundaries are given."""

import json
import logging
import time
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from phonetorch import artifact
from phonetorch.classifiers import Classifier, Hierarchy
from phonetorch.classifiers.checks import check_band
from phonetorch.core import registry
from phonetorch.core.errors import InputError, listing, printable
from phonetorch.core.files import write_json
from phonetorch.core.stage import Stage
from phonetorch.data import trees
from phonetorch.data.audio.decoded import DecodedAudio
from phonetorch.data.labels import is_placeholder, label_mapper
from phonetorch.data.options import PLACEHOLDERS
from phonetorch.data.records import HIGHEST_DEFAULT_RATE
from phonetorch.evaluation import importance
from phonetorch.evaluation.predictions import Predictions, join, predict
from phonetorch.experiment import data as data_settings
from phonetorch.experiment import unlabelled
from phonetorch.experiment.cache import digest
from phonetorch.experiment.config import Config, flatten
from phonetorch.experiment.dataset import Dataset
from phonetorch.experiment.results import write_results
from phonetorch.features.degrading import NARROW
from phonetorch.ops.device import choose_device
from phonetorch.ops.frames import Frames
from phonetorch.pooling import Mean
from phonetorch.reporting.tensorboard import write_summary
from phonetorch.training.classifiers import admit, fit_fold, remember, usual_band
from phonetorch.training.fitter import Fitter, warm_up

EMBEDDED_POINTS, MOST_CODED, FEW_CLASSES = 600, 5000, 10

log = logging.getLogger("phonetorch")


class Classify:
    transcripts = False
    files: tuple[str, ...] = ("predictions.csv", "suspects.csv", "confusion.png", "view.json")

    def __init__(self, config: Config) -> None:
        self.config, self.device = config, choose_device(config.device)
        self.design: Classifier = registry.build(
            "classifier", config.description(HIGHEST_DEFAULT_RATE)
        )
        self.trees: dict[str, str] = {}
        self.decoded = DecodedAudio()
        if config.aligner or config.data.get("lexicon"):
            raise InputError(
                "data.lexicon and aligner settings are for transcripts: add task=align."
            )
        if config.recognizer:
            raise InputError("recognizer settings are for task=recognize.")
        design, parts = self.design, self.design.planned_pipelines()
        if any(p.features.columns for p in parts) and not any(p.imputation for p in parts):
            raise InputError("features.columns join pooled vectors. Choose model=mlp, svm or gmm.")
        self.stages: list[Stage] = [
            design,
            *(getattr(part, group) for part in parts for group in registry.STAGES),
        ]
        if (
            isinstance(design, Hierarchy)
            and isinstance(design.tree, str)
            and design.tree != "learned"
        ):
            # The file is read once, so that the run uses what was digested.
            name, design.tree = design.tree, trees.load(design.tree)
            self.trees[f"tree {name}"] = digest(json.dumps(design.tree))

    def inputs(self, dataset: Dataset) -> dict[str, str]:
        return self.trees

    def admit(self, dataset: Dataset) -> None:
        admit(self.design, dataset.labelled, dataset.most_trained_on)
        counts = Counter(dataset.labelled.labels)
        if len(counts) > min(FEW_CLASSES, counts.total() / 10):
            return
        for u, s in dataset.labelled.rows:
            if counts[s.label] == 1:
                place = printable(f'"{s.label}", in {u.short_name} at {s.start:g} s')
                log.info("  Only one token is labelled %s. A slip?", place)

    def settle(self, dataset: Dataset) -> dict[str, Any]:
        with self.decoded.in_use():
            rate = self.config.sample_rate or dataset.corpus.default_rate
        self.description = self.design.describe()
        self.description["features"]["sample_rate"] = self.config.features.get("sample_rate", rate)
        self.design = self._fresh()
        return self.description

    def title(self) -> str:
        return f"{_route(self.design)} at {self.design.sample_rate} Hz on {self.device}"

    def run(
        self, dataset: Dataset, fitter: Fitter, folder: Path
    ) -> tuple[artifact.Saved, dict[str, Any]]:
        with self.decoded.in_use():
            self._check_test_speech(dataset)
            self._compute_features(dataset)
        # Training needs the memory, and no more audio.
        self.decoded = DecodedAudio()
        began = time.perf_counter() - dataset.cache.seconds
        classifier, predictions, figures = self._cross_validate(dataset, fitter, folder)
        seconds = time.perf_counter() - dataset.cache.seconds - began

        classifier.provenance |= {"data": dataset.data, "seed": fitter.seed}
        split = dataset.plan
        metrics = write_results(
            folder, predictions, split.description, split.speaker_independent, self.device
        )
        metrics |= figures | {"seconds": seconds}
        metrics |= {"sample_rate": classifier.sample_rate, "folds": len(split.folds)}
        _write_views(folder, classifier, dataset, predictions.rows, fitter.seed, metrics)
        return classifier, metrics

    def _fresh(self) -> Classifier:
        classifier: Classifier = registry.build("classifier", self.description)
        return classifier.to(self.device)

    def _check_test_speech(self, dataset: Dataset) -> None:
        """It is held to the rule by which the saved model will take new recordings."""
        corpus, split = dataset.corpus, dataset.plan
        tested = corpus.utterances_of(np.concatenate([fold.test for fold in split.folds]))
        band = usual_band(corpus.utterances_of(split.final.train), self.design.sample_rate)
        allowed = data_settings.applying(dataset.data).narrow_band or not self.design.listens
        copes = all(part.learns_narrow_band for part in self.design.planned_pipelines())
        check_band(tested, band, copes, allowed)

    def _compute_features(self, dataset: Dataset) -> None:
        """Features are shared between runs, and so do not count as this one's time."""
        parts, store = self.design.planned_pipelines(), dataset.segments.store
        store.keep_only([part.features for part in parts])
        for part in parts:
            if part.features.columns:
                dataset.segments.measurements(part.features)
            if part.features.listens:
                store.frames(part.features)
            if part.learns_narrow_band:
                store.frames(part.features, NARROW)
            warm_up(part.model)

    def _cross_validate(
        self, dataset: Dataset, fitter: Fitter, folder: Path
    ) -> tuple[Classifier, Predictions, dict[str, Any]]:
        """The classifier to save, all folds' predictions, and figures from their models."""
        corpus, split, segments = dataset.corpus, dataset.plan, dataset.segments
        score_map, folded = label_mapper(dataset.data["score_map"]), len(split.folds) > 1
        predictions, accuracies, unheard, saved = [], [], [], []
        lost: dict[str, float] = defaultdict(float)
        keeping, tested = folded and _is_study(dataset), sum(len(f.test) for f in split.folds)
        for number, fold in enumerate(split.folds, 1):
            classifier = self._fresh()
            own = fitter.within(f"fold {number}") if folded else fitter
            own = unlabelled.taught(classifier, dataset, fold, own)
            accuracies.append(fit_fold(classifier, corpus, segments, fold, own))
            predicted, scores = predict(classifier, corpus, segments, fold.test, score_map)
            predictions.append(predicted)
            unheard.append((classifier.classes, fold.test, scores))
            labels = [corpus.labels[row] for row in fold.test]
            for name, count in importance.losses(classifier, segments[fold.test], labels).items():
                lost[name] += count / tested
            if keeping:
                remember(classifier, corpus, fold, dataset.data)
                saved.append(artifact.write_fold(classifier, folder, number))
        if folded:
            classifier = self._fresh()
            own = unlabelled.taught(classifier, dataset, split.final, fitter.within("final"))
            fit_fold(classifier, corpus, segments, split.final, own)
            _calibrate_out_of_fold(classifier, dataset, unheard)
        remember(classifier, corpus, split.final, dataset.data)
        classifier.provenance |= {"folds": saved} if saved else {}
        known = [accuracy for accuracy in accuracies if accuracy is not None]
        figures: dict[str, Any] = {"validation_accuracy": float(np.mean(known)) if known else None}
        return classifier, join(predictions), figures | ({"importance": dict(lost)} if lost else {})


def _is_study(dataset: Dataset) -> bool:
    """Whether tokens may yet be counted, for which `predict` needs the folds' models."""
    left = {s.label for u in dataset.corpus.utterances for s in u.context}
    few = len(dataset.corpus.rows) <= MOST_CODED
    return few or any(is_placeholder(label, PLACEHOLDERS) for label in left)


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
    for pipeline in classifier.planned_pipelines():
        names = [getattr(pipeline, group).describe()["name"] for group in registry.STAGES]
        if columns := pipeline.features.columns:
            names[1] += f" + {listing(columns)}"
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
    seed: int,
    metrics: dict[str, Any],
) -> None:
    """Some transformed vectors, for TensorBoard and for the sweep's report."""
    rows = np.sort(np.random.default_rng(0).permutation(rows)[:EMBEDDED_POINTS])
    vectors = classifier.transformed(dataset.segments[rows])
    points = (Mean()(vectors) if isinstance(vectors, Frames) else vectors).double().cpu().numpy()
    labels = [dataset.corpus.labels[row] for row in rows]
    plane = np.pad(points, [(0, 0), (0, 1)])[:, :2].round(3).tolist()
    name = _route(classifier.pipelines()[0]).rpartition(" > ")[0]
    view: dict[str, Any] = {"name": name, "points": plane, "labels": labels}
    front_ends = (part.features for part in classifier.pipelines())
    if own := next((x for x in front_ends if {"f1", "f2"} <= set(x.names)), None):
        frames = dataset.segments[rows].frames(replace(own, normalize="none").to(own.device))
        middles = frames.at([0.5], [dataset.corpus.rows[row][1] for row in rows])[:, 0]
        view["formants"] = middles[:, [own.names.index(x) for x in ("f1", "f2")]].round().tolist()
    write_json(folder / "view.json", view)
    confusion = (folder / "confusion.png").read_bytes()
    settings = flatten(classifier.describe() | {"classes": None, "tree": None})
    settings |= {"data": dataset.corpus.root.name, "seed": seed}
    write_summary(folder, settings, metrics, "confusion", confusion, (points.round(3), labels))
