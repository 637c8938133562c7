"""The aligner: from recordings and what they say to where they say it."""

import math
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import field, replace
from functools import partial
from itertools import chain
from typing import Any, ClassVar

import torch

from phonetorch.classifiers.checks import audio_needs, check_band, encoder_needs
from phonetorch.core.errors import InputError
from phonetorch.core.progress import progress
from phonetorch.core.settings import Count, Rate
from phonetorch.core.stage import Stage
from phonetorch.data.audio.copies import Heard
from phonetorch.data.download import downloads_folder
from phonetorch.data.given import utterance_of
from phonetorch.data.lexicons import Lexicon, source_names
from phonetorch.data.records import Utterance, whole_turn
from phonetorch.data.scripts import Script, scripts_of
from phonetorch.decoding.graphs import STATES
from phonetorch.features.base import FrontEnd
from phonetorch.features.store import FeatureStore
from phonetorch.ops.device import exact_float32
from phonetorch.recognizers.acoustics import Acoustics
from phonetorch.recognizers.boundaries import Alignment, place
from phonetorch.recognizers.cues import Cues
from phonetorch.recognizers.cutting import cut, is_long
from phonetorch.recognizers.expectation import expect, least_usual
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
        if self.features and self.features.columns:
            raise InputError("features.columns describe segments, and so serve classifiers only.")
        self.cues, self.acoustics = Cues(self.sample_rate, self.further), Acoustics()
        self.norms, self.shifts = self.unfitted(), self.unfitted()
        self.provenance: dict[str, Any] = {}
        self.heard = Heard()

    def consistent(self) -> bool:
        emissions, dims = self.acoustics.means.shape
        sizes = emissions, self.shifts.shape, self.norms.shape
        return sizes == (STATES * len(self.phones), (2, len(self.phones)), (2, dims))

    @property
    def further(self) -> FrontEnd | None:
        """What the Gaussians hear beside their cepstra."""
        return self.features

    @property
    def needs(self) -> list[str]:
        return audio_needs(self.sample_rate, self.provenance) + encoder_needs([self.features])

    def check_band(self, utterance: Utterance, allowed: bool) -> None:
        band = self.provenance.get("band", self.sample_rate / 2)
        check_band([utterance], band, self.provenance.get("narrow_band", False), allowed)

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
        with exact_float32():
            found = self._align(speech, speech.turns)
            # Allowing for gaps in a transcript costs accuracy, so it waits for a sign of one.
            long = [turn for turn in speech.turns if is_long(turn)]
            troubled = [turn for turn in long if any(x.doubtful for x in found[turn.turn])]
            again = self._align(speech, [replace(turn, loose=True) for turn in troubled])
        for number, parts in again.items():
            found[number] = max(found[number], parts, key=_sure_phones)
        return [[x for turn in own for x in found[turn.turn]] for own in speech.turns_of]

    def _align(self, speech: Speech, turns: list[Passage]) -> dict[int, list[Alignment]]:
        """Each turn's passages in order, by the turn's number."""
        model, maps, least_fit = self.acoustics, speech.plain_maps(), -math.inf
        passages = [turn for turn in turns if not is_long(turn)]
        passages += cut(speech, list(filter(is_long, turns)), model, maps)
        problems = [(passage, problem_of(passage, speech)) for passage in passages]
        blocks = speech.blocks([passage for passage, problem in problems if not problem])
        with progress("Aligning", ADAPTING_ROUNDS + 1) as show:
            for done in range(1, ADAPTING_ROUNDS + 1 if blocks else 0):
                statistics, fits = expect(speech, blocks, model, maps, least_fit=least_fit)
                maps, least_fit = model.maps_for(statistics), least_usual(fits)
                show(done)
            work = partial(place, model=model, maps=maps, shifts=self.shifts.cpu().numpy())
            placed = chain.from_iterable(in_parallel(work, blocks))
            results = list(
                zip((p for block in blocks for p in block.passages), placed, strict=True)
            )
        results += [(p, Alignment(p.start, p.end, problem=why)) for p, why in problems if why]
        found: dict[int, list[Alignment]] = {turn.turn: [] for turn in turns}
        for passage, alignment in sorted(results, key=lambda result: result[0].first):
            found[passage.turn].append(alignment)
        return found

    def align(
        self,
        audio: Any,
        text: str,
        lexicon: str | os.PathLike[str] | Sequence[str] | None = None,
        sample_rate: int | None = None,
        channel: int | None = None,
        narrow_band: bool = False,
    ) -> Alignment:
        """Find the times of a transcript's words and phones in one recording.

        Args:
            audio: A file's path, or an array or tensor with its `sample_rate`.
            lexicon: As `data.lexicon`. By default the one that the model was trained with.
            channel: From 1, or 0 for the mix.
            narrow_band: Whether to take audio that lacks over a third of the model's band.
        """
        utterance = self._utterance(audio, channel, sample_rate)
        utterance = replace(utterance, transcript=whole_turn(text))
        self.check_band(utterance, narrow_band)
        scripts = scripts_of([utterance], self._lexicon(lexicon))
        [parts] = self(self.listen(FeatureStore([utterance]), [0], scripts))
        if problem := next((part.problem for part in parts if part.problem), ""):
            raise InputError(f"{utterance.audio}: {problem}.")
        words = [word for part in parts for word in part.words]
        phones = [phone for part in parts for phone in part.phones]
        return Alignment(0.0, utterance.duration, words, phones, max(p.mismatch for p in parts))

    def _utterance(self, audio: Any, channel: int | None, sample_rate: int | None) -> Utterance:
        if not self.phones:
            raise InputError(f"This {self.group} is not fitted: call phonetorch.fit.")
        return utterance_of(audio, [], channel, sample_rate)[0]

    @property
    def usual_lexicon(self) -> list[str]:
        """The one that it was trained with. A model file alone names no dictionary's path."""
        return self.provenance.get("data", {}).get("lexicon") or self.provenance.get("lexicon", [])

    def _lexicon(self, given: Any) -> Lexicon:
        if not (sources := source_names(given or self.usual_lexicon)):
            raise InputError("This model does not name its dictionary. Give lexicon=FILE.")
        key = [(x, os.path.isfile(x) and os.stat(x).st_mtime_ns) for x in sources]
        if getattr(self, "_key", None) != key:
            self._opened, self._key = Lexicon(sources, downloads_folder()), key
        return self._opened


def _sure_phones(parts: list[Alignment]) -> int:
    return sum(len(part.phones) for part in parts if not part.doubtful)


def spellings(scripts: Sequence[Script]) -> Counter[str]:
    """How often each phone is said, with each of a word's pronunciations counting a share."""
    words = Counter(word.pronunciations for own in scripts for turn in own for word in turn.words)
    phones: Any = Counter()
    for pronunciations, count in words.items():
        for phone in (phone for pronunciation in pronunciations for phone in pronunciation):
            phones[phone] += count / len(pronunciations)
    return phones


def problem_of(passage: Passage, speech: Speech) -> str:
    if passage.end <= passage.start:
        return f"the turn at {passage.start:g} s has no length, or lies past the audio's end"
    if not passage.fits:
        seconds = passage.end - passage.start
        phones = passage.least_frames // STATES if passage.words else 0
        return f"{phones:,} phones do not fit into {seconds:.2f} s, since each takes 30 ms"
    if passage.words and not speech.loud[passage.recording][passage.first : passage.stop].any():
        return "the recording is silent here, or steady noise"
    return ""
