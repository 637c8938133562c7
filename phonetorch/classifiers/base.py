"""The contract of a classifier, and labelling recordings with one."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import field, replace
from typing import Any, ClassVar, cast

import numpy as np
import torch
from torch import Tensor

from phonetorch.classifiers.checks import (
    LEAST_SEGMENTS_A_SPEAKER,
    audio_needs,
    check_band,
    check_means,
    encoder_needs,
)
from phonetorch.classifiers.fitting import Fitting, Labelled
from phonetorch.classifiers.view import SegmentView
from phonetorch.core.errors import InputError
from phonetorch.core.stage import Stage
from phonetorch.data.audio.copies import Heard
from phonetorch.data.audio.sounds import listened
from phonetorch.data.given import utterance_of
from phonetorch.data.limits import check_classes
from phonetorch.data.records import Utterance
from phonetorch.features import MFCC, FrontEnd
from phonetorch.features.narrowing import HIGHEST_EDGE
from phonetorch.models import MLP, Model
from phonetorch.models.calibration import Calibration
from phonetorch.ops.frames import Frames
from phonetorch.pooling import Pooling, Segmental
from phonetorch.transforms import Standardize, Transform

Audio = str | os.PathLike[str] | np.ndarray | Tensor


class Classifier(Stage):
    """A hierarchy's nodes and a committee's members inherit the four stages given here.

    Attributes:
        classes: The labels, in the order of the output's columns. Set by fitting.
    """

    group: ClassVar[str] = "classifier"
    task: ClassVar[str] = "classify"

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

    def forward(self, segments: SegmentView) -> Tensor:
        """Calibrated log-probabilities, shape (segments, classes)."""
        return self.final_calibration(self.scores(segments))

    def scores(self, segments: SegmentView) -> Tensor:
        """What `final_calibration` takes."""
        raise NotImplementedError

    @property
    def final_calibration(self) -> Calibration:
        return cast(Calibration, self.calibration)

    def calibrate(self, scores: Tensor, y: Tensor, trained: Tensor) -> Tensor:
        """Fit `final_calibration` to unheard rows of classes `y`, and return them calibrated."""
        return self.final_calibration.estimate(scores, y, trained, self.model.balance)

    def pipelines(self) -> Sequence["Classifier"]:
        """The parts whose own four stages do the work."""
        return [self]

    def planned_pipelines(self) -> Sequence["Classifier"]:
        """One of each kind that fitting will make, known before there are classes."""
        return self.pipelines()

    @property
    def input_names(self) -> list[str]:
        """Those inputs of its pipelines that `SegmentView.shuffled` can name."""
        own = (part.input_names for part in self.pipelines() if part is not self)
        return list(dict.fromkeys(name for names in own for name in names))

    def transformed(self, segments: SegmentView) -> Tensor | Frames:
        """The segments as reports draw them: as its first model sees them, or else its scores."""
        return self.scores(segments)

    def admit(self, labels: Sequence[str]) -> None:
        """Refuse to train on segments with these labels if they are too many. It needs no audio."""
        for part in self.pipelines():
            part.model.admit(len(labels))

    def start(
        self, classes: list[str], train: Labelled, validation: Labelled | None, fitting: Fitting
    ) -> None:
        """Take on these classes and forget any earlier fit. `learn` follows, once or twice."""
        self.classes = classes
        self.model.forget()
        self.final_calibration.reset()

    def learn(
        self, train: Labelled, validation: Labelled | None, fitting: Fitting
    ) -> Tensor | None:
        """Fit and calibrate. Returns the validation rows' log-probabilities."""
        raise NotImplementedError

    @property
    def learns_narrow_band(self) -> bool:
        """Whether all its models train on narrow-band copies of the recordings too."""
        wide = self.sample_rate / 2 > HIGHEST_EDGE
        return wide and all(p.model.narrow_share and p.features.listens for p in self.pipelines())

    @property
    def listens(self) -> bool:
        return any(part.features.listens for part in self.pipelines())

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
        return [
            *audio_needs(self.sample_rate, self.provenance),
            *(wording[kind] for kind in sorted(self.normalizations)),
            *(
                f"the column {x}"
                for x in sorted({x for p in self.pipelines() for x in p.features.columns})
            ),
            *["several syllables of each speaker at once, to find their scale"]
            * any(part.features.adapts for part in self.pipelines()),
            *encoder_needs(pipeline.features for pipeline in self.pipelines()),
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
        usual = 0 if usual == "mix" else usual
        if isinstance(usual, int):
            utterances = [
                replace(u, channel=usual, sound=None) if u.channel is None and u.channels > 1 else u
                for u in utterances
            ]
        utterances = listened(utterances)
        band = self.provenance.get("band", self.sample_rate / 2)
        check_band(
            utterances,
            band,
            self.provenance.get("narrow_band", False),
            narrow_band or not self.listens,
        )
        check_means(utterances, self.normalizations)
        return utterances

    @torch.no_grad()
    def score(self, utterances: Sequence[Utterance], narrow_band: bool = False) -> Tensor:
        """Log-probabilities of all the utterances' segments, in order."""
        utterances = self.prepare(utterances, narrow_band)
        if not any(u.segments for u in utterances):
            return torch.empty(0, len(self.classes), device=self.device)
        return self(SegmentView.of(utterances))

    def probabilities(
        self,
        audio: Audio,
        spans: Iterable[Sequence[Any]],
        channel: int | None = None,
        narrow_band: bool = False,
        sample_rate: int | None = None,
    ) -> Tensor:
        """Each class's probability for each (start, end) in seconds, shape (spans, classes).

        Args:
            audio: A file's path, or an array or tensor with its `sample_rate`. Its shape is
                (samples), (channels, samples) or (samples, channels).
            channel: From 1, or 0 for the mix. By default as in training.
            narrow_band: Whether to take audio that lacks over a third of the classifier's band.
        """
        utterance, given_order = utterance_of(audio, spans, channel, sample_rate)
        return self.score([utterance], narrow_band).exp()[given_order]

    def predict(
        self,
        audio: Audio,
        spans: Iterable[Sequence[Any]],
        channel: int | None = None,
        narrow_band: bool = False,
        sample_rate: int | None = None,
    ) -> list[str]:
        """The label of each (start, end) in seconds. The arguments are those of `probabilities`."""
        winners = self.probabilities(audio, spans, channel, narrow_band, sample_rate).argmax(1)
        return [self.classes[index] for index in winners.tolist()]
