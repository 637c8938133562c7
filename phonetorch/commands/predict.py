"""`phonetorch predict`: TextGrids with a tier of predictions, and a table of probabilities."""

import re
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from phonetorch import artifact
from phonetorch.classifiers import Classifier
from phonetorch.data import read_corpus
from phonetorch.data.annotated import annotated_textgrids
from phonetorch.data.corpus import absolute
from phonetorch.data.labels import folding
from phonetorch.data.records import Corpus, Utterance
from phonetorch.data.text import canonical
from phonetorch.errors import InputError, counted, listing
from phonetorch.evaluation.predictions import COLUMNS
from phonetorch.experiment import data as data_settings
from phonetorch.experiment.overrides import parse, typed_settings
from phonetorch.files import csv_text, write_new

PLACEHOLDER = re.compile(r"\?+|\*|<unk>")
# Segments further apart than this many seconds are not each other's neighbours.
PAUSE = 0.02


def run(options: Namespace) -> None:
    classifier = artifact.load(options.run, options.device)
    trained = classifier.provenance.get("data", {})
    flags = {"tier": options.tier, "channel": options.channel, "blank": "?" * options.blank}
    given = typed_settings(options.settings) | {name: x for name, x in flags.items() if x}
    data = data_settings.settled({"map": trained.get("map"), **given}, data_settings.cache_folder())
    purpose = "evaluate" if "speaker" in classifier.normalizations else "predict"
    # The table shows labels as they are written. The map only tells which are the model's.
    reading = data | {"map": None, "purpose": purpose, "usual_tier": trained.get("tier")}
    corpus = read_corpus(options.path, **data_settings.reading(reading))
    data_settings.announce(corpus)

    chosen = _choice(options, classifier, folding(data["map"]), set(corpus.labels))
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
            others=u.others + tuple(s for s in u.segments if not chosen(s.label)),
        )
        for u in corpus.utterances
    ]
    # Recordings with nothing to label matter only for their speaker's mean.
    heard = [u for u in narrowed if u.segments or "speaker" in classifier.normalizations]
    probabilities = classifier.score(heard).exp().cpu()
    labels = [classifier.classes[index] for index in probabilities.argmax(1).tolist()]

    out = absolute(options.out)
    files = annotated_textgrids(narrowed, labels, _label_root(corpus, data))
    header = [*COLUMNS, "word", "previous", "next", *(f"p_{label}" for label in classifier.classes)]
    rows = _table(narrowed, labels, probabilities.double().round(decimals=5).numpy().tolist())
    write_new(out, files | {Path("predictions.csv"): csv_text(header, rows)})
    print(f"Labelled {counted(len(labels), 'interval')}.")
    if skipped:
        counts = listing(f"{label} ({count:,})" for label, count in skipped.most_common())
        print(f"Skipped {skipped.total():,} with other labels (--all includes them): {counts}.")
    print(f"Wrote predictions.csv and {counted(len(files), 'TextGrid')} to {out}")


def _label_root(corpus: Corpus, data: dict) -> Path:
    return Path(
        data["annotations"] or (corpus.root if corpus.root.is_dir() else corpus.root.parent)
    )


def _choice(
    options: Namespace, classifier: Classifier, fold: Callable[[str], str], present: set[str]
) -> Callable[[str], bool]:
    """Whether an interval with this label is to be labelled."""
    if options.only:
        only = {canonical(x) for text in options.only for x in parse("data.keep", text) or [text]}
        if idle := sorted(only - present - set(map(fold, present))):
            print(f"No interval is labelled {listing(idle)}.")
        return lambda label: bool({label, fold(label)} & only)
    known = set(classifier.classes)
    return lambda label: options.all or fold(label) in known or bool(PLACEHOLDER.fullmatch(label))


def _table(
    utterances: list[Utterance], labels: list[str], probabilities: list[list[float]]
) -> Iterator[list[object]]:
    results = zip(labels, probabilities, strict=True)
    for u in utterances:
        everything = sorted((*u.segments, *u.others), key=lambda segment: segment[:3])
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
