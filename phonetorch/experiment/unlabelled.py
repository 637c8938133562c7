"""`data.unlabelled`: what each fold's TDNN starts from."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from phonetorch.classifiers import Classifier
from phonetorch.core.errors import InputError, counted
from phonetorch.core.tensor_files import State
from phonetorch.data.lexicons import PHONES, Lexicon
from phonetorch.data.scripts import Script, scripts_of
from phonetorch.data.splits import Fold
from phonetorch.experiment.dataset import Dataset
from phonetorch.models.neural.convolutional import Convolutional
from phonetorch.recognizers import Recognizer
from phonetorch.training.fitter import Fitter
from phonetorch.training.self_training import apart_from, self_trained
from phonetorch.transforms import Standardize

log = logging.getLogger("phonetorch")


def learner(design: Classifier | Recognizer) -> Classifier | Recognizer:
    """The part that can learn from unlabelled speech."""
    for part in design.planned_pipelines() if isinstance(design, Classifier) else [design]:
        if isinstance(part.model, Convolutional) and isinstance(part.transform, Standardize):
            return part
    raise InputError("data.unlabelled serves a TDNN with transform=none. Choose model=tdnn.")


def _wholly_in(rows: np.ndarray, recordings: np.ndarray, dataset: Dataset) -> list[int]:
    """A recogniser learns whole recordings, also the rows that a fold keeps out of training."""
    allowed = set(rows.tolist())
    return [i for i in recordings.tolist() if allowed.issuperset(dataset.corpus.ranges[i])]


def taught(
    design: Classifier | Recognizer,
    dataset: Dataset,
    fold: Fold,
    fitter: Fitter,
    scripts: Sequence[Script] | None = None,
) -> Fitter:
    """The fitter, with the weights that this fold's training and unlabelled speech give."""
    if not dataset.data.get("unlabelled"):
        return fitter
    utterances, part = dataset.corpus.utterances, learner(design)
    scripts = scripts or scripts_of(utterances, Lexicon([PHONES], dataset.cache.folder))
    if fitter.initial and not any(name.startswith("trunk.") for name in fitter.initial):
        raise InputError("With data.unlabelled, init must give a TDNN. Add model=tdnn.")
    tuned, _, heard = fold.recordings()
    train = _wholly_in(fold.train, tuned if tuned.size else heard, dataset)
    everyone = _wholly_in(np.union1d(fold.train, fold.validation), heard, dataset)
    if not train:
        raise InputError(
            "data.unlabelled needs a labelled recording that is all for training. Add recordings, "
            "or set data.validation=0."
        )
    others = np.setdiff1d(np.union1d(*fold.utterances[1:]), train)
    usable = apart_from(dataset.unlabelled, [utterances[i] for i in others])
    if not usable:
        raise InputError("data.unlabelled has only test and validation speakers. Add others.")
    log.info("Learning from %s without labels", counted(len(usable), "recording"))
    if left := len(dataset.unlabelled) - len(usable):
        log.info("  Recordings by test or validation speakers are left out (%d)", left)
    features, model = part.features, part.model
    assert isinstance(model, Convolutional)

    def weights(numbers: list[int], own: Fitter) -> State:
        labelled = [(utterances[i], scripts[i]) for i in numbers]
        return self_trained(features, model, labelled, usable, own)

    fitter = replace(fitter, initial=weights(train, fitter), self_taught=True)
    if len(everyone) == len(train):
        return fitter
    # A second round takes in the validation speakers, and labels the recordings better.
    return replace(fitter, refit_initial=weights(everyone, fitter.within("again")))
