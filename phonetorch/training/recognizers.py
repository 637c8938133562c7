"""Fitting a recogniser: boundaries, a frame model, an n-gram, and the weights between them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from phonetorch.classifiers import SegmentView
from phonetorch.classifiers.fitting import Labelled
from phonetorch.classifiers.provenance import shareable
from phonetorch.core.errors import InputError
from phonetorch.core.process import undisturbed
from phonetorch.data.audio.copies import Heard
from phonetorch.data.records import Corpus, Segment, Utterance
from phonetorch.data.rows import with_stand_ins
from phonetorch.data.scripts import Script
from phonetorch.data.splits import Fold
from phonetorch.decoding.graphs import PAUSE
from phonetorch.decoding.lattices import Weights
from phonetorch.features.degrading import NARROW
from phonetorch.features.store import FeatureStore, locate
from phonetorch.models.fitting import Examples
from phonetorch.ops.frames import Frames
from phonetorch.recognizers import Recognizer
from phonetorch.recognizers.marks import as_said, is_marked, marked
from phonetorch.recognizers.rescoring import with_antiphones
from phonetorch.recognizers.stretches import loud_mean
from phonetorch.recognizers.tokens import Counting
from phonetorch.training import aligners
from phonetorch.training.fitter import Fitter
from phonetorch.training.weights import choose_weights

# The share of each epoch that comes from degraded copies, if there are any.
DEGRADED_SHARE = 0.6
# Below this share of the loud frames, segments are only those under study.
LEAST_COVERED = 0.4
# So many seconds of validation speech are enough to choose the weights by.
MOST_TUNING_SECONDS = 900


@dataclass(frozen=True)
class Material:
    """A store's recordings, what each says, and how errors are counted."""

    store: FeatureStore
    scripts: Sequence[Script]
    counting: Counting


