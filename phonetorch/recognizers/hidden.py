"""A trained TDNN's last hidden layer, as a front end."""

from dataclasses import field
from typing import Any, Literal, Self

import torch
from torch import Tensor
from torch.nn.functional import pad

from phonetorch.core.errors import InputError
from phonetorch.core.tensor_files import State, checksum
from phonetorch.features import FrontEnd, LogMel
from phonetorch.features.base import Recordings
from phonetorch.features.normalization import less_recording_means
from phonetorch.models.neural.convolutional import Convolutional
from phonetorch.models.neural.trunk import Trunk
from phonetorch.ops.device import budget, exact_float32
from phonetorch.ops.threads import spread
from phonetorch.recognizers.stretches import stretches_of
from phonetorch.transforms import Standardize

LENGTH_STEP = 64
# By checksum, so that stages which are rebuilt from their settings get the weights too.
_LENT: dict[str, State] = {}


def _lend(state: State, name: str) -> str:
    _LENT[name] = {key: x.cpu().clone() for key, x in state.items()}
    return name


def part_with(saved: Any, kind: type) -> Any:
    """A saved model's first pipeline whose model is of this kind, or the recogniser, or None."""
    parts = saved.pipelines() if saved.task == "classify" else [saved]
    return next((x for x in parts if isinstance(getattr(x, "model", None), kind)), None)


class Hidden(FrontEnd):
    """`Hidden.of` makes one. A model that is saved with it holds its weights.

    Attributes:
        bands: The settings of the network's own front end.
        sizes: Those of its trunk.
        centring: Whose mean the network has learnt to do without.
    """

    bands: dict[str, Any] = field(default_factory=dict)
    sizes: dict[str, int] = field(default_factory=dict)
    centring: Literal["none", "recording", "speech"] = "none"
    weights: str = ""

    @classmethod
    def of(cls, saved: Any, **settings: Any) -> Self:
        """From a recogniser, or a classifier that has a TDNN.

        Example:
            >>> import phonetorch, torch
            >>> Hidden.of(phonetorch.load("english", "cpu"))(torch.randn(2, 16000)).shape
            torch.Size([2, 51, 192])
        """
        part = part_with(saved, Convolutional)
        plain = part and type(part.features) is LogMel and type(part.transform) is Standardize
        if not (part and plain) or part.features.deltas or part.features.normalize == "speaker":
            raise InputError("As a front end, a run needs a TDNN on logmel, as in experiment=best.")
        mean = getattr(part, "mean", 0 * part.transform.mean)
        state = (
            part.model.lendable() | part.transform.state_dict(prefix="scaling.") | {"mean": mean}
        )
        name = _lend(state, checksum(state, ""))
        centring: Any = part.features.normalize
        centring = "speech" if saved.task == "recognize" and centring != "none" else centring
        return cls(
            bands=part.features.settings() | {"normalize": "none", "columns": ()},
            sizes=part.model.trunk_sizes,
            centring=centring,
            weights=name,
            **settings,
        )

    def setup(self) -> None:
        if not self.weights:
            raise InputError("Name the network, as in features=english or features=outputs/mine.")
        self.front_end, self.scaling, self.mean = (
            LogMel(**self.bands),
            Standardize(),
            self.unfitted(),
        )
        with torch.random.fork_rng([]):
            self.trunk = Trunk(self.front_end.bands, **self.sizes).requires_grad_(False)
        if self.weights in _LENT:
            self.load_state_dict(_LENT[self.weights])

    def lend(self) -> None:
        """Let front ends that are built from these settings have these weights."""
        _lend(self.state_dict(), self.weights)

    @property
    def input_rate(self) -> int:
        return self.front_end.sample_rate

    @property
    def step(self) -> int:
        return self.front_end.step * self.trunk.stride

    def stream(self, recordings: Recordings) -> tuple[Tensor, Tensor]:
        values, lengths = self.front_end.stream(recordings)
        if self.centring == "recording":
            values = less_recording_means(values, lengths)
        with exact_float32():
            heard = list(spread(self._hear, values.split(lengths.tolist()), self.device))
        return torch.cat(heard), lengths.new_tensor(list(map(len, heard)))

    def _hear(self, values: Tensor) -> Tensor:
        if self.centring == "speech":
            stretches = stretches_of(0, values, values, 1.0)
            values = torch.cat([stretch.normalized(self.mean).values for stretch in stretches])
        stride, reach, size = (
            self.trunk.stride,
            self.trunk.reach,
            budget(self.device).network_frames,
        )
        padded = pad(self.scaling(values).T, (reach, reach + LENGTH_STEP), "replicate").T
        parts = []
        for first in range(0, len(values), size):
            count = min(size, len(values) - first)
            block = padded[first : first + count + 2 * reach + -count % LENGTH_STEP].contiguous()
            parts.append(self.trunk(block[None])[0, reach // stride :][: -(-count // stride)])
        return torch.cat(parts)
