"""`phonetorch predict`: TextGrids with a tier of predictions, probabilities, and rates."""

import os
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from phonetorch import artifact
from phonetorch.classifiers import Classifier, SegmentView
from phonetorch.classifiers.provenance import own_data, reading_of
from phonetorch.core.errors import InputError, counted, listing
from phonetorch.core.files import absolute, write_new
from phonetorch.data import read_corpus
from phonetorch.data.download import cache_folder
from phonetorch.data.formats.annotated import annotated_files
from phonetorch.data.formats.tiers import PREDICTED, TO_CODE
from phonetorch.data.labels import is_placeholder, label_mapper
from phonetorch.data.options import PLACEHOLDERS, Options
from phonetorch.data.records import Corpus
from phonetorch.data.spelling import spelled
from phonetorch.data.text import canonical
from phonetorch.evaluation import coding
from phonetorch.evaluation.coding import UNCODED, Tokens
from phonetorch.experiment import data as data_settings
from phonetorch.experiment.overrides import parse, typed_settings
from phonetorch.reporting import tokens as tables


def run(options: Namespace) -> None:
    classifier = artifact.load_classifier(options.run, options.device, options.net)
    classes, decide = classifier.classes, _decision(options.threshold, classifier.classes)
    if options.to_code is not None and options.to_code < 1:
        raise InputError("--to-code takes the number of tokens to list, such as 200.")
    data = data_settings.settled(_settings(options, classifier), cache_folder())
    purpose = "evaluate" if "speaker" in classifier.normalizations else "predict"
    # The table shows labels as they are written. The map only tells which are the model's.
    reading = data_settings.reading(data | {"map": None, "purpose": purpose})
    corpus, mapped = read_corpus(options.path, **reading), label_mapper(data["map"])
    data_settings.announce(corpus)
    corpus, skipped = _narrowed(corpus, _choice(options, classifier, mapped, set(corpus.labels)))
    if not corpus.rows:
        raise InputError(
            f"{corpus.root}: no interval is to be labelled. The model knows "
            f"{listing(classes, 12)}, and the files have {listing(sorted(skipped))}. "
            "Choose intervals with --only LABEL or --all, or mark them with ?."
        )
    described = tables.descriptions(corpus)
    by = [canonical(name).lower() for name in options.by or () if name != "speaker"]
    groups = tables.groupings(described, corpus.columns, by)

    # Intervals that are chosen by their label are those whose label is in doubt.
    numbers = {} if options.only else {label: number for number, label in enumerate(classes)}
    codes = np.array([numbers.get(mapped(label), UNCODED) for label in corpus.labels])
    own, unheard = _scored(classifier, corpus, codes, options, data)
    winners = decide(own.probabilities)
    shown, labels = own.probabilities.round(5), [classes[number] for number in winners]

    context = {name: described.pop(name) for name in tables.CONTEXT}
    columns = tables.places(corpus) | {"predicted": labels}
    columns |= {"confidence": shown[range(len(codes)), winners].tolist()} | context
    columns |= {f"p_{label}": p for label, p in zip(classes, shown.T.tolist(), strict=True)}
    columns |= {"trained_on": own.trained_on.tolist(), "coded": (~own.uncoded).tolist()}
    columns["duration"] = [round(s.end - s.start, 6) for _, s in corpus.rows]
    voices = [u.speaker or os.path.relpath(u.audio, corpus.folder) for u, _ in corpus.rows]
    overall, found = tables.all_rates(unheard, voices, groups)
    texts = tables.rate_tables(overall, found, classes)
    plotted = tables.plots(found, classes) if 0 < own.uncoded.sum() < len(codes) else {}
    texts = {Path("predictions.csv"): tables.table(columns, described)} | texts
    tiers = {PREDICTED: labels}
    if options.to_code:
        rows = coding.worth_coding(unheard, options.to_code).tolist()
        ranks = {row: str(rank) for rank, row in enumerate(rows, 1)}
        tiers[TO_CODE] = [ranks.get(row, "") for row in range(len(codes))]
        # A coder who saw the model's label would agree with it too often.
        tiers[PREDICTED] = ["" if row in ranks else x for row, x in enumerate(labels)]
        listed = {"rank": tiers[TO_CODE]} | tables.places(corpus) | context
        texts[Path("to_code.csv")] = tables.table(listed, described, rows)

    out, root = absolute(options.out), _label_root(corpus, data)
    files = annotated_files(corpus.utterances, tiers, root, Options(**reading), options.eaf)
    write_new(out, files | texts | plotted)
    _conclude(own, skipped, tables.summary(overall, classes))
    kinds = Counter("ELAN file" if name.suffix == ".eaf" else "TextGrid" for name in files)
    kinds += Counter("plot" for name in plotted if name.suffix == ".svg")
    written = [*map(str, texts), *(counted(count, kind) for kind, count in kinds.items())]
    print(f"Wrote {', '.join(written[:-1])} and {written[-1]} to {out}")


