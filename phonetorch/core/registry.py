"""The table of names. Configs and saved models can only name what stands here."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

from phonetorch.core.errors import InputError, alternatives
from phonetorch.core.settings import construct

# A string is a class in this package, imported on first use.
TABLE: dict[str, dict[str, str | type]] = {
    "features": {
        "lpcc": "features.lpcc.LPCC",
        "fble": "features.fble.FBLE",
        "mfcc": "features.mfcc.MFCC",
        "logmel": "features.mfcc.LogMel",
        "plp": "features.plp.PLP",
        "mellin_mfcc": "features.mellin.MellinMFCC",
        "mellin_plp": "features.mellin.MellinPLP",
        "dwt": "features.dwt.DWT",
        "formants": "features.formants.Formants",
        "pretrained": "features.pretrained.Pretrained",
        "hidden": "recognizers.hidden.Hidden",
        "none": "features.none.NoFeatures",
    },
    "pooling": {
        "segmental": "pooling.segmental.Segmental",
        "mean": "pooling.mean.Mean",
        "context": "pooling.context.Context",
    },
    "transform": {
        "none": "transforms.linear.Standardize",
        "lda": "transforms.lda.LDA",
        "pca": "transforms.pca.PCA",
        "ica": "transforms.ica.ICA",
        "kpca": "transforms.kernel.KernelPCA",
        "klda": "transforms.kernel.KernelLDA",
    },
    "model": {
        "mlp": "models.neural.mlp.MLP",
        "gmm": "models.gaussian.gmm.GMM",
        "hmm": "models.gaussian.hmm.HMM",
        "svm": "models.svm.model.SVM",
        "tdnn": "models.neural.tdnn.TDNN",
        "custom": "models.neural.custom.Custom",
    },
    "classifier": {
        "flat": "classifiers.pipeline.Pipeline",
        "hierarchy": "classifiers.hierarchy.Hierarchy",
        "committee": "classifiers.committee.Committee",
    },
    "frame model": {
        "hmm": "models.frames.hmm.FrameHMM",
        "mlp": "models.frames.mlp.FrameMLP",
        "tdnn": "models.frames.tdnn.FrameTDNN",
    },
    "aligner": {"hmm": "recognizers.aligner.Aligner"},
    "recognizer": {"hybrid": "recognizers.recognizer.Recognizer"},
}
STAGES = ("features", "pooling", "transform", "model")
# The settings of each group that are stages themselves, and the group of each.
PARTS = {
    "classifier": dict(zip(STAGES, STAGES, strict=True)),
    "aligner": {"features": "features"},
    "recognizer": {
        "features": "features",
        "transform": "transform",
        "model": "frame model",
        "rescorer": "classifier",
    },
}


def key_of(group: str) -> str:
    """What the group's settings start with: a frame model is chosen as `model`."""
    return group.split()[-1]


def register(group: str, name: str, stage: type) -> None:
    """Make a class of your own a choice, such as `features=NAME`, and let `load` rebuild it."""
    if group not in TABLE:
        raise InputError(f'There is no group "{group}". {alternatives(group, TABLE)}')
    if getattr(stage, "group", None) != group:
        raise InputError(f"{stage.__name__} must derive from the base class of {group}.")
    if isinstance(TABLE[group].get(name), str):
        raise InputError(f"{group}={name} is built in. Choose another name.")
    TABLE[group][name] = stage


def lookup(group: str, name: str) -> Any:
    if not isinstance(name, str) or name not in TABLE[group]:
        raise InputError(
            f"{key_of(group)}={name} is unknown. {alternatives(name, TABLE[group])} "
            "A stage of your own needs phonetorch.register first."
        )
    entry = TABLE[group][name]
    if not isinstance(entry, str):
        return entry
    module, _, kind = entry.rpartition(".")
    return getattr(import_module(f"phonetorch.{module}"), kind)


def name_of(group: str, stage: type) -> str:
    path = f"{stage.__module__}.{stage.__name__}".removeprefix("phonetorch.")
    for name, entry in TABLE[group].items():
        if entry is stage or entry == path:
            return name
    raise InputError(f'{stage.__name__} has no name: call phonetorch.register("{group}", ...).')


def build(group: str, description: Mapping[str, Any]) -> Any:
    """Create an unfitted stage from its name and settings: the inverse of `Stage.describe`."""
    settings = dict(description)
    kind = lookup(group, settings.pop("name", None))
    parts = PARTS.get(group, {}).items()
    settings |= {name: build(own, settings[name]) for name, own in parts if settings.get(name)}
    return construct(kind, settings, key_of(group))
