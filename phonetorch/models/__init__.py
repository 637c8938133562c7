"""Models: vectors or frames to log-probabilities (segments, classes)."""

from phonetorch.models.base import Model
from phonetorch.models.gaussian.gmm import GMM
from phonetorch.models.gaussian.hmm import HMM
from phonetorch.models.neural.custom import Custom
from phonetorch.models.neural.mlp import MLP
from phonetorch.models.neural.network import Network
from phonetorch.models.neural.tdnn import TDNN
from phonetorch.models.svm.model import SVM

__all__ = ["GMM", "HMM", "MLP", "SVM", "TDNN", "Custom", "Model", "Network"]
