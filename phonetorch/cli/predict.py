"""`phonetorch predict`: TextGrids with a tier of predictions, and a table of probabilities."""

from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch

from phonetorch import artifact
from phonetorch.classifiers import Classifier, SegmentView
from phonetorch.classifiers.provenance import own_data, reading_of
from phonetorch.core.errors import InputError, counted, listing
from phonetorch.core.files import absolute, csv_text, write_new
from phonetorch.data import read_corpus
from phonetorch.data.download import cache_folder
from phonetorch.data.formats.annotated import annotated_files
from phonetorch.data.labels import is_placeholder, label_mapper
from phonetorch.data.options import PLACEHOLDERS, Options
from phonetorch.data.records import Corpus, Utterance
from phonetorch.data.spelling import spelled
from phonetorch.evaluation.predictions import COLUMNS
from phonetorch.experiment import data as data_settings
from phonetorch.experiment.overrides import parse, typed_settings

# Segments further apart than this many seconds are not each other's neighbours.
PAUSE = 0.02


def run(options: Namespace) -> None:
    classifier = artifact.load_classifier(options.run, options.device, options.net)
    data = data_settings.settled(_settings(options, classifier), cache_folder())
    purpose = "evaluate" if "speaker" in classifier.normalizations else "predict"
    # The table shows labels as they are written. The map only tells which are the model's.
    reading = data | {"map": None, "purpose": purpose}
    corpus = read_corpus(options.path, **data_settings.reading(reading))
    data_settings.announce(corpus)

    chosen = _choice(options, classifier, label_mapper(data["map"]), set(corpus.labels))
    skipped = Counter(label for label in corpus.labels if not chosen(label))
    if skipped.total() == len(corpus.rows):
        raise InputError(
            f"{corpus.root}: no interval is to be labelled. The model knows "
            f"{listing(classifier.classes, 12)}, and the files have {listing(sorted(skipped))}. "
            "Choose intervals with --only LABEL or --all, or mark them with ?."
        )
    narrowed = [
        replace(
            u,
            segments=tuple(s for s in u.segments if chosen(s.label)),
            context=u.context + tuple(s for s in u.segments if not chosen(s.label)),
        )
        for u in corpus.utterances
    ]
    # Recordings with nothing to label matter only for their speaker's mean.
    heard = [u for u in narrowed if u.segments or "speaker" in classifier.normalizations]
    heard = list(classifier.prepare(heard, data_settings.applying(data).narrow_band))
    with torch.no_grad():
        probabilities = classifier(SegmentView.of(heard)).exp().cpu()
    trained_on = list(_trained_on(classifier, heard))
    labels = [classifier.classes[index] for index in probabilities.argmax(1).tolist()]

    out = absolute(options.out)
    settings = Options(**data_settings.reading(reading))
    files = annotated_files(narrowed, labels, _label_root(corpus, data), settings, options.eaf)
    header = [*COLUMNS, "word", "previous", "next", *(f"p_{label}" for label in classifier.classes)]
    rows = _table(narrowed, labels, probabilities.double().round(decimals=5).numpy().tolist())
    marked = ([*row, flag] for row, flag in zip(rows, trained_on, strict=True))
    write_new(out, files | {Path("predictions.csv"): csv_text([*header, "trained_on"], marked)})
    print(f"Labelled {counted(len(labels), 'interval')}.")
    if any(trained_on):
        print(
            f"The model was trained on {sum(trained_on):,} of them, so those labels are no test of "
            "it. The column trained_on marks them."
        )
    if skipped:
        counts = listing(f"{label} ({count:,})" for label, count in skipped.most_common())
        print(f"Skipped {skipped.total():,} with other labels (--all includes them): {counts}.")
    elan = sum(name.suffix == ".eaf" for name in files)
    written = counted(len(files) - elan, "TextGrid") + f" and {counted(elan, 'ELAN file')}" * (
        elan > 0
    )
    print(f"Wrote predictions.csv and {written} to {out}")


def _settings(options: Namespace, classifier: Classifier) -> dict[str, Any]:
    """The data settings: the user's, and else those that the model was trained with."""
    usual = reading_of(classifier.provenance)
    settings = {name: usual.get(name) for name in ("map", "usual_channel", "usual_tier")}
    own = own_data(classifier.provenance) or {}
    given = typed_settings(
        options.settings + [f"data.channel={options.channel}"] * bool(options.channel)
    )
    naming = "speaker_level", "speaker_pattern"
    if own.get("root") == str(absolute(options.path)):
        same = (
            "tier",
            "encoding",
            "label_folder",
            "label_rate",
            *(() if given.keys() & naming else naming),
        )
        settings |= {name: own[name] for name in same if name in own}
    flags = {
        "tier": options.tier and parse("data.tier", options.tier),
        "blank": "?" * options.blank,
    }
    return settings | {"unknown": ()} | given | {name: x for name, x in flags.items() if x}


def _trained_on(classifier: Classifier, utterances: list[Utterance]) -> Iterator[bool]:
    """Whether each segment was among the training rows, in this file or in a copy."""
    # Format 1 knows the files alone, and so takes every segment of a class for a training row.
    exact = classifier.heard.spans is not None
    mapped, classes = (
        label_mapper(reading_of(classifier.provenance).get("map")),
        set(classifier.classes),
    )
    for u, found in zip(utterances, classifier.heard.find(utterances), strict=True):
        for i, segment in enumerate(u.segments):
            yield (
                found is not None and bool(found[i]) and (exact or mapped(segment.label) in classes)
            )


def _label_root(corpus: Corpus, data: dict) -> Path:
    if data["annotations"] and Path(data["annotations"]).is_dir():
        return Path(data["annotations"])
    return corpus.folder


def _choice(
    options: Namespace, classifier: Classifier, mapped: Callable[[str], str], present: set[str]
) -> Callable[[str], bool]:
    """Whether an interval with this label is to be labelled."""
    if options.only:
        only = {spelled(x) for text in options.only for x in parse("data.keep", text) or [text]}
        if idle := sorted(only - present - set(map(mapped, present))):
            print(f"No interval is labelled {listing(idle)}.")
        return lambda label: bool({label, mapped(label)} & only)
    known = set(classifier.classes)
    return lambda label: (
        options.all or mapped(label) in known or is_placeholder(label, PLACEHOLDERS)
    )


def _table(
    utterances: list[Utterance], labels: list[str], probabilities: list[list[float]]
) -> Iterator[list[object]]:
    results = zip(labels, probabilities, strict=True)
    for u in utterances:
        everything = sorted((*u.segments, *u.context), key=lambda segment: segment[:3])
        before, after = {}, {}
        for first, second in pairwise(everything):
            if second.start - first.end <= PAUSE:
                after[first[:3]], before[second[:3]] = second.label, first.label
        for s in u.segments:
            label, own = next(results)
            context = s.metadata.get("word", ""), before.get(s[:3], ""), after.get(s[:3], "")
            yield [
                str(u.audio),
                s.start,
                s.end,
                u.speaker,
                s.label,
                label,
                max(own),
                *context,
                *own,
            ]
