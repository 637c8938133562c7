"""The multilayer perceptron."""

from collections.abc import Sequence
from itertools import pairwise
from typing import ClassVar, Literal

import torch
from torch import Tensor, nn

from phonetorch.core.settings import Share, Width
from phonetorch.core.tensor_files import State
from phonetorch.models.neural.network import Dropout, Network
from phonetorch.ops.device import budget
from phonetorch.ops.products import FastLinear

ACTIVATIONS = {"gelu": nn.GELU, "relu": nn.ReLU, "sigmoid": nn.Sigmoid, "tanh": nn.Tanh}


class MLP(Network):
    """Fully connected layers with dropout.

    Attributes:
        hidden: The width of the hidden layer, or of each of several.
        input_dropout: Dropout on the input, beside `dropout` after each hidden layer.

    Example:
        >>> import phonetorch, torch
        >>> x, y = torch.randn(90, 6), torch.arange(90) % 3
        >>> phonetorch.fit(MLP(hidden=8, epochs=1), x, y)(x).shape
        torch.Size([90, 3])
    """

    replays: ClassVar[bool] = True

    hidden: Width | Sequence[Width] = (512, 512)
    activation: Literal["gelu", "relu", "sigmoid", "tanh"] = "gelu"
    dropout: Share = 0.3
    input_dropout: Share = 0.1
    narrow_band: Share = 0.2

    def build(self) -> None:
        self.layers = self.perceptron(self.dims, self.classes)

    def perceptron(self, inputs: int, outputs: int) -> nn.Sequential:
        widths = [inputs, *(self.hidden if isinstance(self.hidden, Sequence) else [self.hidden])]
        layers = nn.Sequential(Dropout(self.input_dropout))
        for sizes in pairwise(widths):
            layer = FastLinear(*sizes), ACTIVATIONS[self.activation](), Dropout(self.dropout)
            layers.extend(nn.Sequential(*layer))
        return layers.append(FastLinear(widths[-1], outputs))

    def lendable(self) -> State:
        return self.layers[:-1].state_dict(prefix="layers.")

    def scores(self, x: Tensor) -> Tensor:
        if self.training:
            return self.layers(x)
        blocks = x.split(budget(x.device).network_rows)
        return torch.cat([self.layers(block) for block in blocks])
