"""Learning from recordings that have no labels: a recogniser labels them for a second one."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import cast

import numpy as np

from phonetorch.core.tensor_files import State
from phonetorch.data.audio.copies import Heard
from phonetorch.data.lexicons import PHONES, Lexicon
from phonetorch.data.records import Corpus, Utterance
from phonetorch.data.rows import with_stand_ins
from phonetorch.data.scripts import Script, scripts_of
from phonetorch.data.splits import Splitting
from phonetorch.features import FrontEnd
from phonetorch.features.store import FeatureStore
from phonetorch.models.frames import FrameTDNN
from phonetorch.models.neural.convolutional import Convolutional
from phonetorch.recognizers import Recognizer
from phonetorch.recognizers.tokens import Counting
from phonetorch.training.fitter import Fitter
from phonetorch.training.recognizers import Material, fit_recognizer

TEACHER_EPOCHS, REFRESHER_EPOCHS, STUDENT_EPOCHS = 60, 20, 18

Labelled = Sequence[tuple[Utterance, Script]]


def apart_from(unlabelled: Sequence[Utterance], held_out: Sequence[Utterance]) -> list[Utterance]:
    """Less the held-out speakers: those with their names, or with a copy of their recordings."""
    corpus = with_stand_ins(Corpus(held_out[0].audio, tuple(held_out))) if held_out else None
    heard = Heard.of(corpus, np.arange(len(corpus.rows))) if corpus else Heard()
    names = {u.speaker.casefold() for u in held_out} - {""}
    barred = {
        u.voice
        for u, copied in zip(unlabelled, heard.find(unlabelled), strict=True)
        if copied is not None or u.speaker.casefold() in names
    }
    return [u for u in unlabelled if u.voice not in barred]


def self_trained(
    features: FrontEnd,
    model: Convolutional,
    labelled: Labelled,
    unlabelled: Sequence[Utterance],
    fitter: Fitter,
) -> State:
    """Weights for this model to start from. Teacher and student both start from the fitter's."""
    features = copy(features)
    features.normalize = "recording" if features.normalize != "none" else "none"
    features.columns = ()

    def fitted(material: Labelled, own: Fitter, epochs: int) -> Recognizer:
        recognizer = Recognizer(
            sample_rate=features.sample_rate,
            features=features,
            model=FrameTDNN(epochs=epochs, dropout=model.dropout, **model.trunk_sizes),
        ).to(model.device)
        utterances, scripts = zip(*((replace(u, split=None), x) for u, x in material), strict=True)
        fold = Splitting(validation=0).everyone(Corpus(utterances[0].audio, utterances))
        fit_recognizer(
            recognizer, Material(FeatureStore(utterances), scripts, Counting()), fold, own
        )
        return recognizer

    epochs = REFRESHER_EPOCHS if fitter.initial else TEACHER_EPOCHS
    teacher = fitted(labelled, fitter.within("teacher"), model.epochs or epochs)
    found = teacher.recognize_all(unlabelled, {}, narrow_band=True)
    marked = [
        replace(u, segments=tuple(x.phones))
        for u, x in zip(unlabelled, found, strict=True)
        if x.phones
    ]
    scripts = scripts_of(marked, Lexicon([PHONES], labelled[0][0].audio.parent))
    both = [*labelled, *zip(marked, scripts, strict=True)]
    student = fitted(both, fitter.within("student"), model.epochs or STUDENT_EPOCHS)
    return cast(Convolutional, student.model).lendable()