@undisturbed()
def fit_recognizer(
    recognizer: Recognizer,
    material: Material,
    fold: Fold,
    fitter: Fitter,
) -> tuple[list[int], float | None]:
    """Tune on the validation recordings and then, if they are reusable, take them in too.

    Returns:
        The recordings that it learnt from, and 1 less the validation ones' phone error rate.
    """
    train, validation, heard = (side.tolist() for side in fold.recordings())
    if not train:
        train, validation = heard, []
    store, everyone = material.store, sorted({*train, *validation})
    scripts = as_said(store.utterances, material.scripts)
    given = [i for i, u in enumerate(store.utterances) if is_marked(u, material.scripts[i])]
    labels = {s.label for i in given for s in store.utterances[i].segments}
    recognizer.weights = recognizer.weights.new_empty(0)
    alone = replace(fitter.within("aligner"), trainers=None, devices=1)
    aligners.fit_aligner(recognizer, store, heard, scripts, alone, labels)
    marks = dict(zip(everyone, marked(recognizer, store, everyone, scripts), strict=True))
    train, validation = ([i for i in own if marks[i].segments] for own in (train, validation))
    lesson = _Lesson(recognizer, store, marks)
    lesson.begin(train, material.counting)

    refit, accuracy = fold.reusable and bool(validation), None
    lesson.learn(train, validation, fitter.within("tune") if refit else fitter)
    recognizer.weights = recognizer.mean.new_tensor(Weights(rescorer=bool(recognizer.rescorer)))
    recognizer.shifts.zero_()
    if validation:
        seconds = sum(marks[i].duration for i in validation)
        some = validation[:: int(seconds // MOST_TUNING_SECONDS) + 1]
        accuracy = choose_weights(
            recognizer, store, some, marks, material.scripts, material.counting
        )
        if shown := [i for i in some if i in set(given) and recognizer.boundaries]:
            speech = recognizer.listen(store, shown, [scripts[i] for i in shown])
            segments = [list(store.utterances[i].segments) for i in shown]
            aligners.correct(recognizer, speech, dict(enumerate(segments)))
    if refit:
        lesson.learn(sorted(train + validation), [], replace(fitter.within("all"), refitting=True))
    return heard, accuracy


@dataclass
class _Lesson:
    """`marks` has the store's recordings by number, with all their phones and pauses."""

    recognizer: Recognizer
    store: FeatureStore
    marks: dict[int, Utterance]

    def begin(self, train: list[int], counting: Counting) -> None:
        recognizer = self.recognizer
        heard = {s.label for i in train for s in self.marks[i].segments}
        if len(heard - {""}) < 2:
            raise InputError(
                "A recogniser needs two phones or more, from boundaries or from transcripts that "
                "match the sound."
            )
        self.classes = [phone for phone in recognizer.phones if phone in heard]
        recognizer.silent = [x for x in self.classes if x and counting.is_silent(x)]
        numbers = [recognizer.phones.index(label) for label in self.classes]
        recognizer.trained = torch.tensor(numbers, device=recognizer.device)
        recognizer.model.forget()
        stretches = recognizer.stretches(self.store, train)
        recognizer.mean = loud_mean(stretches)
        loud = sum(int(stretch.loud.sum()) for stretch in stretches) / recognizer.cues.rate
        spoken = sum(s.end - s.start for i in train for s in self.marks[i].segments if s.label)
        if spoken < LEAST_COVERED * loud:
            raise InputError(
                f"The segments cover only {spoken / loud:.0%} of the speech, and a recogniser "
                "would take the rest for pauses. Mark all phones, or give transcripts."
            )

    def learn(self, train: list[int], validation: list[int], fitter: Fitter) -> None:
        recognizer, model = self.recognizer, self.recognizer.model
        x, y = self._frames(train)
        with torch.no_grad():
            if not (fitter.refitting and model.finetunes):
                fitter.fit_transform(recognizer.transform, x, y)
            held = self._frames(validation) if validation else None
            examples = Examples(
                x if model.augments else self._transformed(x),
                y,
                (self._transformed(held[0]), held[1]) if held and len(held[1]) else None,
                recognizer.transform if model.augments else nn.Identity(),
                [(x.with_values(self._values(train, n)[0]), share) for n, share in self._copies()],
            )
        fitter.fit_model(model, examples)
        numbers = {phone: number for number, phone in enumerate(recognizer.phones)}
        said = (["", *(s.label for s in self.marks[i].segments)] for i in train)
        text = np.array([numbers[label] for own in said for label in own])
        repeated = (text == PAUSE) & (np.roll(text, 1) == PAUSE)
        recognizer.ngram.estimate(text[~repeated], recognizer.order, len(numbers))
        if recognizer.rescorer:
            self._learn_rescorer(train, validation, fitter.within("rescorer"))

    def _copies(self) -> list[tuple[int, float]]:
        """Each copy's number, and its share of an epoch."""
        recognizer = self.recognizer
        count = recognizer.copies
        narrow = recognizer.model.narrow_share * (1 - DEGRADED_SHARE * bool(count))
        degraded = [(NARROW + n, DEGRADED_SHARE / count) for n in range(1, count + 1)]
        return [(NARROW, narrow)] * recognizer.learns_narrow_band + degraded

    def _values(self, numbers: list[int], copy: int = 0) -> tuple[Tensor, Tensor]:
        """The transform's input, packed, and each recording's number of frames."""
        stretches = self.recognizer.stretches(self.store, numbers, copy)
        lengths = {stretch.recording: stretch.first + len(stretch) for stretch in stretches}
        values = torch.cat(list(map(self.recognizer.inputs, stretches)))
        return values, torch.tensor(list(lengths.values()), device=values.device)

    def _frames(self, numbers: list[int]) -> tuple[Frames, Tensor]:
        classes = {label: number for number, label in enumerate(self.classes)}
        utterances = [_only(self.marks[i], classes) for i in numbers]
        x = locate(utterances, *self._values(numbers), self.recognizer.cues.rate)
        y = [classes[s.label] for u in utterances for s in u.segments]
        return x, x.rows.new_tensor(y)

    def _transformed(self, x: Frames) -> Frames:
        return x.mapped(lambda values, _: self.recognizer.transform(values))

    def _learn_rescorer(self, train: list[int], validation: list[int], fitter: Fitter) -> None:
        rescorer = self.recognizer.rescorer
        assert rescorer is not None
        sides = [[with_antiphones(self.marks[i]) for i in own] for own in (train, validation)]
        if not fitter.refitting:
            rescorer.classes = sorted({s.label for u in sides[0] for s in u.segments})
        classes = {label: number for number, label in enumerate(rescorer.classes)}

        def labelled(utterances: list[Utterance]) -> Labelled:
            utterances = [_only(u, classes) for u in utterances]
            y = [classes[s.label] for u in utterances for s in u.segments]
            return Labelled(SegmentView.of(utterances), torch.tensor(y, device=rescorer.device))

        examples = labelled(sides[0]), labelled(sides[1]) if validation else None
        if not fitter.refitting:
            rescorer.start(list(classes), *examples, fitter)
        rescorer.learn(*examples, fitter)


def _only(utterance: Utterance, labels: Any) -> Utterance:
    kept: list[Segment] = [s for s in utterance.segments if s.label in labels]
    return replace(utterance, segments=tuple(kept))


def remember(
    recognizer: Recognizer, corpus: Corpus, numbers: Sequence[int], data: dict[str, Any]
) -> None:
    """What an aligner notes, and what `evaluate` needs to tell heard speech from new."""
    aligners.remember(recognizer, corpus, numbers, data)
    heard = with_stand_ins(replace(corpus, utterances=tuple(corpus.utterances[i] for i in numbers)))
    recognizer.heard = Heard.of(heard, np.arange(len(heard.rows)))
    recognizer.provenance |= shareable(data, corpus.speakers) | {
        "narrow_band": recognizer.learns_narrow_band,
        "speakers_known": corpus.speakers_known,
    }
