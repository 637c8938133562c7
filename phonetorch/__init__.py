"""Train, compare and apply phoneme classifiers.

Names are imported on first use, so reading a corpus loads no torch, and labelling with a saved
model loads neither Lightning nor Hydra.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from phonetorch.artifact import load, save
    from phonetorch.core.errors import InputError
    from phonetorch.core.registry import register
    from phonetorch.data import read_corpus
    from phonetorch.training.api import fit

__version__ = "0.1.0"
__all__ = ["InputError", "fit", "load", "read_corpus", "register", "save"]

_HOMES = {
    "InputError": "core.errors",
    "fit": "training.api",
    "load": "artifact",
    "read_corpus": "data",
    "register": "core.registry",
    "save": "artifact",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'phonetorch' has no attribute '{name}'")
    return getattr(import_module(f"phonetorch.{_HOMES[name]}"), name)
