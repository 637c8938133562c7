"""`task=recognize`: finding phones, and words, from audio alone."""

import time
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from phonetorch import artifact
from phonetorch.core import registry
from phonetorch.core.errors import InputError
from phonetorch.core.stage import Stage
from phonetorch.data.splits import Fold
from phonetorch.decoding.lattices import Weights
from phonetorch.experiment import aligning, recognizing, unlabelled
from phonetorch.experiment.cache import digest
from phonetorch.experiment.config import Config, flatten
from phonetorch.experiment.dataset import Dataset
from phonetorch.experiment.launch import default_choice
from phonetorch.ops.device import choose_device
from phonetorch.recognizers import Recognizer
from phonetorch.recognizers.vocabulary import vocabulary_of
from phonetorch.reporting.tensorboard import write_summary
from phonetorch.training.fitter import Fitter, warm_up
from phonetorch.training.recognizers import Material, fit_recognizer, remember

SETTINGS = ("order", "copies", "words", "rescorer")


class Recognize:
    transcripts = True
    files: tuple[str, ...] = recognizing.FILES

    def __init__(self, config: Config) -> None:
        self.config, self.device = config, choose_device(config.device)
        if stray := config.recognizer.keys() - set(SETTINGS):
            raise InputError(
                f"recognizer.{stray.pop()} is not a setting. It has {', '.join(SETTINGS)}."
            )
        aligning.check_settings(config.aligner)
        if config.model.get("name") not in registry.TABLE["frame model"]:
            raise InputError(
                "task=recognize scores frames, with model=tdnn, model=mlp or model=hmm. A segment "
                "classifier can judge its candidates, as in recognizer.rescorer=svm."
            )
        idle = ["classifier", *(() if config.recognizer.get("rescorer") else config.unused_pooling)]
        for group in (x for x in idle if getattr(config, x) != default_choice(x)):
            raise InputError(f"task=recognize scores frames, and has no {group} to choose.")
        self.words: dict[str, Any] = {}
        self.design = design = self._build(aligning.HIGHEST_RATE)
        if design.copies and not design.model.augments:
            raise InputError("recognizer.copies is for networks. Choose model=tdnn or model=mlp.")
        self.stages: list[Stage] = [design.features, design.transform, design.model]

    def _build(self, rate: int) -> Recognizer:
        config, settings = self.config, dict(self.config.recognizer)
        features = {"sample_rate": rate} | config.features
        if rescorer := settings.get("rescorer"):
            settings["rescorer"] = {
                "name": "flat",
                "features": features
                if features["name"] == "pretrained"
                else {"name": "mfcc", "sample_rate": features["sample_rate"]},
                "pooling": config.pooling,
                "transform": {"name": "none"},
                "model": rescorer if isinstance(rescorer, dict) else {"name": rescorer},
            }
        stages = {"features": features, "transform": config.transform, "model": config.model}
        settings |= {"name": "hybrid", "sample_rate": features["sample_rate"], "words": self.words}
        recognizer: Recognizer = registry.build("recognizer", settings | stages | config.aligner)
        return recognizer

    def inputs(self, dataset: Dataset) -> dict[str, str]:
        self.sources = aligning.lexicon_sources(dataset.data, dataset.labelled)
        self.scripts, lexicon = aligning.read_scripts(
            dataset.labelled, self.sources, dataset.data, dataset.cache.folder
        )
        inputs = aligning.lexicon_digests(self.sources)
        if words := self.config.recognizer.get("words"):
            self.words = vocabulary_of(words, lexicon, dataset.data["encoding"])
            inputs[f"words {words} {self.sources}"] = digest(self.words)
        return inputs

    def admit(self, dataset: Dataset) -> None:
        if self.design.rescorer:
            self.design.rescorer.admit(
                list(compress(dataset.labelled.labels, dataset.most_trained_on))
            )

    def settle(self, dataset: Dataset) -> dict[str, Any]:
        self.design = self._build(aligning.rate_for(self.config.sample_rate, dataset.corpus))
        return self.design.describe()

    def title(self) -> str:
        route = " > ".join(stage.describe()["name"] for stage in self.stages)
        return f"a recogniser of {route} at {self.design.sample_rate} Hz on {self.device}"

    def run(
        self, dataset: Dataset, fitter: Fitter, folder: Path
    ) -> tuple[artifact.Saved, dict[str, Any]]:
        corpus, store, plan = dataset.corpus, dataset.segments.store, dataset.plan
        fresh = self._fresh()
        store.keep_only(front_ends := [fresh.cues.bands, fresh.features])
        for front_end in front_ends:
            store.extracted(front_end)
        warm_up(self.design)
        material = Material(store, self.scripts, recognizing.counting(dataset.data))
        began, scores, accuracies = time.perf_counter(), recognizing.Scores(material.counting), []

        def fit(fold: Fold, own: Fitter) -> tuple[Recognizer, list[int]]:
            recognizer = self._fresh()
            own = unlabelled.taught(recognizer, dataset, fold, own, self.scripts)
            heard, accuracy = fit_recognizer(recognizer, material, fold, own)
            accuracies.append(accuracy)
            return recognizer, heard

        folded = len(plan.folds) > 1
        for number, fold in enumerate(plan.folds, 1):
            recognizer, heard = fit(fold, fitter.within(f"fold {number}") if folded else fitter)
            scores.add(recognizer, store, self.scripts, fold.utterances.test.tolist())
        validated = [accuracy for accuracy in accuracies if accuracy is not None]
        if folded:
            recognizer, heard = fit(plan.final, fitter.within("final"))
        seconds = time.perf_counter() - began

        lexicon = aligning.lasting(self.sources, dataset.data)
        remember(recognizer, corpus, heard, dataset.data | {"lexicon": lexicon})
        independent = plan.speaker_independent
        metrics = scores.write(folder, corpus, plan.description, independent, self.device)
        metrics |= {"validation_accuracy": float(np.mean(validated)) if validated else None}
        metrics |= {"seconds": seconds, "sample_rate": recognizer.sample_rate}
        metrics |= {"folds": len(plan.folds)}
        metrics["weights"] = Weights(*recognizer.weights.tolist())._asdict()
        if metrics["accuracy"] is not None:
            stages = {k: v for k, v in recognizer.describe().items() if k in registry.STAGES}
            settings = flatten(stages) | self.config.recognizer | {"data": corpus.root.name}
            picture = (folder / "confusion.png").read_bytes()
            write_summary(folder, settings | {"seed": fitter.seed}, metrics, "confusion", picture)
        return recognizer, metrics

    def _fresh(self) -> Recognizer:
        return self._build(self.design.sample_rate).to(self.device)
