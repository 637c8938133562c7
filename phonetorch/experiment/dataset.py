"""A run's corpus, split and features, and the digests that tell when they change."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from phonetorch.classifiers import SegmentView
from phonetorch.core import files
from phonetorch.data import read_corpus
from phonetorch.data.audio.sounds import listened, sounds_of
from phonetorch.data.corpus import bare_recordings
from phonetorch.data.records import Corpus, Utterance
from phonetorch.data.splits import Plan
from phonetorch.experiment import data as data_settings
from phonetorch.experiment.cache import Cache, digest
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
    transcripts: bool

    @cached_property
    def most_trained_on(self) -> np.ndarray:
        return data_settings.splitting(self.data).most_trained_on(self.labelled)

    @cached_property
    def corpus(self) -> Corpus:
        utterances = listened(self.labelled.utterances, self.cache.arrays)
        return replace(self.labelled, utterances=utterances)

    @cached_property
    def unlabelled(self) -> tuple[Utterance, ...]:
        """The recordings of `data.unlabelled`. Any labels beside them are passed over."""
        if not (root := self.data.get("unlabelled")):
            return ()
        naming = {name: self.data.get(name) for name in ("speaker_level", "speaker_pattern")}
        corpus = read_corpus(root, transcripts=True, audio_only=True, purpose="evaluate", **naming)
        return listened(bare_recordings(corpus, by_channel=False), self.cache.arrays)

    @cached_property
    def plan(self) -> Plan:
        ranking = None if self.transcripts else SpeakerRanking(self.corpus)
        return data_settings.splitting(self.data).plan(self.corpus, ranking)

    @cached_property
    def segments(self) -> SegmentView:
        utterances = self.corpus.utterances
        audio = digest([sound.name for sound in sounds_of(utterances)])
        return SegmentView.of(utterances, self.cache.bound_to(audio))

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
        labels = [
            (u.speaker, u.split, u.metadata, u.segments, u.context, u.transcript)
            for u in utterances
        ]
        return digest(self.files_digest, labels, self.data)

    @property
    def inputs(self) -> dict[str, str]:
        """The digest of each thing that the data settings only name."""
        given = json.loads(self.given)
        maps = (name for name in ("map", "score_map") if given.get(name))
        bare = [(u.speaker, u.sound and u.sound.name) for u in self.unlabelled]
        return {
            **({f"unlabelled {self.data['unlabelled']}": digest(bare)} if bare else {}),
            f"corpus {self.labelled.root} {self.data['annotations']}": self.files_digest,
            f"data {self.given}": self.digest,
            **{f"map {given[name]}": digest(self.data[name]) for name in maps},
        }


def read_dataset(
    given: str, cache_folder: Path, gigabytes: float, launch: str, transcripts: bool
) -> Dataset:
    data = data_settings.settled(json.loads(given), cache_folder)
    data_settings.splitting(data)
    corpus = read_corpus(data["root"], **data_settings.reading(data), transcripts=transcripts)
    data_settings.announce(corpus, transcripts)
    return Dataset(given, data, corpus, Cache(cache_folder, gigabytes, launch), transcripts)


# The cells of one launch of a sweep share their corpus and features in memory.
shared_dataset = lru_cache(maxsize=1)(read_dataset)
