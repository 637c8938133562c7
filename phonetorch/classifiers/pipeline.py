"""One way through: features, pooling, transform and model."""

import numpy as np
import torch
from torch import Tensor, nn

from phonetorch.classifiers.base import Classifier
from phonetorch.classifiers.fitting import Fitting, Labelled
from phonetorch.classifiers.view import SegmentView
from phonetorch.models.calibration import Calibration
from phonetorch.models.fitting import Examples
from phonetorch.ops.frames import Frames

# A corpus is one of sentences if this share of its recordings has this many seconds and segments.
SENTENCE_SHARE, SENTENCE_SECONDS, SENTENCE_SEGMENTS = 0.9, 1.5, 10


class Pipeline(Classifier):
    """The flat classifier: a front end, a pooling, a transform and a model, in a row.

    Example:
        >>> import phonetorch
        >>> from phonetorch.models import GMM
        >>> from phonetorch.transforms import LDA
        >>> corpus = phonetorch.read_corpus(keep=["iː", "uː"])
        >>> pipeline = phonetorch.fit(Pipeline(transform=LDA(), model=GMM()), corpus)
        >>> utterance = corpus.utterances[0]
        >>> pipeline.probabilities(utterance.audio, utterance.segments[:3]).shape
        torch.Size([3, 2])
    """

    def setup(self) -> None:
        super().setup()
        self.sentences: Tensor = nn.Buffer(torch.tensor(False))

    def restored(self) -> None:
        if self.features.normalize == "auto":
            self.features.normalize = "recording" if self.sentences else "none"

    def consistent(self) -> bool:
        return self.model.classes in (0, len(self.classes)) or not self.classes

    @property
    def deltas(self) -> int:
        return self.model.default_deltas if self.features.deltas is None else self.features.deltas

    def inputs(self, segments: SegmentView) -> Tensor | Frames:
        """What the transform takes: pooled vectors or, for a frame model, frames."""
        if self.model.takes_frames:
            return segments.frames(self.features, self.deltas)
        return segments.vectors(self.features, self.deltas, self.pooling)

    @torch.no_grad()
    def transformed(self, segments: SegmentView) -> Tensor | Frames:
        if self.model.takes_frames:
            return segments.frames(self.features, self.deltas, self.transform)
        return self.transform(self.inputs(segments))

    def scores(self, segments: SegmentView) -> Tensor:
        return self.model.scores(self.model.checked(self.transformed(segments)))

    def forward(self, segments: SegmentView) -> Tensor:
        return self.model(self.transformed(segments))

    @property
    def final_calibration(self) -> Calibration:
        return self.model.calibration

    def calibrate(self, scores: Tensor, y: Tensor, trained: Tensor) -> Tensor:
        return self.model.calibrate(scores, y, trained)

    def start(
        self, classes: list[str], train: Labelled, validation: Labelled | None, fitting: Fitting
    ) -> None:
        super().start(classes, train, validation, fitting)
        long = [
            u.duration >= SENTENCE_SECONDS and len(u.segments) + len(u.context) >= SENTENCE_SEGMENTS
            for u in train.segments.utterances
        ]
        self.sentences.fill_(sum(long) >= SENTENCE_SHARE * len(long))
        self.restored()

    def learn(
        self, train: Labelled, validation: Labelled | None, fitting: Fitting
    ) -> Tensor | None:
        model, segments = self.model, train.segments
        # A network that goes on from its weights needs its input to stay as it was.
        if not (fitting.refitting and model.finetunes):
            recall = segments.store.recall
            fitting.fit_transform(self.transform, self.inputs(segments), train.y, recall)
        model.labels = np.array(self.classes)
        rows = self.inputs if model.augments else self.transformed
        examples = Examples(
            rows(segments),
            train.y,
            (self.transformed(validation.segments), validation.y) if validation else None,
            self.transform if model.augments else nn.Identity(),
            [(rows(segments.narrowed()), model.narrow_share)] if self.learns_narrow_band else [],
        )
        return fitting.fit_model(model, examples)
