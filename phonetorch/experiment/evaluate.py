"""Scoring a saved model."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from phonetorch import artifact
from phonetorch.classifiers import Classifier, SegmentView
from phonetorch.classifiers.provenance import own_data, reading_of
from phonetorch.core.errors import InputError, listing
from phonetorch.core.files import write_json, write_text
from phonetorch.core.folders import Results
from phonetorch.data import read_corpus
from phonetorch.data.audio.fingerprints import SHORTEST_CUT_SECONDS
from phonetorch.data.audio.sounds import listened
from phonetorch.data.download import cache_folder
from phonetorch.data.labels import label_mapper
from phonetorch.data.limits import check_classes
from phonetorch.data.records import Corpus
from phonetorch.data.rows import with_stand_ins
from phonetorch.evaluation.familiarity import heard_voices
from phonetorch.evaluation.predictions import predict
from phonetorch.experiment import aligning, recognizing
from phonetorch.experiment import data as data_settings
from phonetorch.experiment.results import write_results
from phonetorch.features.store import FeatureStore
from phonetorch.recognizers import Recognizer

log = logging.getLogger("phonetorch")


def evaluate(
    model: Classifier | Recognizer,
    changes: Mapping[str, Any],
    folder: Path,
    texts: Mapping[str, str] | None = None,
) -> dict[str, Any]:
    """Score the model on its own test set or, given `changes` to its data settings, another.

    Args:
        texts: Further files for the folder, by name.
    """
    _refuse_run(folder)
    data, same = _data(model, changes)
    options = data_settings.applying(data)
    whole = isinstance(model, Recognizer)
    reading = data_settings.reading(data | {"purpose": "evaluate"})
    corpus = read_corpus(data.get("root"), **reading, transcripts=whole)
    data_settings.announce(corpus, whole)
    check_classes(len(set(corpus.labels)))
    if not (said := [u for u in corpus.utterances if u.segments or u.transcript]):
        raise InputError(
            f"{corpus.root}: no recording has phones or a transcript to score against."
        )
    corpus = replace(corpus, utterances=listened(said))

    rows, method = _test_rows(corpus, data, planned=same or bool(changes.get("split_by")))
    corpus = with_stand_ins(corpus)
    voices, certain = heard_voices(model, corpus, rows, options.same_speakers)
    heard = np.array([corpus.voices[row] in voices for row in rows])
    if heard.any() and not heard.all():
        left_out = sorted({corpus.voices[row] for row in rows[heard]})
        note = f"{heard.sum():,} segments of {listing(left_out)}, heard in training, are left out"
        log.info("  %s.", note)
        rows, corpus = rows[~heard], replace(corpus, notes=(*corpus.notes, note))
    corpus, rows = _narrowed(corpus, rows)
    if short := sum(u.duration < SHORTEST_CUT_SECONDS for u in corpus.utterances):
        note = f"Files too short to tell if they were cut from training ones ({short:,})"
        log.info("  %s.", note)
        corpus = replace(corpus, notes=(*corpus.notes, note))
    if isinstance(model, Recognizer):
        write = _recognized(model, corpus, rows, data)
    else:
        speech = SegmentView.of(model.prepare(corpus.utterances, options.narrow_band))
        predictions, _ = predict(model, corpus, speech, rows, label_mapper(options.score_map))
        write = partial(write_results, predictions=predictions)

    # A model whose own speakers were unknown cannot tell whom it has heard.
    known = corpus.speakers_known and (
        model.provenance.get("speakers_known", True) or options.same_speakers is False
    )
    unsure = known and not certain and not heard.all()
    if unsure:
        log.info(
            "  A model file alone does not say whom it heard. Give its run folder or, if none of "
            "these people was trained on, data.same_speakers=false."
        )
    results, independent = Results(folder), known and certain and not heard.all()
    with results.locked(), results.drafted(keep_earlier=True) as draft:
        _refuse_run(folder)
        metrics = write(draft, method=method, independent=independent, device=model.device)
        metrics |= {"heard_in_training": bool(heard.all()), "speakers_known": known}
        metrics |= {"unnamed_model": unsure, "task": model.task}
        write_json(draft / "metrics.json", metrics)
        for name, text in (texts or {}).items():
            write_text(draft / name, text)
    return metrics


def _recognized(
    model: Recognizer, corpus: Corpus, rows: np.ndarray, data: Mapping[str, Any]
) -> Callable[..., dict[str, Any]]:
    """Score the recordings that hold these rows, and return what writes the results."""
    utterances = [
        u if u.segments[0].label else replace(u, segments=()) for u in corpus.utterances_of(rows)
    ]
    corpus = replace(corpus, utterances=tuple(utterances))
    for u in utterances:
        model.check_band(u, data_settings.applying(data).narrow_band)
    worded = model.words or not all(u.segments for u in utterances)
    sources = aligning.lexicon_sources(data, corpus, model.usual_lexicon if worded else ())
    scripts = aligning.read_scripts(corpus, sources, data, cache_folder())[0]
    scores = recognizing.Scores(recognizing.counting(data))
    scores.add(model, FeatureStore(utterances), scripts, range(len(utterances)))
    return partial(scores.write, corpus=corpus)


def _refuse_run(folder: Path) -> None:
    if (folder / artifact.FILE_NAME).exists():
        raise InputError(f"{folder} holds a training run. Give hydra.run.dir another folder.")


def _data(
    model: Classifier | Recognizer, changes: Mapping[str, Any]
) -> tuple[dict[str, Any], bool]:
    """The settings to read with, and whether they read the corpus that was trained on."""
    stored = own_data(model.provenance)
    if stored is None and not changes.keys() & {"root", "name"}:
        raise InputError("This model does not say what it was trained on. Give data.root=PATH.")
    given = data_settings.settled({"root": None, **changes}, cache_folder())
    given = {name: value for name, value in given.items() if name in changes or value}
    reading = reading_of(model.provenance)
    if stored and given.get("root", stored["root"]) == stored["root"]:
        return reading | stored | given, True
    return reading | given, False


def _test_rows(corpus: Corpus, data: Mapping[str, Any], planned: bool) -> tuple[np.ndarray, str]:
    """They count a stand-in for each recording without segments."""
    if planned and (data.get("split_by") or data.get("folds")):
        plan = data_settings.splitting(data).plan(corpus)
        rows = np.unique(np.concatenate([fold.test for fold in plan.folds]))
        if not all(u.segments for u in corpus.utterances):
            ranges = with_stand_ins(corpus).ranges
            rows = np.unique([x for f in plan.folds for i in f.utterances.test for x in ranges[i]])
        return rows, plan.description if len(plan.folds) == 1 else "all folds' segments"
    corpus = with_stand_ins(corpus)
    test = np.flatnonzero([u.split == "test" for u, _ in corpus.rows])
    return (
        (test, "the corpus's own split") if len(test) else (np.arange(len(corpus.rows)), "no split")
    )


def _narrowed(corpus: Corpus, rows: np.ndarray) -> tuple[Corpus, np.ndarray]:
    """The corpus less the speakers who are not scored, and the same rows in it."""
    scored = {corpus.voices[row] for row in rows}
    utterances = tuple(u for u in corpus.utterances if u.voice in scored)
    numbers = np.cumsum([voice in scored for voice in corpus.voices]) - 1
    return replace(corpus, utterances=utterances), numbers[rows]
