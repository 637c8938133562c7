"""Fitting a classifier: the recursion over nodes and members, and validation speakers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from phonetorch.classifiers import Classifier, Committee, Hierarchy, Pipeline, Speech
from phonetorch.classifiers.provenance import shareable
from phonetorch.core.errors import InputError
from phonetorch.core.tensor_files import State
from phonetorch.data import trees
from phonetorch.data.audio.copies import Heard
from phonetorch.data.limits import check_classes
from phonetorch.data.records import Corpus
from phonetorch.data.splits import Fold
from phonetorch.models.neural.network import Network
from phonetorch.ops.frames import Frames
from phonetorch.training.job import Job
from phonetorch.training.stages import fit_model, fit_transform


@dataclass(frozen=True)
class Labelled:
    speech: Speech
    y: Tensor

    def routed(self, routes: Tensor) -> "Labelled | None":
        """The rows below a node, labelled by the child that they belong to."""
        below = routes[self.y] >= 0
        return Labelled(self.speech[below], routes[self.y][below]) if below.any() else None


def fit_fold(
    classifier: Classifier, corpus: Corpus, speech: Speech, fold: Fold, job: Job
) -> float | None:
    """Tune on the validation rows and then, if they are reusable, take them in too.

    Returns:
        The accuracy on the validation rows, before they were trained on.
    """
    classes = sorted({corpus.labels[row] for row in fold.train.tolist()})
    numbers = {label: number for number, label in enumerate(classes)}
    y = torch.tensor([numbers.get(label, -1) for label in corpus.labels], device=classifier.device)
    train, held = (torch.from_numpy(rows).to(y.device) for rows in (fold.train, fold.validation))
    tuning = Labelled(speech[train], y[train])
    validation = Labelled(speech[held], y[held]) if len(held) else None
    refit = fold.reusable and validation is not None
    _prepare(classifier, classes, tuning, validation, job)
    for pipeline in classifier.pipelines():
        pipeline.adapt(corpus.utterances_of(fold.train))
    opinions = _fit(classifier, tuning, validation, job.within("tune") if refit else job, False)
    if refit:
        everyone = torch.cat([train, held]).sort()[0]
        _fit(classifier, Labelled(speech[everyone], y[everyone]), None, job.within("all"), True)
    return None if opinions is None else float((opinions.argmax(1) == y[held]).double().mean())


def admit(classifier: Classifier, corpus: Corpus, rows: np.ndarray) -> None:
    """Refuse to train on this mask of rows, if they are past a limit. It needs no audio."""
    check_classes(len(set(corpus.labels)))
    parts = classifier.pipelines()
    if isinstance(classifier, Hierarchy):
        parts = [classifier.branch("classifier.nodes", classifier.nodes.get("root", {}))]
    for part in parts:
        part.model.admit(int(rows.sum()))


def remember(classifier: Classifier, corpus: Corpus, fold: Fold, data: dict[str, Any]) -> None:
    """Note what the classifier has heard, and how `data` read it."""
    rows = np.concatenate([fold.train, fold.validation])
    heard = corpus.utterances_of(rows)
    speakers = sorted({u.speaker for u in heard} - {""})
    # A table can choose the channel too.
    channels = {u.own_channel for u in heard if u.channels > 1}
    if len(channels) == 1 and data.get("channel") != "tiers":
        data = data | {"channel": channels.pop()}
    classifier.heard = Heard.of(corpus, rows)
    classifier.provenance = shareable(data, corpus.speakers) | {
        "band": min(classifier.sample_rate / 2, float(np.median([u.band for u in heard]))),
        "narrow_band": all(part.learns_narrow_band for part in classifier.pipelines()),
        "corpus": str(corpus.root),
        "speakers": speakers,
        "speakers_known": corpus.speakers_known,
    }


def _prepare(
    classifier: Classifier,
    classes: list[str],
    train: Labelled,
    validation: Labelled | None,
    job: Job,
) -> None:
    """Give the classifier its classes and, if it is a hierarchy, its tree."""
    for part in (classifier, *classifier.pipelines()):
        part.classes = classes
        part.model.forget()
        part.final_calibration.reset()
    if not isinstance(classifier, Hierarchy):
        return
    if classifier.tree != "learned":
        classifier.grow(classes, trees.load(classifier.tree))
        return
    if validation is None:
        raise InputError("A learned tree needs validation speakers: set data.validation above 0.")
    flat = classifier.branch("classifier")
    flat.classes = classes
    opinions = _fit(flat, train, validation, job.within("confusions"), False)
    assert opinions is not None
    confusions = opinions.new_zeros(len(classes), len(classes))
    confusions.index_add_(0, validation.y, opinions.exp())
    classifier.grow(classes, trees.learn(confusions.cpu().numpy(), classes))


def _fit(
    classifier: Classifier, train: Labelled, validation: Labelled | None, job: Job, again: bool
) -> Tensor | None:
    """Fit, and return the log-probabilities of the validation rows.

    Args:
        again: Whether the classifier has been tuned, and now only takes in more speakers.
    """
    if isinstance(classifier, Pipeline):
        return _fit_pipeline(classifier, train, validation, job, again)
    if isinstance(classifier, Committee):
        members = enumerate(zip(classifier.members, classifier.pipelines(), strict=True))
        # Each member has a seed of its own, so that like members still differ.
        opinions = [
            _fit(m, train, validation, job.within(name, i), again) for i, (name, m) in members
        ]
        if validation is None:
            return None
        scores = classifier.weigh([o for o in opinions if o is not None], validation.y)
        return classifier.calibrate(scores, validation.y, train.y)
    assert isinstance(classifier, Hierarchy)
    for fork, decider in classifier.each():
        routes = classifier.routes(fork)
        below = train.routed(routes)
        assert below is not None
        place = job.within("/".join(fork.path) or "root")
        _fit(decider, below, validation and validation.routed(routes), place, again)
    if validation is None:
        return None
    with torch.no_grad():
        scores = classifier.scores(validation.speech)
    return classifier.calibrate(scores, validation.y, train.y)


def _fit_pipeline(
    pipeline: Pipeline, train: Labelled, validation: Labelled | None, job: Job, again: bool
) -> Tensor | None:
    model = pipeline.model
    # A network that goes on from its weights needs its input to stay as it was.
    finetuning = again and isinstance(model, Network) and model.finetune > 0
    if not finetuning:
        _fit_or_recall_transform(pipeline, train, job)
    held = (pipeline.transformed(validation.speech), validation.y) if validation else None
    model.labels = np.array(pipeline.classes)
    augments = isinstance(model, Network) and model.takes_frames
    rows = pipeline.inputs if augments else pipeline.transformed
    narrow = rows(train.speech.narrowed()) if pipeline.learns_narrow_band else None
    transform = pipeline.transform if augments else None
    return fit_model(model, rows(train.speech), train.y, held, job, transform, finetuning, narrow)


def _fit_or_recall_transform(pipeline: Pipeline, train: Labelled, job: Job) -> None:
    transform, x = pipeline.transform, pipeline.inputs(train.speech)

    def compute() -> State:
        fit_transform(transform, x, train.y, job)
        return transform.state_dict()

    data = [x.values, x.spans] if isinstance(x, Frames) else [x]
    transform.load_state_dict(train.speech.recall(transform, [*data, train.y, job.seed], compute))
