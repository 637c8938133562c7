"""`task=align`: finding the boundaries of a transcript's words and phones."""

import time
from pathlib import Path
from typing import Any

import numpy as np

from phonetorch import artifact
from phonetorch.core import files, registry
from phonetorch.core.errors import InputError
from phonetorch.core.stage import Stage
from phonetorch.evaluation import boundary_errors
from phonetorch.evaluation.boundary_errors import Scored
from phonetorch.experiment import aligning
from phonetorch.experiment.config import Config, flatten
from phonetorch.experiment.dataset import Dataset
from phonetorch.experiment.launch import default_choice
from phonetorch.experiment.results import circumstances
from phonetorch.ops.device import choose_device
from phonetorch.recognizers import Aligner
from phonetorch.reporting.alignments import UNKNOWN_WORDS, unknown_words
from phonetorch.reporting.figures import saved
from phonetorch.reporting.plots import boundary_errors as error_plot
from phonetorch.reporting.tensorboard import write_summary
from phonetorch.training.aligners import fit_aligner, remember
from phonetorch.training.fitter import Fitter, warm_up


class Align:
    transcripts = True
    files: tuple[str, ...] = ("boundaries.csv",)

    def __init__(self, config: Config) -> None:
        self.config, self.device = config, choose_device(config.device)
        for group in *config.unused_pooling, "transform", "model", "classifier":
            if getattr(config, group) != default_choice(group):
                raise InputError(
                    f"task=align has a model of its own, and no {group} to choose. It takes "
                    "features, aligner.rounds and aligner.boundaries."
                )
        if config.recognizer:
            raise InputError("recognizer settings are for task=recognize.")
        if config.data.get("unlabelled"):
            raise InputError("An aligner needs transcripts. Leave data.unlabelled out.")
        if (config.trainer or {}).get("devices", 1) != 1:
            raise InputError("task=align trains on one device. Leave trainer.devices out.")
        # The aligner's own cepstra stand for the default front end.
        self.features = None if config.features == default_choice("features") else config.features
        self.design = aligning.design(config.aligner, self.features, aligning.HIGHEST_RATE)
        self.stages: list[Stage] = [self.design, *filter(None, [self.design.features])]

    def inputs(self, dataset: Dataset) -> dict[str, str]:
        self.sources = aligning.lexicon_sources(dataset.data, dataset.labelled)
        self.scripts, self.lexicon = aligning.read_scripts(
            dataset.labelled, self.sources, dataset.data, dataset.cache.folder
        )
        return aligning.lexicon_digests(self.sources)

    def admit(self, dataset: Dataset) -> None:
        pass

    def settle(self, dataset: Dataset) -> dict[str, Any]:
        rate = aligning.rate_for(self.config.sample_rate, dataset.corpus)
        self.design = aligning.design(self.config.aligner, self.features, rate)
        return self.design.describe()

    def title(self) -> str:
        further = f" with {self.features['name']}" if self.features else ""
        return f"an aligner{further} at {self.design.sample_rate} Hz on {self.device}"

    def run(
        self, dataset: Dataset, fitter: Fitter, folder: Path
    ) -> tuple[artifact.Saved, dict[str, Any]]:
        corpus, store = dataset.corpus, dataset.segments.store
        cues = self._fresh().cues
        store.keep_only(front_ends := [cues.bands, *filter(None, [cues.further])])
        for front_end in front_ends:
            store.extracted(front_end)
        warm_up(self.design)
        began = time.perf_counter()
        if any(u.segments for u in corpus.utterances):
            aligner, heard, scored, validation = self._cross_validate(dataset, fitter)
            method, independent = dataset.plan.description, dataset.plan.speaker_independent
        else:
            heard = np.flatnonzero([u.split != "test" for u in corpus.utterances])
            aligner, scored, validation = self._fit(dataset, heard, fitter), [], None
            method, independent = "no boundaries to score against", False
        seconds = time.perf_counter() - began

        lexicon = aligning.lasting(self.sources, dataset.data)
        remember(aligner, corpus, heard.tolist(), dataset.data | {"lexicon": lexicon})
        _write_boundaries(folder / self.files[0], scored)
        if self.lexicon.unknown:
            files.write_text(folder / UNKNOWN_WORDS, unknown_words(self.lexicon, self.scripts))
        test_set = ([(str(u.audio), boundary.label) for u, boundary in scored],)
        metrics = boundary_errors.measure(scored)
        metrics |= circumstances(corpus, test_set, method, independent, self.device)
        metrics |= {"validation_accuracy": validation, "seconds": seconds}
        metrics |= {"sample_rate": aligner.sample_rate}
        if scored:
            metrics["folds"] = len(dataset.plan.folds)
            picture = saved(
                error_plot(boundary_errors.errors_of(scored), boundary_errors.TOLERANCE), "png"
            )
            with files.atomic(folder / "errors.png") as scratch:
                scratch.write_bytes(picture)
            settings = flatten({"features": self.config.features}) | self.config.aligner
            write_summary(folder, settings | {"data": corpus.root.name}, metrics, "errors", picture)
        return aligner, metrics

    def _fresh(self) -> Aligner:
        aligner: Aligner = registry.build("aligner", self.design.describe())
        return aligner.to(self.device)

    def _fit(self, dataset: Dataset, numbers: np.ndarray, fitter: Fitter) -> Aligner:
        aligner = self._fresh()
        fit_aligner(aligner, dataset.segments.store, numbers.tolist(), self.scripts, fitter)
        return aligner

    def _score(self, aligner: Aligner, dataset: Dataset, numbers: np.ndarray) -> Scored:
        """It adapts to these speakers by their audio and transcripts, and sees no boundary."""
        utterances = [dataset.corpus.utterances[i] for i in numbers]
        if not any(u.segments for u in utterances):
            return []
        scripts = [self.scripts[i] for i in numbers]
        found = aligner(aligner.listen(dataset.segments.store, numbers.tolist(), scripts))
        return boundary_errors.score(utterances, found)

    def _cross_validate(
        self, dataset: Dataset, fitter: Fitter
    ) -> tuple[Aligner, np.ndarray, Scored, float | None]:
        """The aligner to save, what it heard, all folds' boundaries, and the validation figure."""
        plan, scored, validated = dataset.plan, [], []
        folded = len(plan.folds) > 1
        for number, fold in enumerate(plan.folds, 1):
            own = fitter.within(f"fold {number}") if folded else fitter
            train, validation, heard = fold.recordings()
            if len(train) and any(dataset.corpus.utterances[i].segments for i in validation):
                aligner = self._fit(dataset, train, own.within("tune"))
                validated += self._score(aligner, dataset, validation)
            aligner = self._fit(dataset, heard, own.within("all"))
            scored += self._score(aligner, dataset, fold.utterances.test)
        if folded:
            heard = plan.final.recordings()[2]
            aligner = self._fit(dataset, heard, fitter.within("final"))
        return aligner, heard, scored, boundary_errors.accuracy(validated)


def _write_boundaries(path: Path, scored: Scored) -> None:
    errors = ("" if np.isnan(x) else x for x in boundary_errors.errors_of(scored).tolist())
    rows = (
        [str(u.audio), u.speaker, boundary.time, boundary.label, error]
        for (u, boundary), error in zip(scored, errors, strict=True)
    )
    files.write_csv(path, ["audio", "speaker", "time", "label", "error_ms"], rows)
