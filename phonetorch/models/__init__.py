"""Models: vectors or frames to log-probabilities (segments, classes)."""

from phonetorch.models.base import Model
from phonetorch.models.gmm import GMM
from phonetorch.models.hmm import HMM
from phonetorch.models.mlp import MLP
from phonetorch.models.network import Network
from phonetorch.models.svm.model import SVM
from phonetorch.models.tdnn import TDNN

__all__ = ["GMM", "HMM", "MLP", "SVM", "TDNN", "Model", "Network"]
