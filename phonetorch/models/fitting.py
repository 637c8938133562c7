"""What a model is given when it learns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from torch import Tensor, nn

from phonetorch.core.tensor_files import State
from phonetorch.ops.frames import Frames


@dataclass(frozen=True)
class Examples:
    """Training rows `x` and their class numbers `y`.

    Attributes:
        validation: Other speakers' rows, already transformed, and their classes.
        transform: For a model that augments its input, x comes untransformed, with this.
        copies: x as it is in copies of the recordings, each with its share of an epoch.
    """

    x: Any
    y: Tensor
    validation: tuple[Any, Tensor] | None = None
    transform: nn.Module = field(default_factory=nn.Identity)
    copies: Sequence[tuple[Any, float]] = ()

    @property
    def sizes(self) -> tuple[int, int]:
        """The transformed rows' width, and the number of classes."""
        row = (self.x.values if isinstance(self.x, Frames) else self.x)[:1]
        return self.transform(row).shape[1], int(self.y.max()) + 1


class Loops(Protocol):
    """The training loops that a model can ask for. `phonetorch.training` runs them."""

    @property
    def refitting(self) -> bool:
        """Whether the model has been tuned, and now only takes in the validation speakers."""

    @property
    def initial(self) -> State:
        """Weights to start from, for each network that they fit."""

    @property
    def refit_initial(self) -> State:
        """Any that have heard the validation speakers too, from which a refit starts afresh."""

    @property
    def self_taught(self) -> bool:
        """Whether those weights come from self-training."""

    def descend(self, network: Any, examples: Examples, finetuning: bool) -> None:
        """Take gradient steps on a `Network`."""

    def maximize(self, model: Any, examples: Examples) -> None:
        """Run EM on a `Likelihood`."""
