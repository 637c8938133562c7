"""The recogniser: from audio alone to timed phones and words."""

from collections.abc import Iterator, Sequence
from dataclasses import field, replace
from functools import cache, partial
from itertools import accumulate, chain, groupby
from typing import Annotated, Any, ClassVar

import torch
from torch import Tensor

from phonetorch.classifiers import Classifier
from phonetorch.core.errors import InputError
from phonetorch.core.settings import Rate, between
from phonetorch.data.audio.chunks import chunks_of
from phonetorch.data.records import Segment, Utterance
from phonetorch.data.scripts import Script
from phonetorch.decoding.graphs import PAUSE, STATES, Graphs, PhoneGraph
from phonetorch.decoding.lattices import Weights
from phonetorch.features import FrontEnd, LogMel
from phonetorch.features.deltas import with_deltas
from phonetorch.features.narrowing import HIGHEST_EDGE
from phonetorch.features.store import FeatureStore
from phonetorch.models.frames import FrameModel, FrameScores, FrameTDNN
from phonetorch.models.ngrams import NGram
from phonetorch.ops.device import budget, exact_float32
from phonetorch.ops.threads import spread
from phonetorch.recognizers.aligner import Aligner
from phonetorch.recognizers.boundaries import Alignment
from phonetorch.recognizers.cues import recordings_of
from phonetorch.recognizers.hypotheses import Hypotheses, Vocabulary, best_words, hypothesize
from phonetorch.recognizers.passages import Speech
from phonetorch.recognizers.phone_set import PhoneSet
from phonetorch.recognizers.rescoring import rescore
from phonetorch.recognizers.stretches import Stretch, stretches_of
from phonetorch.recognizers.vocabulary import vocabulary_of
from phonetorch.transforms import Standardize, Transform

# The score of a phone that training never heard, and of any phone in silence.
UNHEARD = -60.0
# In aligning: the weight of the frame model's boundaries, and the least score of a state.
BOUNDARY_WEIGHT, LEAST_EVIDENCE = 0.5, -20.0
SECONDS_AT_ONCE = 600


