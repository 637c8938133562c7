"""What all stages share: checked settings, a description, and state that loads at any size."""

from collections.abc import Hashable
from dataclasses import dataclass, fields
from typing import Any, ClassVar, NamedTuple, Self, dataclass_transform

import numpy as np
import torch
from torch import Tensor, nn

from phonetorch.core.errors import InputError
from phonetorch.core.registry import key_of, name_of
from phonetorch.core.settings import check_fields
from phonetorch.core.tensor_files import checksum


class Resizable(nn.Module):
    """A module whose buffers take their shapes from a fit, or from the state that is loaded."""

    @staticmethod
    def unfitted() -> Tensor:
        """A buffer that stays empty until then."""
        return nn.Buffer(torch.empty(0))

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *rest: Any) -> None:
        # torch documents this method as the one for subclasses to override.
        for name, buffer in list(self.named_buffers(recurse=False)):
            if prefix + name in state:
                setattr(self, name, state[prefix + name].to(buffer.device, copy=True))
        self.restored()
        super()._load_from_state_dict(state, prefix, *rest)

    def restored(self) -> None:
        """Called once this module's buffers are loaded, and before its children are."""

    def consistent(self) -> bool:
        """Whether the loaded buffers' sizes fit each other, as they do unless a file was edited."""
        return True


class StageKey(NamedTuple):
    """Two stages with equal keys compute the same. `state` is a digest of any weights."""

    kind: type
    settings: Hashable
    device: torch.device
    state: str


@dataclass_transform(kw_only_default=True, eq_default=False)
class Stage(Resizable):
    """A torch module whose annotated class attributes are its settings, as in a dataclass."""

    group: ClassVar[str]

    def __init_subclass__(cls) -> None:
        dataclass(eq=False, repr=False, kw_only=True)(cls)

    def __new__(cls, *args: Any, **settings: Any) -> Self:
        # The generated __init__ assigns settings at once, and some of them are modules.
        self = super().__new__(cls)
        nn.Module.__init__(self)
        self._anchor = self.constant(torch.empty(0))
        return self

    def __post_init__(self) -> None:
        check_fields(self, key_of(self.group))
        self.setup()
        self.eval()

    def setup(self) -> None:
        """Create buffers and children from the settings."""

    @staticmethod
    def constant(value: Tensor) -> Tensor:
        """A float32 buffer that follows from the settings, and so is not saved."""
        return nn.Buffer(value.float().contiguous(), persistent=False)

    @property
    def device(self) -> torch.device:
        return self.get_buffer("_anchor").device

    def settings(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}  # type: ignore[arg-type]

    def describe(self) -> dict[str, Any]:
        """The name and settings as plain data, from which `registry.build` makes a fresh twin."""
        plain = {k: v.describe() if isinstance(v, Stage) else v for k, v in self.settings().items()}
        return {"name": name_of(self.group, type(self)), **plain}

    def key(self) -> StageKey:
        state = checksum(weights, "") if (weights := self.state_dict()) else ""
        return StageKey(type(self), _frozen(self.settings()), self.device, state)

    def extra_repr(self) -> str:
        plain = {k: v for k, v in self.settings().items() if not isinstance(v, Stage)}
        return ", ".join(f"{name}={value!r}" for name, value in plain.items())

    def vectors(self, x: Any, dims: int) -> Tensor:
        """An array or tensor as float32 on this device, checked against the fitted width."""
        if not dims:
            raise InputError(f"This {type(self).__name__} is not fitted: call phonetorch.fit.")
        x = as_float32(x, self.device)
        if x.ndim == 0 or x.shape[-1] != dims:
            raise InputError(f"Expected rows of {dims} numbers, got shape {tuple(x.shape)}.")
        return x


def _frozen(value: Any) -> Hashable:
    if isinstance(value, Tensor | np.ndarray):
        value = value.tolist()
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, list | tuple):
        return tuple(map(_frozen, value))
    return value if isinstance(value, Hashable) else repr(value)


def as_float32(x: Any, device: torch.device) -> Tensor:
    if not isinstance(x, Tensor):
        x = torch.from_numpy(np.require(x, np.float32, ["C", "W"]))
    return x.to(device, torch.float32)


def require_finite(x: Tensor) -> None:
    if x.numel() and not bool(torch.stack(x.aminmax()).isfinite().all()):
        row = int((~x.isfinite()).reshape(len(x), -1).any(1).nonzero()[0])
        raise InputError(f"Row {row} of the input holds NaN or infinity.")
