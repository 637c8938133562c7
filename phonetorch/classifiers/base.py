"""The contract of a classifier, and labelling recordings with one."""

import math
import os
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field
from typing import TYPE_CHECKING, Any, ClassVar

import torch
from torch import Tensor

from phonetorch import registry
from phonetorch.classifiers.speech import Speech
from phonetorch.data.corpus import absolute
from phonetorch.data.records import Segment, Utterance
from phonetorch.data.times import fit_to_audio
from phonetorch.errors import InputError, alternatives, listing
from phonetorch.features import MFCC, FrontEnd
from phonetorch.models import MLP, Model
from phonetorch.pooling import Pooling, Segmental
from phonetorch.stage import Stage
from phonetorch.transforms import Standardize, Transform

if TYPE_CHECKING:
    from phonetorch.classifiers.pipeline import Pipeline

LEAST_SEGMENTS_A_SPEAKER = 5
LEAST_SECONDS_A_RECORDING = 1.0


class Classifier(Stage):
    """A hierarchy's nodes and a committee's members inherit the four stages given here.

    Attributes:
        classes: The labels, in the order of the output's columns. Set by fitting.
    """

    group: ClassVar[str] = "classifier"

    features: FrontEnd = field(default_factory=MFCC)
    pooling: Pooling = field(default_factory=Segmental)
    transform: Transform = field(default_factory=Standardize)
    model: Model = field(default_factory=MLP)
    classes: Sequence[str] = ()

    def setup(self) -> None:
        # How the classifier came about: its data, and the speakers that it has heard.
        self.provenance: dict[str, Any] = {}

    def forward(self, speech: Speech) -> Tensor:
        """Calibrated log-probabilities, shape (segments, classes)."""
        raise NotImplementedError

    def pipelines(self) -> list["Pipeline"]:
        raise NotImplementedError

    @property
    def sample_rate(self) -> int:
        return self.features.sample_rate

    @property
    def normalizations(self) -> set[str]:
        return {str(p.features.normalize) for p in self.pipelines()} - {"none", "auto"}

    @property
    def needs(self) -> list[str]:
        """What the classifier expects of new recordings, in words."""
        wording = {
            "recording": "recordings of several syllables, since it subtracts each one's mean",
            "speaker": f"at least {LEAST_SEGMENTS_A_SPEAKER} varied segments of each speaker at "
            "once, since it subtracts each speaker's mean",
        }
        encoders = {
            f"the encoder {source.name} at revision {source.revision}"
            for pipeline in self.pipelines()
            if (source := getattr(pipeline.features, "source", None))
        }
        normalizations = [wording[kind] for kind in sorted(self.normalizations)]
        return [f"audio of {self.sample_rate} Hz or more", *normalizations, *sorted(encoders)]

    def check(self, utterances: Sequence[Utterance]) -> None:
        """Refuse recordings that would get wrong labels, and warn of those that get worse ones."""
        if not self.classes:
            raise InputError("This classifier is not fitted: call phonetorch.fit.")
        if narrow := [u for u in utterances if u.sample_rate < self.sample_rate]:
            warnings.warn(
                f"{listing(dict.fromkeys(u.audio.name for u in narrow), 3)}: the audio lacks the "
                f"band from {min(u.sample_rate for u in narrow) // 2} to {self.sample_rate // 2} "
                "Hz, which the model was trained with. Expect more errors.",
                stacklevel=3,
            )
        counts: Counter[str] = Counter()
        for u in utterances:
            counts[u.voice] += len(u.segments) + len(u.others)
        few = [voice for voice, count in counts.items() if count < LEAST_SEGMENTS_A_SPEAKER]
        if few and "speaker" in self.normalizations:
            raise InputError(
                f"{listing(few, 3)}: too few segments to find the speaker's mean, which this model "
                f"subtracts. Label {LEAST_SEGMENTS_A_SPEAKER} or more of each speaker at once."
            )
        short = [u.audio.name for u in utterances if u.duration < LEAST_SECONDS_A_RECORDING]
        if short and "recording" in self.normalizations:
            warnings.warn(
                f"{listing(short, 3)}: under a second long. This model subtracts each recording's "
                "mean, which erases much of a lone syllable. Expect more errors.",
                stacklevel=3,
            )

    @torch.no_grad()
    def score(self, utterances: Sequence[Utterance]) -> Tensor:
        """Log-probabilities of all the utterances' segments, in order."""
        self.check(utterances)
        if not any(u.segments for u in utterances):
            return torch.empty(0, len(self.classes), device=self.device)
        return self(Speech(utterances))

    def probabilities(
        self,
        audio: str | os.PathLike[str],
        spans: Iterable[Sequence[Any]],
        channel: int | None = None,
    ) -> Tensor:
        """Each class's probability for each (start, end) in seconds, shape (spans, classes)."""
        try:
            path, times = absolute(audio), [(float(span[0]), float(span[1])) for span in spans]
        except (TypeError, ValueError, IndexError):
            raise InputError("Expected an audio file's path and a list of (start, end).") from None
        segments = []
        for number, (start, end) in enumerate(times):
            if not (math.isfinite(start) and math.isfinite(end) and start < end):
                raise InputError(f"{path}: the span ({start}, {end}) must end after it starts.")
            segments.append(Segment(start, end, str(number)))
        utterance = fit_to_audio(Utterance(path, "", tuple(segments), channel=channel), Counter())
        if len(utterance.segments) < len(segments):
            raise InputError(f"{path}: a span lies outside its {utterance.duration:g} seconds.")
        given_order = torch.tensor([int(s.label) for s in utterance.segments]).argsort()
        return self.score([utterance]).exp()[given_order.to(self.device)]

    def predict(
        self,
        audio: str | os.PathLike[str],
        spans: Iterable[Sequence[Any]],
        channel: int | None = None,
    ) -> list[str]:
        """The label of each (start, end) in seconds."""
        winners = self.probabilities(audio, spans, channel).argmax(1)
        return [self.classes[index] for index in winners.tolist()]

    def branch(self, place: str, *overrides: Mapping[str, Any]) -> "Pipeline":
        """A fresh pipeline of this classifier's stages, changed by each of `overrides` in turn.

        An override gives a stage's name, some of its settings, or both. With a name the stage
        starts from its own defaults.
        """
        stages = {group: getattr(self, group).describe() for group in registry.STAGES}
        for override in overrides:
            for group, change in override.items():
                if group not in stages:
                    raise InputError(f"{place}.{group} is no stage. {alternatives(group, stages)}")
                change = dict(change) if isinstance(change, Mapping) else {"name": change}
                stages[group] = change if "name" in change else stages[group] | change
        stages["features"] |= {"sample_rate": self.sample_rate}
        with torch.device("cpu"):
            pipeline: Pipeline = registry.build("classifier", {"name": "flat", **stages})
        return pipeline.to(self.device)
