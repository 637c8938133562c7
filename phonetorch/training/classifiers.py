"""Fitting a classifier: tuning it on validation speakers, and noting what it has heard."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import torch

from phonetorch.classifiers import Classifier, SegmentView
from phonetorch.classifiers.fitting import Labelled
from phonetorch.classifiers.provenance import shareable
from phonetorch.data.audio.copies import Heard
from phonetorch.data.limits import check_classes
from phonetorch.data.records import Corpus, Utterance
from phonetorch.data.splits import Fold
from phonetorch.training.fitter import Fitter


def fit_fold(
    classifier: Classifier, corpus: Corpus, segments: SegmentView, fold: Fold, fitter: Fitter
) -> float | None:
    """Tune on the validation rows and then, if they are reusable, take them in too.

    Returns:
        The accuracy on the validation rows, before they were trained on.
    """
    classes = sorted({corpus.labels[row] for row in fold.train.tolist()})
    numbers = {label: number for number, label in enumerate(classes)}
    y = torch.tensor([numbers.get(label, -1) for label in corpus.labels], device=classifier.device)

    def labelled(rows: np.ndarray) -> Labelled:
        return Labelled(segments[rows], y[torch.from_numpy(rows).to(y.device)])

    train = labelled(fold.train)
    validation = labelled(fold.validation) if len(fold.validation) else None
    refit = fold.reusable and validation is not None
    classifier.start(classes, train, validation, fitter)
    log_p = classifier.learn(train, validation, fitter.within("tune") if refit else fitter)
    if refit:
        everyone = labelled(np.union1d(fold.train, fold.validation))
        classifier.learn(everyone, None, replace(fitter.within("all"), refitting=True))
    if log_p is None or validation is None:
        return None
    return float((log_p.argmax(1) == validation.y).double().mean())


def admit(classifier: Classifier, corpus: Corpus, rows: np.ndarray) -> None:
    """Refuse to train on this mask of rows, if they are past a limit. It needs no audio."""
    check_classes(len(set(corpus.labels)))
    classifier.admit(list(compress(corpus.labels, rows)))


def usual_band(utterances: Sequence[Utterance], sample_rate: int) -> float:
    """How high, in Hz, a model that is trained on these at this rate has heard speech reach."""
    return min(sample_rate / 2, float(np.median([u.band for u in utterances])))


def remember(classifier: Classifier, corpus: Corpus, fold: Fold, data: dict[str, Any]) -> None:
    """Note what the classifier has heard, and how `data` read it."""
    rows = np.concatenate([fold.train, fold.validation])
    heard = corpus.utterances_of(rows)
    speakers = sorted({u.speaker for u in heard} - {""})
    # A table can choose the channel too.
    channels = {"mix" if u.channel == 0 else u.channel for u in heard if u.channels > 1}
    if len(channels) == 1 and data.get("channel") != "tiers":
        data = data | {"channel": channels.pop()}
    classifier.heard = Heard.of(corpus, rows)
    classifier.provenance = shareable(data, corpus.speakers) | {
        "band": usual_band(heard, classifier.sample_rate),
        "narrow_band": classifier.learns_narrow_band,
        "corpus": str(corpus.root),
        "speakers": speakers,
        "speakers_known": corpus.speakers_known,
    }
