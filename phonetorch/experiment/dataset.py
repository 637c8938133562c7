"""All that a run is made from besides its settings, and the digests that tell when it changes."""

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from phonetorch.classifiers import Classifier, Hierarchy, Speech
from phonetorch.core import files, registry
from phonetorch.data import read_corpus, trees
from phonetorch.data.audio.sounds import listened, sounds_of
from phonetorch.data.records import Corpus
from phonetorch.data.splits import Plan
from phonetorch.experiment import data as data_settings
from phonetorch.experiment.cache import Cache, digest
from phonetorch.experiment.code import class_digest, package_digest
from phonetorch.training.speaker_ranking import SpeakerRanking


@dataclass(frozen=True)
class Dataset:
    """What depends on the data alone. Audio is decoded only once `corpus` is asked for.

    Attributes:
        given: The data settings as the user gave them, in JSON, and `data` as they were settled.
        labelled: The corpus as its label files and headers tell it.
    """

    given: str
    data: dict[str, Any]
    labelled: Corpus
    cache: Cache

    @cached_property
    def most_trained_on(self) -> np.ndarray:
        return data_settings.splitting(self.data).most_trained_on(self.labelled)

    @cached_property
    def corpus(self) -> Corpus:
        utterances = listened(self.labelled.utterances, self.cache.arrays)
        return replace(self.labelled, utterances=utterances)

    @cached_property
    def plan(self) -> Plan:
        return data_settings.splitting(self.data).plan(self.corpus, SpeakerRanking(self.corpus))

    @cached_property
    def speech(self) -> Speech:
        utterances = self.corpus.utterances
        audio = digest([sound.name for sound in sounds_of(utterances)])
        return Speech(utterances, self.cache.bound_to(audio))

    @cached_property
    def files_digest(self) -> str:
        """Covers the names and contents of all the corpus's files, whatever is chosen from them."""
        paths = self.labelled.files
        with ThreadPoolExecutor() as pool:
            return digest(list(map(str, paths)), list(pool.map(files.digest, paths)))

    @cached_property
    def digest(self) -> str:
        """Covers the files, and what these settings read from them."""
        utterances = self.labelled.utterances
        labels = [(u.speaker, u.split, u.metadata, u.segments, u.context) for u in utterances]
        return digest(self.files_digest, labels, self.data)


def _read(given: str, cache_folder: Path, gigabytes: float, launch: str | None) -> Dataset:
    data = data_settings.settled(json.loads(given), cache_folder)
    data_settings.splitting(data)
    corpus = read_corpus(data["root"], **data_settings.reading(data))
    data_settings.announce(corpus)
    return Dataset(given, data, corpus, Cache(cache_folder, gigabytes))


_shared = lru_cache(maxsize=1)(_read)


def load_dataset(given: str, cache_folder: Path, gigabytes: float, launch: str | None) -> Dataset:
    """The cells of one launch of a sweep share their corpus and features in memory."""
    return (_shared if launch else _read)(given, cache_folder, gigabytes, launch)


def inputs_of(classifier: Classifier, dataset: Dataset) -> dict[str, str]:
    """The digest of each thing that decides a run's result and that its settings only name.

    A tree's file is read into the classifier here, so that the run uses what was digested.
    """
    inputs = {
        "code": package_digest(),
        f"corpus {dataset.labelled.root} {dataset.data['annotations']}": dataset.files_digest,
        f"data {dataset.given}": dataset.digest,
    }
    stages = list(classifier.pipelines())
    if isinstance(classifier, Hierarchy):
        stages = [classifier.branch("classifier.nodes", own) for own in classifier.nodes.values()]
        if isinstance(classifier.tree, str) and classifier.tree != "learned":
            name, classifier.tree = classifier.tree, trees.load(classifier.tree)
            inputs[f"tree {name}"] = digest(json.dumps(classifier.tree))
    for part in (classifier, *stages):
        inputs.update(_stage_inputs(part))
    return inputs


def _stage_inputs(classifier: Classifier) -> Iterator[tuple[str, str]]:
    for stage in (classifier, *(getattr(classifier, group) for group in registry.STAGES)):
        name = registry.name_of(stage.group, type(stage))
        if isinstance(registry.TABLE[stage.group][name], type):
            yield f"{stage.group} {name}", class_digest(type(stage))
    if source := getattr(classifier.features, "source", None):
        # A hub's revision is a setting, which a sweep may vary. A folder's is its content.
        yield f"encoder {source.name} {source.hub_revision}", source.revision
