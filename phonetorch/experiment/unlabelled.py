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
    raise InputError("data.unlabelled serves a TDNN with transform=none, as in experiment=best.")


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
    tuned, _, heard = fold.recordings()
    train = tuned if tuned.size else heard
    others = np.setdiff1d(np.union1d(*fold.utterances[1:]), train)
    usable = apart_from(dataset.unlabelled, [utterances[i] for i in others])
    if not usable:
        raise InputError("data.unlabelled has only test and validation speakers. Add others.")
    log.info("Learning from %s without labels", counted(len(usable), "recording"))
    features, model = part.features, part.model
    assert isinstance(model, Convolutional)

    def weights(numbers: np.ndarray, own: Fitter) -> State:
        labelled = [(utterances[i], scripts[i]) for i in numbers]
        return self_trained(features, model, labelled, usable, own)

    fitter = replace(fitter, initial=weights(train, fitter), self_taught=True)
    if len(heard) == len(train):
        return fitter
    # A second round takes in the validation speakers, and labels the recordings better.
    return replace(fitter, refit_initial=weights(heard, fitter.within("again")))
