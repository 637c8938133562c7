"""`phonetorch.fit`."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from phonetorch.classifiers import Classifier, SegmentView
from phonetorch.core.errors import InputError
from phonetorch.core.settings import Devices, Whole, check_fields
from phonetorch.core.stage import Stage, as_float32, require_finite
from phonetorch.data.audio.sounds import listened
from phonetorch.data.download import downloads_folder
from phonetorch.data.lexicons import PHONES, Lexicon, source_names
from phonetorch.data.limits import check_classes
from phonetorch.data.records import Corpus
from phonetorch.data.scripts import scripts_of
from phonetorch.data.splits import Splitting
from phonetorch.features.store import FeatureStore
from phonetorch.models.base import Model
from phonetorch.models.fitting import Examples
from phonetorch.ops.device import choose_device
from phonetorch.ops.frames import Frames
from phonetorch.recognizers import Aligner, Recognizer
from phonetorch.recognizers.tokens import Counting
from phonetorch.training import aligners, recognizers
from phonetorch.training.arguments import idle_reason
from phonetorch.training.classifiers import admit, fit_fold, remember
from phonetorch.training.fitter import Fitter
from phonetorch.training.speaker_ranking import SpeakerRanking
from phonetorch.transforms.base import Transform


@dataclass
class _Settings:
    seed: Whole
    devices: Devices

    def __post_init__(self) -> None:
        check_fields(self, "")


def fit[Fitted: Stage](
    stage: Fitted,
    x: Any,
    y: Any = None,
    *,
    validation: tuple[Any, Any] | None = None,
    seed: int = 0,
    device: str | torch.device | None = None,
    devices: int = 1,
    trainer: Any = None,
    lexicon: Any = None,
) -> Fitted:
    """Fit a model, a transform, a classifier, an aligner or a recogniser in place, and return it.

    Args:
        x: Rows (n, dims) as a tensor or array. A frame model takes a list of arrays
            (frames, dims), or `Frames`. A classifier takes a corpus, and leaves its test split out.
        y: A label of any kind for each row. Most transforms need none.
        validation: Other speakers' (x, y), which stop a network and calibrate a model.
        device: By default that of a tensor x, and otherwise a GPU if there is one.
        devices: How many processes train a network, GMM or HMM together.
        trainer: An unused Lightning Trainer for those models, which then sets the devices. Its
            `max_epochs` overrides the model's epochs.
        lexicon: As `data.lexicon`, for a corpus that is read with `transcripts=True`.

    Example:
        >>> from phonetorch.models import SVM
        >>> fit(SVM(), [[0.0], [1.0], [4.0], [5.0]], ["a", "a", "b", "b"]).predict([[4.2]])
        array(['b'], dtype='<U1')
    """
    _Settings(seed, devices)
    trainers = None if trainer is None else _given(trainer, stage, devices)
    fitter = Fitter(seed=seed, devices=devices, trainers=trainers)
    if isinstance(stage, Classifier) and not (y is None and validation is None):
        raise InputError("A corpus holds its labels and its dev split. Leave y and validation out.")
    if trainer is not None:
        if device and choose_device(device).type != trainer.strategy.root_device.type:
            raise InputError("The trainer sets another device. Leave device out.")
        device = trainer.strategy.root_device
    given = x.values if isinstance(x, Frames) else x
    stage.to(choose_device(device or (given.device if isinstance(given, Tensor) else "auto")))
    if isinstance(stage, Classifier) and isinstance(x, Corpus):
        admit(stage, x, np.array([u.split in (None, "train") for u, _ in x.rows]))
        x = replace(x, utterances=listened(x.utterances))
        fold = Splitting().everyone(x, SpeakerRanking(x))
        fit_fold(stage, x, SegmentView.of(x.utterances), fold, fitter)
        remember(stage, x, fold, {})
        return stage
    if isinstance(stage, Recognizer) and isinstance(x, Corpus):
        _fit_recognizer(stage, x, lexicon, fitter)
        return stage
    if isinstance(stage, Aligner) and isinstance(x, Corpus):
        _fit_aligner(stage, x, lexicon, fitter)
        return stage
    if not isinstance(stage, Model | Transform):
        raise InputError(
            "fit takes a model or a transform with rows, or a classifier with a corpus."
        )
    if y is None and (isinstance(stage, Model) or stage.needs_labels):
        raise InputError(f"{type(stage).__name__} needs labels: fit(stage, x, y).")
    rows, labels = _checked(stage, x, y)
    names, numbers = np.unique(labels, return_inverse=True)
    classes = torch.from_numpy(numbers).to(stage.device)
    if isinstance(stage, Transform):
        fitter.fit_transform(stage, rows, classes)
        return stage
    if len(names) < 2:
        raise InputError("A model needs two classes or more.")
    check_classes(len(names))
    held = None
    if validation:
        held_rows, held_labels = _checked(stage, *validation)
        known = np.isin(held_labels, names)
        if not known.any():
            raise InputError("No validation row has a label that the training rows have.")
        found = torch.from_numpy(np.searchsorted(names, held_labels[known])).to(stage.device)
        held = held_rows[torch.from_numpy(known).to(stage.device)], found
    stage.forget()
    stage.labels = names
    fitter.fit_model(stage, Examples(rows, classes, held))
    return stage


def _fit_aligner(aligner: Aligner, corpus: Corpus, lexicon: Any, fitter: Fitter) -> None:
    if not lexicon or fitter.devices > 1:
        raise InputError('An aligner trains on one device, and needs a lexicon="english" or such.')
    sources = source_names(lexicon)
    scripts = scripts_of(corpus.utterances, Lexicon(sources, downloads_folder()))
    heard = [number for number, u in enumerate(corpus.utterances) if u.split != "test"]
    aligners.fit_aligner(aligner, FeatureStore(corpus.utterances), heard, scripts, fitter)
    aligners.remember(aligner, corpus, heard, {"lexicon": sources})


def _fit_recognizer(recognizer: Recognizer, corpus: Corpus, lexicon: Any, fitter: Fitter) -> None:
    if not lexicon and any(u.transcript and not u.segments for u in corpus.utterances):
        raise InputError('Transcripts need a lexicon="english" or such.')
    sources = source_names(lexicon or [])
    corpus = replace(corpus, utterances=listened(corpus.utterances))
    scripts = scripts_of(corpus.utterances, Lexicon(sources or [PHONES], downloads_folder()))
    material = recognizers.Material(FeatureStore(corpus.utterances), scripts, Counting())
    heard, _ = recognizers.fit_recognizer(
        recognizer, material, Splitting().everyone(corpus), fitter
    )
    recognizers.remember(recognizer, corpus, heard, {"lexicon": sources})


def _given(trainer: Any, stage: Stage, devices: int) -> Any:
    from phonetorch.training.trainers import GivenTrainer

    if devices != 1:
        raise InputError("Give devices to your Trainer, not to fit.")
    given = GivenTrainer(trainer)
    parts: list[Any] = [stage.model if isinstance(stage, Recognizer) else stage]
    if isinstance(stage, Classifier):
        parts = [pipeline.model for pipeline in stage.planned_pipelines()]
    if reason := idle_reason(given.settings, [getattr(part, "loop", None) for part in parts]):
        raise InputError(reason)
    return given


def _checked(stage: Model | Transform, x: Any, y: Any) -> tuple[Tensor | Frames, np.ndarray]:
    rows: Tensor | Frames
    if isinstance(stage, Model) and stage.takes_frames:
        rows = (x if isinstance(x, Frames) else Frames.of_sequences(x)).to(stage.device)
        require_finite(rows.values)
    else:
        rows = as_float32(x, stage.device).detach()
        if rows.ndim != 2 or not rows.numel():
            raise InputError(f"Expected rows of shape (n, dims), got {tuple(rows.shape)}.")
        require_finite(rows)
    labels = (
        np.zeros(len(rows)) if y is None else np.asarray(y.cpu() if isinstance(y, Tensor) else y)
    )
    if labels.shape != (len(rows),):
        raise InputError(
            f"Expected {len(rows)} labels, one for each row, got shape {labels.shape}."
        )
    if (labels != labels).any():
        raise InputError("The labels hold NaN.")
    return rows, labels
