"""The aligner: from recordings and what they say to where they say it."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import field, replace
from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor

from phonetorch.core.errors import InputError
from phonetorch.core.progress import progress
from phonetorch.core.settings import Count, Rate
from phonetorch.core.stage import Stage
from phonetorch.data.audio.copies import Heard
from phonetorch.data.download import downloads_folder
from phonetorch.data.given import utterance_of
from phonetorch.data.lexicons import Lexicon, source_names
from phonetorch.data.records import whole_turn
from phonetorch.data.scripts import Script, scripts_of
from phonetorch.decoding.graphs import STATES
from phonetorch.features.base import FrontEnd
from phonetorch.features.store import FeatureStore
from phonetorch.ops.device import exact_float32
from phonetorch.recognizers.acoustics import Acoustics
from phonetorch.recognizers.boundaries import Alignment, place
from phonetorch.recognizers.cues import Cues
from phonetorch.recognizers.cutting import cut, is_long
from phonetorch.recognizers.expectation import expect
from phonetorch.recognizers.passages import Passage, Speech, in_parallel
from phonetorch.recognizers.phone_set import PhoneSet

ADAPTING_ROUNDS = 2


class Aligner(Stage):
    """An HMM with three states for each phone.

    Attributes:
        features: A front end to hear beside the aligner's own cepstra, such as an encoder.
        rounds: Of EM, from a flat start.
        boundaries: Whether to learn from those that some recordings already have.
        phones: Set by fitting. The first two are the pause and the filler.
    """

    group: ClassVar[str] = "aligner"
    task: ClassVar[str] = "align"
    loop: ClassVar[str] = "maximize"

    sample_rate: Rate = 16000
    # A plain default would stay on the class, and hide the module that is given.
    features: FrontEnd | None = field(default_factory=lambda: None)
    rounds: Count = 14
    boundaries: bool = True
    phones: Sequence[str] = ()

    def setup(self) -> None:
        self.cues, self.acoustics = Cues(self.sample_rate, self.features), Acoustics()
        self.norms, self.shifts = self.unfitted(), self.unfitted()
        self.provenance: dict[str, Any] = {}
        self.heard = Heard()

    def consistent(self) -> bool:
        emissions, dims = self.acoustics.means.shape
        sizes = emissions, self.shifts.shape, self.norms.shape
        return sizes == (STATES * len(self.phones), (2, len(self.phones)), (2, dims))

    @property
    def needs(self) -> list[str]:
        source = getattr(self.features, "source", None)
        encoders = [f"the encoder {source.name} at revision {source.revision}"] if source else []
        return [f"audio of {self.sample_rate} Hz or more", *encoders]

    def listen(
        self, store: FeatureStore, numbers: Sequence[int], scripts: Sequence[Script]
    ) -> Speech:
        """Some of the store's recordings, with the scripts of just those."""
        phones = PhoneSet(self.phones)
        phones.require(spellings(scripts))
        utterances = [store.utterances[i] for i in numbers]
        with exact_float32():
            heard = self.cues(store, numbers)
        norms = self.norms if self.norms.numel() else None
        return Speech.of(heard, self.cues.rate, utterances, scripts, phones, norms)

    @torch.no_grad()
    def forward(self, speech: Speech) -> list[list[Alignment]]:
        """Each recording's passages in order. The model first adapts to each speaker."""
        model, maps = self.acoustics, speech.plain_maps()
        short = [turn for turn in speech.turns if not is_long(turn)]
        long = [turn for turn in speech.turns if is_long(turn)]
        with exact_float32():
            passages = short + cut(speech, long, model, maps)
            blocks = speech.blocks([p for p in passages if not problem_of(p, speech)])
            with progress("Aligning", (ADAPTING_ROUNDS + 1) * len(blocks)) as show:
                for done in range(1, ADAPTING_ROUNDS + 1):
                    maps = model.maps_for(expect(speech, blocks, model, maps)[0])
                    show(done * len(blocks))
                work = partial(place, model=model, maps=maps, shifts=self.shifts.cpu().numpy())
                placed = list(in_parallel(work, blocks))
        results: list[list[Alignment]] = [[] for _ in speech.frames]
        for block, alignments in zip(blocks, placed, strict=True):
            for passage, alignment in zip(block.passages, alignments, strict=True):
                results[passage.recording].append(alignment)
        for p in passages:
            if problem := problem_of(p, speech):
                results[p.recording].append(Alignment(p.start, p.end, problem=problem))
        return [sorted(own, key=lambda alignment: alignment.start) for own in results]

    def align(
        self,
        audio: Any,
        text: str,
        lexicon: str | os.PathLike[str] | Sequence[str] | None = None,
        sample_rate: int | None = None,
        channel: int | None = None,
    ) -> Alignment:
        """Find the times of a transcript's words and phones in one recording.

        Args:
            audio: A file's path, or an array or tensor with its `sample_rate`.
            lexicon: As `data.lexicon`. By default the one that the model was trained with.
            channel: From 1, or 0 for the mix.
        """
        if not self.phones:
            raise InputError("This aligner is not fitted: call phonetorch.fit.")
        if isinstance(audio, Tensor):
            audio = audio.detach().float().cpu().numpy()
        utterance = replace(
            utterance_of(audio, [], channel, sample_rate)[0], transcript=whole_turn(text)
        )
        scripts = scripts_of([utterance], self._lexicon(lexicon))
        [parts] = self(self.listen(FeatureStore([utterance]), [0], scripts))
        if problem := next((part.problem for part in parts if part.problem), ""):
            raise InputError(f"{utterance.audio}: {problem}.")
        words = [word for part in parts for word in part.words]
        phones = [phone for part in parts for phone in part.phones]
        return Alignment(0.0, utterance.duration, words, phones, max(p.mismatch for p in parts))

    @property
    def usual_lexicon(self) -> list[str]:
        """The one that it was trained with. A model file alone names no dictionary's path."""
        return self.provenance.get("data", {}).get("lexicon") or self.provenance.get("lexicon", [])

    def _lexicon(self, given: Any) -> Lexicon:
        if not (sources := source_names(given or self.usual_lexicon)):
            raise InputError("This model does not name its dictionary. Give lexicon=FILE.")
        if getattr(self, "_sources", None) != sources:
            self._opened, self._sources = Lexicon(sources, downloads_folder()), sources
        return self._opened


def spellings(scripts: Sequence[Script]) -> Counter[str]:
    """How often each phone is said, with each of a word's pronunciations counting a share."""
    words = Counter(word.pronunciations for own in scripts for turn in own for word in turn.words)
    phones: Any = Counter()
    for pronunciations, count in words.items():
        for phone in (phone for pronunciation in pronunciations for phone in pronunciation):
            phones[phone] += count / len(pronunciations)
    return phones


def problem_of(passage: Passage, speech: Speech) -> str:
    if not passage.fits:
        seconds = max(passage.end - passage.start, 0)
        phones = passage.least_frames // STATES if passage.words else 0
        return f"{phones:,} phones do not fit into {seconds:.2f} s, since each takes 30 ms"
    if passage.words and not speech.loud[passage.recording][passage.first : passage.stop].any():
        return "the recording is silent here"
    return ""
