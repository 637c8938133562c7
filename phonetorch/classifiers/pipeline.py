"""One way through: features, pooling, transform and model."""

import numpy as np
import torch
from torch import Tensor, nn

from phonetorch.classifiers.base import Classifier
from phonetorch.classifiers.fitting import Fitting, Labelled
from phonetorch.classifiers.measurements import Imputation
from phonetorch.classifiers.view import SegmentView
from phonetorch.core.errors import InputError
from phonetorch.models.calibration import Calibration
from phonetorch.models.fitting import Examples
from phonetorch.ops.frames import Frames

# A corpus is one of sentences if this share of its recordings has this many seconds and segments.
SENTENCE_SHARE, SENTENCE_SECONDS, SENTENCE_SEGMENTS = 0.9, 1.5, 10
# Among the inputs: the pooled frames of a front end without names, and a segment's length.
SOUND, LENGTH = "the sound", "segment length"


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
        measures = self.features.columns and not self.model.takes_frames
        self.imputation = Imputation() if measures else None
        if not (measures or self.features.listens):
            raise InputError("features=none gives no frames. Choose model=mlp, svm or gmm.")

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
        features = self.features
        parts = [segments.vectors(features, self.deltas, self.pooling)] if features.listens else []
        if self.imputation:
            parts.append(self.imputation(segments.measurements(features)))
        x = parts[0] if len(parts) == 1 else torch.cat(parts, 1)
        shuffled, seed = segments.shuffled
        if not shuffled:
            return x
        chosen = [name == shuffled for name in self._sources(x.shape[1])]
        others = x[np.random.default_rng(seed).permutation(len(x)).tolist()]
        return others.where(torch.tensor(chosen, device=x.device), x)

    @property
    def input_names(self) -> list[str]:
        """What it is given, if any of that has a name."""
        features = self.features
        if self.model.takes_frames or not (features.names or features.columns):
            return []
        heard = [*features.names, LENGTH] if features.names else [SOUND] * features.listens
        return heard + self._column_names

    @property
    def _column_names(self) -> list[str]:
        ours = {*self.features.names, LENGTH, SOUND}
        return [f"{name} (yours)" if name in ours else name for name in self.features.columns]

    def _sources(self, width: int) -> list[str]:
        """The input behind each number. A pooling's parts are like frames, or the length."""
        names, own = self.features.names, 2 * self._column_names
        width -= len(own)
        if not names:
            return [SOUND] * width + own
        frames = Frames.of_sequences([torch.zeros(1, 2 * (self.deltas + 1), device="cpu")])
        sizes = [part.shape[1] for part in self.pooling.pool(frames)]
        parts = ([LENGTH] if size == 1 else names * (size // 2) for size in sizes)
        return [name for part in parts for name in part] + own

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
            if self.imputation:
                self.imputation.estimate(segments.measurements(self.features))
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
