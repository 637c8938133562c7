"""Scoring a saved model."""

import logging
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from phonetorch import artifact
from phonetorch.classifiers import Classifier, Speech
from phonetorch.data import read_corpus
from phonetorch.data.labels import folding
from phonetorch.data.records import Corpus
from phonetorch.errors import InputError, listing
from phonetorch.evaluation.predictions import predict
from phonetorch.experiment import data as data_settings
from phonetorch.experiment.results import RESULTS, write_results
from phonetorch.files import set_aside, write_json

# These say what the classes mean, so they hold for any corpus. The rest describe one corpus.
ABOUT_LABELS = ("map", "score_map", "keep", "drop", "unknown")
log = logging.getLogger("phonetorch")


def evaluate(
    run: str, changes: Mapping[str, Any], folder: Path, device: str = "auto"
) -> dict[str, Any]:
    """Score the model on its own test set or, given `changes` to its data settings, another."""
    classifier = artifact.load(run, device)
    if (folder / artifact.FILE_NAME).exists():
        raise InputError(f"{folder} holds a training run, whose results would be overwritten.")
    stored = classifier.provenance.get("data")
    if stored is None and not changes:
        raise InputError("This model does not say what it was trained on. Give data.root=PATH.")
    stored = stored or {}
    given = data_settings.settled({"root": None, **changes}, data_settings.cache_folder())
    given = {name: value for name, value in given.items() if name in changes or value}
    same = bool(stored) and given.get("root", stored["root"]) == stored["root"]
    data = {name: stored[name] for name in stored if same or name in ABOUT_LABELS} | given
    options = {"purpose": "evaluate", "usual_tier": stored.get("tier")}
    corpus = read_corpus(data.get("root"), **data_settings.reading(data | options))
    data_settings.announce(corpus)

    rows, method = _test_rows(corpus, data, planned=same or "split_by" in given)
    heard = _heard(classifier, corpus)[rows]
    if heard.any() and not heard.all():
        left_out = sorted({corpus.voices[row] for row in rows[heard]})
        note = f"{heard.sum():,} segments of {listing(left_out)}, heard in training, are left out"
        log.info("  %s.", note)
        rows, corpus = rows[~heard], replace(corpus, notes=(*corpus.notes, note))
    corpus, rows = _narrowed(corpus, rows)
    classifier.check(corpus.utterances)
    speech, fold = Speech(corpus.utterances), folding(data.get("score_map"))
    predictions = predict(classifier, corpus, speech, rows, fold)
    independent = (
        corpus.speakers_known and bool(classifier.provenance["speakers"]) and not heard.all()
    )
    set_aside(folder, RESULTS)
    metrics = write_results(folder, predictions, method, independent, classifier.device)
    metrics["heard_in_training"] = bool(heard.all())
    metrics["speakers_known"] &= bool(classifier.provenance["speakers"])
    write_json(folder / "metrics.json", metrics)
    return metrics


def _test_rows(corpus: Corpus, data: Mapping[str, Any], planned: bool) -> tuple[np.ndarray, str]:
    if planned and (data.get("split_by") or data.get("folds")):
        plan = data_settings.splitting(data).plan(corpus)
        rows = np.unique(np.concatenate([fold.test for fold in plan.folds]))
        return rows, plan.description if len(plan.folds) == 1 else "all folds' segments"
    test = np.flatnonzero([u.split == "test" for u, _ in corpus.rows])
    return (
        (test, "the corpus's own split") if len(test) else (np.arange(len(corpus.rows)), "no split")
    )


def _heard(classifier: Classifier, corpus: Corpus) -> np.ndarray:
    """For each row, whether its speaker was trained on: by name, or by any recording's content."""
    names = {speaker.casefold() for speaker in classifier.provenance["speakers"]}
    recordings = set(classifier.provenance["recordings"])
    # One recording can hold a training speaker and another person, whose name then tells.
    shared = Counter(u.audio for u in corpus.utterances)
    voices = {
        u.voice
        for u in corpus.utterances
        if u.speaker.casefold() in names
        or (shared[u.audio] == 1 and corpus.digests[u.audio][:16] in recordings)
    }
    return np.array([voice in voices for voice in corpus.voices])


def _narrowed(corpus: Corpus, rows: np.ndarray) -> tuple[Corpus, np.ndarray]:
    """The corpus less the speakers who are not scored, and the same rows in it."""
    voices = np.array(corpus.voices)
    scored = set(voices[rows].tolist())
    utterances = tuple(u for u in corpus.utterances if u.voice in scored)
    return replace(corpus, utterances=utterances), (np.isin(voices, list(scored)).cumsum() - 1)[
        rows
    ]
