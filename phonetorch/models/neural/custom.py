"""Any torch module of the user's own, as a model."""

import json
from dataclasses import field
from inspect import signature
from typing import Any, Literal

import torch
from torch import Tensor, nn

from phonetorch.core.errors import InputError
from phonetorch.core.settings import NonNegative, Positive
from phonetorch.core.targets import TARGET
from phonetorch.models.neural.network import Network
from phonetorch.ops.device import budget
from phonetorch.ops.frames import Frames
from phonetorch.ops.runs import runs_within

TRIAL_FRAMES = 100


class Custom(Network):
    """Trains `Net(inputs, outputs, **settings)`, whose output is scores (batch, outputs).

    Attributes:
        net: The class or, with settings, `{"_target_": Net, "width": 32}`.
        input: With "vectors", the module is called on pooled segments (batch, inputs). With
            "frames", on each segment's frames (batch, time, inputs), padded with zeros, and
            their lengths (batch).

    Example:
        >>> import phonetorch, torch
        >>> x, y = torch.eye(3).repeat(20, 1), ["a", "i", "u"] * 20
        >>> phonetorch.fit(Custom(net=torch.nn.Linear, learning_rate=0.1), x, y).predict(x[:3])
        array(['a', 'i', 'u'], dtype='<U1')
    """

    net: dict[str, Any] | type = field(default_factory=dict)
    input: Literal["vectors", "frames"] = "vectors"
    learning_rate: Positive = 0.003
    weight_decay: NonNegative = 0.1

    def setup(self) -> None:
        super().setup()
        self.net = dict(self.net) if isinstance(self.net, dict) else {TARGET: self.net}
        self.keywords = dict(self.net)
        self.kind = self.keywords.pop(TARGET, None)
        if not (isinstance(self.kind, type) and issubclass(self.kind, nn.Module)):
            raise InputError(
                "model=custom needs a subclass of nn.Module, as in model.net._target_=mine.Net. "
                "In Python, give the class itself: Custom(net=Net)."
            )
        try:
            signature(self.kind).bind(1, 1, **self.keywords)
            json.dumps(self.keywords)
        except TypeError as error:
            raise InputError(
                f"{self.kind.__name__} is called with the input's width, the number of classes and "
                f"model.net's other settings, which must be plain values: {error}."
            ) from None

    @property
    def takes_frames(self) -> bool:  # type: ignore[override]
        return self.input == "frames"

    def gains_from_bfloat16(self) -> bool:
        """Not every layer stands it, so it is left to `trainer.precision`."""
        return False

    def build(self) -> None:
        self.module = self.kind(self.dims, self.classes, **self.keywords).eval()
        try:
            signature(self.module.forward).bind(*[None] * (1 + self.takes_frames))
        except TypeError:
            raise InputError(
                f"{self.kind.__name__}.forward must take the rows with model.input=vectors, and "
                f"the frames and their lengths with model.input=frames. It is now {self.input}."
            ) from None
        # A first call also gives lazy layers their sizes.
        with torch.no_grad():
            if self.takes_frames:
                lengths = torch.full((2,), TRIAL_FRAMES)
                output = self.module(torch.zeros(2, TRIAL_FRAMES, self.dims), lengths)
            else:
                output = self.module(torch.zeros(2, self.dims))
        found = tuple(output.shape) if isinstance(output, Tensor) else type(output).__name__
        if found != (2, self.classes):
            raise InputError(
                f"{self.kind.__name__} must return scores of shape (batch, {self.classes}). "
                f"For a batch of 2 it returns {found}."
            )

    def scores(self, x: Any) -> Tensor:
        if self.training:
            return self._on_frames(x) if self.takes_frames else self.module(x)
        room = budget(self.device)
        if not self.takes_frames:
            return torch.cat([self.module(block) for block in x.split(room.network_rows)])
        # Segments of like length go together, and so need little padding.
        lengths, order = x.lengths.sort()
        blocks = (x[order[part]] for part in runs_within(lengths, room.network_frames))
        return torch.cat([self._on_frames(block) for block in blocks])[order.argsort()]

    def _on_frames(self, x: Frames) -> Tensor:
        lengths = x.lengths
        time = torch.arange(int(lengths.max()), device=lengths.device)
        values = x.values[x.clamp(x.spans[:, :1] + time)]
        return self.module(values * (time < lengths[:, None])[..., None], lengths)