class Recognizer(Aligner):
    """A frame model and a phone n-gram. It aligns by the frame model and the aligner's Gaussians.

    Attributes:
        rescorer: A segment classifier that also judges each candidate segment.
        order: Of the n-gram.
        copies: How many copies of each recording, with noise and reverberation, to train on too.
        words: What it may say, each with its pronunciations. Without any, it says phones.
        silent: The phones that are written as pauses. Set by fitting.
    """

    group: ClassVar[str] = "recognizer"
    task: ClassVar[str] = "recognize"

    sample_rate: Rate = 16000
    features: FrontEnd = field(default_factory=partial(LogMel, normalize="recording"))
    transform: Transform = field(default_factory=Standardize)
    model: FrameModel = field(default_factory=FrameTDNN)
    rescorer: Classifier | None = field(default_factory=lambda: None)
    order: Annotated[int, between(2, 6)] = 4
    copies: Annotated[int, between(0, 100)] = 0
    words: dict[str, Sequence[Sequence[str]]] = field(default_factory=dict)
    silent: Sequence[str] = ()

    def setup(self) -> None:
        if self.features.normalize == "speaker":
            raise InputError(
                "A recogniser hears one recording at a time, and so cannot subtract a speaker's "
                "mean. Set features.normalize=recording."
            )
        if self.features.sample_rate != self.sample_rate:
            raise InputError("A recogniser and its features need the same sample_rate.")
        super().setup()
        self.ngram = NGram()
        # The training speech's mean frame, the frame model's phones, and the `Weights`.
        self.mean, self.trained, self.weights = (self.unfitted() for _ in range(3))

    def consistent(self) -> bool:
        numbers, count = self.trained.tolist(), len(self.phones)
        fitting = len(numbers) == self.model.classes and len(self.weights) == len(Weights())
        fitting &= set(numbers) <= set(range(count)) and self.ngram.sizes[1].item() == count
        return fitting and super().consistent()

    @property
    def further(self) -> None:
        return None

    @property
    def learns_narrow_band(self) -> bool:
        return self.sample_rate / 2 > HIGHEST_EDGE and self.model.narrow_share > 0

    def stretches(
        self, store: FeatureStore, numbers: Sequence[int], copy: int = 0
    ) -> list[Stretch]:
        """Some of the store's recordings, before normalisation."""
        step = self.features.frame_rate / self.cues.rate
        # Log mel features tell where it is loud as well as the aligner's own do.
        alike = (
            type(self.features) is LogMel
            and step == 1
            and self.features.bands == self.cues.bands.bands
        )
        bands = recordings_of(store, self.features if alike else self.cues.bands, numbers)
        frames = recordings_of(store, self.features, numbers, copy)
        return [
            x for own in zip(numbers, bands, frames, strict=True) for x in stretches_of(*own, step)
        ]

    def inputs(self, stretch: Stretch) -> Tensor:
        """What the transform takes."""
        if self.features.normalize != "none":
            stretch = stretch.normalized(self.mean)
        deltas = self.model.default_deltas if self.features.deltas is None else self.features.deltas
        if not deltas:
            return stretch.values
        return with_deltas(stretch.values, self.trained.new_tensor([len(stretch)]), deltas)

    @torch.no_grad()
    def hear(self, stretch: Stretch) -> FrameScores:
        """With a column for each of `phones`, and a pause's three states in its first."""
        own, count = self.model.hear(self.transform(self.inputs(stretch))), len(self.phones)
        states = own.states.new_full((len(stretch), count, STATES), UNHEARD)
        states.index_copy_(1, self.trained, own.states.unflatten(1, (-1, STATES)))
        states[:, PAUSE] = states[:, PAUSE].amax(1, keepdim=True)
        previous, following = (
            x.new_zeros(len(x), count).index_copy_(1, self.trained, x) for x in own[1:3]
        )
        return FrameScores(states.flatten(1), previous, following, own.boundary)

    def listen(
        self, store: FeatureStore, numbers: Sequence[int], scripts: Sequence[Script]
    ) -> Speech:
        speech = super().listen(store, numbers, scripts)
        if not self.weights.numel():
            return speech

        def evidence(stretch: Stretch) -> tuple[Tensor, Tensor]:
            scores = self.hear(stretch)
            states = (scores.states - scores.states.amax(1, keepdim=True)).unflatten(
                1, (-1, STATES)
            )
            # Of a phone that it never heard, the frame model has nothing to say.
            known = torch.zeros_like(states[0, :, :1]).index_fill_(0, self.trained, 1)
            states = states.clamp_(min=LEAST_EVIDENCE).lerp(states.mean(1, True) / 2, 1 - known)
            return states.flatten(1).half(), BOUNDARY_WEIGHT * scores.boundary

        stretches = self.stretches(store, numbers)
        with exact_float32():
            heard = iter(list(spread(evidence, stretches, self.device)))
            runs = groupby(stretches, lambda stretch: stretch.recording)
            parts = [
                list(map(torch.cat, zip(*(next(heard) for _ in run), strict=True)))
                for _, run in runs
            ]
        bonus = [own + more for own, (_, more) in zip(speech.bonus, parts, strict=True)]
        return replace(speech, bonus=bonus, evidence=[states for states, _ in parts])

    @torch.no_grad()
    def hypotheses(self, store: FeatureStore, numbers: Sequence[int]) -> list[Hypotheses]:
        """For each stretch of these recordings in which anything is loud."""
        stretches = [x for x in self.stretches(store, numbers) if len(x) >= STATES]
        spoken = torch.stack([x.loud.any() for x in stretches]).tolist() if stretches else []
        stretches = [x for x, loud in zip(stretches, spoken, strict=True) if loud]
        phones = sorted({PAUSE, *self.trained.tolist()})
        graph = PhoneGraph.of_phones(phones, self.ngram.automaton.bigram)

        @cache
        def loop(count: int) -> Graphs:
            return Graphs.of([graph] * count, self.device).timed(self.acoustics.staying)

        def work(block: list[Stretch]) -> list[Hypotheses]:
            scores = list(map(self.hear, block))
            for stretch, own in zip(block, scores, strict=True):
                own.states[:, STATES:].masked_fill_(stretch.silent[:, None], UNHEARD)
            return hypothesize(block, scores, loop)

        size, ends = budget(self.device).recognized_frames, accumulate(map(len, stretches))
        blocks = [list(run) for _, run in groupby(stretches, lambda _: next(ends) // size)]
        with exact_float32():
            heard = list(chain.from_iterable(spread(work, blocks, self.device)))
        if self.rescorer:
            rescore(self.rescorer, heard, store.utterances, PhoneSet(self.phones), self.cues.rate)
        return heard

    def phones_in(self, heard: Hypotheses, weights: Weights) -> list[Segment]:
        spans, numbers = heard.lattice.best(self.ngram.automaton, weights)
        times, sure = heard.times(spans, self.cues.rate).tolist(), heard.confidences(spans, numbers)
        return [
            Segment(start, end, self.phones[number], {"confidence": f"{confidence:.3f}"})
            for (start, end), number, confidence in zip(times, numbers.tolist(), sure, strict=True)
            if self.phones[number] not in self.silent
        ]

    def said_in(
        self, heard: Sequence[Hypotheses], weights: Weights, words: Vocabulary
    ) -> list[tuple[list[Segment], list[Segment]]]:
        """Each stretch's words and phones."""
        if not words:
            return [([], self.phones_in(own, weights)) for own in heard]
        phones = PhoneSet(self.phones)
        phones.require(x for own in words.values() for spoken in own for x in spoken)
        settings = words, phones.numbers, self.acoustics.staying, weights.word_bonus, self.cues.rate
        return [best_words([own], *settings)[0] for own in heard]

    def recognized(
        self, store: FeatureStore, numbers: Sequence[int], words: Vocabulary
    ) -> list[Alignment]:
        """For each of these recordings. With no `words`, any phone may follow any."""
        durations = [store.utterances[number].duration for number in numbers]
        found = {n: Alignment(0.0, end) for n, end in zip(numbers, durations, strict=True)}
        ends, weights = accumulate(durations), Weights(*self.weights.tolist())
        for _, some in groupby(numbers, lambda _: next(ends) // SECONDS_AT_ONCE):
            heard = self.hypotheses(store, list(some))
            for own, said in zip(heard, self.said_in(heard, weights, words), strict=True):
                found[own.stretch.recording].extend(*said)
        return list(found.values())

    def recognize_all(
        self, utterances: Sequence[Utterance], words: Vocabulary, narrow_band: bool = False
    ) -> list[Alignment]:
        """In memory that does not grow with their length. A bad one gets a `problem`."""
        found = [Alignment(0.0, u.duration) for u in utterances]

        def decoded(number: int) -> Iterator[tuple[int, float, Utterance]]:
            try:
                yield from ((number, *own) for own in chunks_of(utterances[number]))
            except InputError as error:
                found[number] = replace(found[number], problem=str(error))

        def ahead(number: int) -> Any:
            """Short recordings are decoded in threads, and long ones as they are needed."""
            short = utterances[number].duration < SECONDS_AT_ONCE / 10
            return list(decoded(number)) if short else decoded(number)

        chunks = chain.from_iterable(spread(ahead, range(len(found)), None))
        while batch := _take(chunks, SECONDS_AT_ONCE / 2):
            store = FeatureStore([chunk for _, _, chunk in batch])
            parts = self.recognized(store, range(len(batch)), words)
            for (number, start, chunk), part in zip(batch, parts, strict=True):
                try:
                    # Silence and hum have no band to speak of.
                    if part.phones:
                        self.check_band(chunk, narrow_band)
                except InputError as error:
                    found[number] = replace(found[number], problem=str(error))
                found[number].extend(part.words, part.phones, start)
        return found

    def recognize(
        self,
        audio: Any,
        words: Any = None,
        lexicon: Any = None,
        sample_rate: int | None = None,
        channel: int | None = None,
        narrow_band: bool = False,
    ) -> Alignment:
        """Find the phones in one recording and, given words, those.

        Args:
            words: A list, or a file that has one. By default the model's own, and [] for none.
            audio: This and the others are as in `align`.

        Example:
            >>> import numpy, phonetorch
            >>> phonetorch.load("english").recognize(numpy.zeros(8000), sample_rate=16000).phones
            []
        """
        utterance = self._utterance(audio, channel, sample_rate)
        vocabulary: Vocabulary = self.words if words is None else {}
        if words:
            vocabulary = vocabulary_of(words, self._lexicon(lexicon))
        [found] = self.recognize_all([utterance], vocabulary, narrow_band)
        if found.problem:
            raise InputError(found.problem)
        return found


def _take(
    chunks: Iterator[tuple[int, float, Utterance]], seconds: float
) -> list[tuple[int, float, Utterance]]:
    batch = []
    for chunk in chunks:
        batch.append(chunk)
        if (seconds := seconds - chunk[2].duration) <= 0:
            break
    return batch
