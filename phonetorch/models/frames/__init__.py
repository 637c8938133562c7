"""The models that score each frame for a recogniser."""

from phonetorch.models.frames.base import FrameModel, FrameScores
from phonetorch.models.frames.hmm import FrameHMM
from phonetorch.models.frames.mlp import FrameMLP
from phonetorch.models.frames.tdnn import FrameTDNN

__all__ = ["FrameHMM", "FrameMLP", "FrameModel", "FrameScores", "FrameTDNN"]
