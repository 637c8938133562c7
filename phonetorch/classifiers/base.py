"""The contract of a classifier, and labelling recordings with one."""

import math
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar, cast

import torch
from torch import Tensor

from phonetorch.classifiers.checks import LEAST_SEGMENTS_A_SPEAKER, check_band, check_means
from phonetorch.classifiers.speech import Speech
from phonetorch.core import registry
from phonetorch.core.errors import InputError, alternatives
from phonetorch.core.stage import Stage
from phonetorch.data.audio.copies import Heard
from phonetorch.data.audio.sounds import listened
from phonetorch.data.corpus import absolute
from phonetorch.data.limits import check_classes
from phonetorch.data.records import Segment, Utterance
from phonetorch.data.times import fit_to_audio
from phonetorch.features import MFCC, FrontEnd
from phonetorch.models import MLP, Model
from phonetorch.models.calibration import Calibration
from phonetorch.pooling import Pooling, Segmental
from phonetorch.transforms import Standardize, Transform

if TYPE_CHECKING:
    from phonetorch.classifiers.pipeline import Pipeline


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
        # Its keys are listed in `classifiers.provenance`.
        self.provenance: dict[str, Any] = {}
        self.heard = Heard()
        check_classes(len(self.classes))

    def forward(self, speech: Speech) -> Tensor:
        """Calibrated log-probabilities, shape (segments, classes)."""
        return self.final_calibration(self.scores(speech))

    def scores(self, speech: Speech) -> Tensor:
        """What `final_calibration` takes."""
        raise NotImplementedError

    @property
    def final_calibration(self) -> Calibration:
        return cast(Calibration, self.calibration)

    def calibrate(self, scores: Tensor, y: Tensor, trained: Tensor) -> Tensor:
        """Fit `final_calibration` to unheard rows of classes `y`, and return them calibrated."""
        return self.final_calibration.estimate(scores, y, trained, self.model.balance)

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
        telephone = ", or telephone speech" * self.provenance.get("narrow_band", False)
        return [
            f"audio of {self.sample_rate} Hz or more{telephone}",
            *normalizations,
            *sorted(encoders),
        ]

    def prepare(
        self, utterances: Sequence[Utterance], narrow_band: bool = False
    ) -> tuple[Utterance, ...]:
        """The utterances as training read its own, once they are known to suit this classifier.

        Args:
            narrow_band: Whether to take audio that lacks over a third of the classifier's band.
        """
        if not self.classes:
            raise InputError("This classifier is not fitted: call phonetorch.fit.")
        usual = self.provenance.get("reading", {}).get("channel")
        if isinstance(usual, int):
            utterances = [
                replace(u, channel=usual, sound=None) if u.channel is None and u.channels > 1 else u
                for u in utterances
            ]
        utterances = listened(utterances)
        band = self.provenance.get("band", self.sample_rate / 2)
        check_band(utterances, band, self.provenance.get("narrow_band", False), narrow_band)
        check_means(utterances, self.normalizations)
        return utterances

    @torch.no_grad()
    def score(self, utterances: Sequence[Utterance], narrow_band: bool = False) -> Tensor:
        """Log-probabilities of all the utterances' segments, in order."""
        utterances = self.prepare(utterances, narrow_band)
        if not any(u.segments for u in utterances):
            return torch.empty(0, len(self.classes), device=self.device)
        return self(Speech(utterances))

    def probabilities(
        self,
        audio: str | os.PathLike[str],
        spans: Iterable[Sequence[Any]],
        channel: int | None = None,
        narrow_band: bool = False,
    ) -> Tensor:
        """Each class's probability for each (start, end) in seconds, shape (spans, classes).

        Args:
            channel: From 1, or 0 for the mix. By default as in training.
            narrow_band: Whether to take audio that lacks over a third of the classifier's band.
        """
        if not (channel is None or (isinstance(channel, Integral) and channel >= 0)):
            raise InputError(f"The channel must be a whole number, not {channel!r}.")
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
        return self.score([utterance], narrow_band).exp()[given_order.to(self.device)]

    def predict(
        self,
        audio: str | os.PathLike[str],
        spans: Iterable[Sequence[Any]],
        channel: int | None = None,
        narrow_band: bool = False,
    ) -> list[str]:
        """The label of each (start, end) in seconds."""
        winners = self.probabilities(audio, spans, channel, narrow_band).argmax(1)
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