def _narrowed(corpus: Corpus, chosen: Callable[[str], bool]) -> tuple[Corpus, Counter[str]]:
    """With the other segments as context, and the count of their labels."""
    utterances = tuple(
        replace(
            u,
            segments=tuple(s for s in u.segments if chosen(s.label)),
            context=u.context + tuple(s for s in u.segments if not chosen(s.label)),
        )
        for u in corpus.utterances
    )
    skipped = Counter(label for label in corpus.labels if not chosen(label))
    return replace(corpus, utterances=utterances), skipped


@torch.no_grad()
def _scored(
    classifier: Classifier, corpus: Corpus, codes: np.ndarray, options: Namespace, data: dict
) -> tuple[Tokens, Tokens]:
    """By the model itself and, where that matters and its run has them, by its folds' models."""
    # Recordings with nothing to label matter only for their speaker's mean.
    heard = [u for u in corpus.utterances if u.segments or "speaker" in classifier.normalizations]
    speech = SegmentView.of(classifier.prepare(heard, data_settings.applying(data).narrow_band))
    utterances, probabilities = speech.store.utterances, classifier(speech).exp().cpu().double()
    trained_on = coding.trained_on(classifier, utterances)
    own = coding.as_tokens(probabilities.numpy(), codes, utterances, trained_on)
    mixed = own.uncoded.any() and (trained_on & ~own.uncoded).any()
    if mixed and (folds := artifact.load_folds(classifier, options.run, options.net)):
        return own, coding.out_of_fold(folds, classifier.classes, speech, codes)
    return own, own


def _decision(threshold: str | None, classes: Sequence[str]) -> Callable[[np.ndarray], np.ndarray]:
    """From probabilities to class numbers."""
    if threshold is None:
        return lambda probabilities: probabilities.argmax(1)
    if len(classes) != 2:
        raise InputError(f"--threshold is for two classes, and this model has {len(classes)}.")
    label, _, text = threshold.rpartition("=")
    try:
        number, least = classes.index(spelled(label)), float(text)
    except ValueError:
        number, least = 0, -1.0
    if not 0 <= least <= 1:
        raise InputError(
            f"--threshold takes one of {listing(classes)}, and the probability from which a token "
            f"gets that label, as in {classes[1]}=0.3."
        )
    return lambda probabilities: np.where(probabilities[:, number] >= least, number, 1 - number)


def _conclude(tokens: Tokens, skipped: Counter[str], rates: list[str]) -> None:
    print(f"Labelled {counted(len(tokens.codes), 'interval')}.")
    if tokens.trained_on.any():
        print(
            f"The model was trained on {tokens.trained_on.sum():,} of them, so those labels are no "
            "test of it. The column trained_on marks them."
        )
    if skipped:
        counts = listing(f"{label} ({count:,})" for label, count in skipped.most_common())
        print(f"Skipped {skipped.total():,} with other labels (--all includes them): {counts}.")
    if rates and tokens.uncoded.any():
        print(f"Rates, with {(~tokens.uncoded).sum():,} tokens coded:", *rates, sep="\n")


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
        if os.path.exists(own.get("annotations") or "") and "label_folder" not in given:
            settings["annotations"] = own["annotations"]
    flags = {
        "tier": options.tier and parse("data.tier", options.tier),
        "blank": "?" * options.blank,
    }
    return settings | {"unknown": ()} | given | {name: x for name, x in flags.items() if x}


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
