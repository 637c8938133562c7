"""Front ends: waveforms (batch, samples) to frames (batch, frames, dims)."""

from phonetorch.features.base import FrontEnd
from phonetorch.features.dwt import DWT
from phonetorch.features.fble import FBLE
from phonetorch.features.formants import Formants
from phonetorch.features.lpcc import LPCC
from phonetorch.features.mellin import MellinMFCC, MellinPLP
from phonetorch.features.mfcc import MFCC, LogMel
from phonetorch.features.none import NoFeatures
from phonetorch.features.plp import PLP
from phonetorch.features.pretrained import Pretrained
from phonetorch.features.spectral import Spectral

__all__ = [
    "DWT",
    "FBLE",
    "LPCC",
    "MFCC",
    "PLP",
    "Formants",
    "FrontEnd",
    "LogMel",
    "MellinMFCC",
    "MellinPLP",
    "NoFeatures",
    "Pretrained",
    "Spectral",
]
