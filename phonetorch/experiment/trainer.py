"""Each fit's Trainer, callbacks and loggers, instantiated from the config."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from inspect import signature
from itertools import count
from pathlib import Path
from typing import Any

from hydra.errors import InstantiationException
from hydra.utils import instantiate

from phonetorch.core.errors import InputError, alternatives
from phonetorch.core.process import import_named
from phonetorch.core.settings import Devices, check_fields
from phonetorch.core.targets import TARGET, targets
from phonetorch.training.arguments import COSMETIC, check_arguments, idle_reason
from phonetorch.training.context import FitContext

LIGHTNINGS_TRAINER = "lightning.pytorch.Trainer"


@dataclass(frozen=True)
class TrainerConfig:
    """Calling it gives what `FitContext.trainers` must.

    Attributes:
        arguments: Those of the Trainer that were given, but for `devices`.
        callbacks: By name, each with a `_target_`. Likewise `loggers`.
    """

    kind: str
    devices: Devices
    arguments: dict[str, Any]
    callbacks: dict[str, Any]
    loggers: dict[str, Any]

    @classmethod
    def of(cls, *sections: dict[str, Any] | None) -> "TrainerConfig":
        """From the sections trainer, callbacks and logger. What is null there is left out."""
        arguments, callbacks, loggers = (
            {name: value for name, value in (section or {}).items() if value is not None}
            for section in sections
        )
        kind, devices = arguments.pop(TARGET, LIGHTNINGS_TRAINER), arguments.pop("devices", 1)
        return cls(kind, devices, arguments, callbacks, loggers)

    def __post_init__(self) -> None:
        check_fields(self, "trainer")
        check_arguments(self.arguments)
        for group, parts in ("callbacks", self.callbacks), ("logger", self.loggers):
            for name, part in parts.items():
                if not (isinstance(part, dict) and TARGET in part):
                    raise InputError(
                        f"{group}.{name} needs a class: +{group}.{name}.{TARGET}=CLASS."
                    )

    def check(self) -> None:
        """Refuse a name that the Trainer lacks, or a class that is not there, before any work."""
        if self.arguments:
            kinds = map(import_named, (LIGHTNINGS_TRAINER, self.kind))
            known = {name for kind in kinds for name in signature(kind).parameters}
            for name in self.arguments.keys() - known:
                raise InputError(f"trainer.{name} is not a setting. {alternatives(name, known)}")
        for name, callback in self.callbacks.items():
            _instantiate(callback, f"callbacks.{name}", "lightning.pytorch.Callback")

    def idle_reason(self, loops: Collection[str | None]) -> str | None:
        names = [f"trainer.{name}" for name in self.arguments]
        return idle_reason([*names, *(f"callbacks.{name}" for name in self.callbacks)], loops)

    @property
    def decisive(self) -> dict[str, Any]:
        """What can change a result."""
        arguments = {k: v for k, v in self.arguments.items() if k not in COSMETIC}
        own_kind = {TARGET: self.kind} if self.kind != LIGHTNINGS_TRAINER else {}
        return {
            "devices": self.devices,
            "trainer": arguments | own_kind,
            "callbacks": self.callbacks,
        }

    @property
    def classes(self) -> list[Any]:
        return [import_named(name) for name in targets(self.decisive)]

    def __call__(self, context: FitContext) -> partial:
        if context.logs:
            _set_aside(context.logs / context.name / "metrics.csv")
        arguments = _instantiate(self.arguments, "trainer") if self.arguments else {}
        callbacks = [_instantiate(x, f"callbacks.{name}") for name, x in self.callbacks.items()]
        loggers = [
            _instantiate(_placed(x, context), f"logger.{name}", "lightning.pytorch.loggers.Logger")
            for name, x in self.loggers.items()
        ]
        if self.arguments.get("barebones"):
            loggers = []
        return partial(
            import_named(self.kind), **arguments, callbacks=callbacks, logger=loggers or False
        )


def _set_aside(table: Path) -> None:
    """Lightning's CSV logger would delete what an interrupted fit has written."""
    if table.exists():
        names = (table.with_stem(f"{table.stem}_{number}") for number in count(1))
        table.rename(next(path for path in names if not path.exists()))


def _placed(logger: dict[str, Any], context: FitContext) -> dict[str, Any]:
    """The logger's settings, with a run for this fit, by default in the run's folder."""
    place = {"name": context.name}
    if "name" in logger:
        logger = logger | {"name": f"{logger['name']}/{context.name}"}
    if "save_dir" not in logger:
        place |= {"save_dir": str(context.logs), "version": ""}
    takes = signature(import_named(logger[TARGET])).parameters
    return {name: value for name, value in place.items() if name in takes} | logger


def _instantiate(settings: dict[str, Any], place: str, base: str | None = None) -> Any:
    for name in targets(settings):
        import_named(name)
    try:
        made = instantiate(settings, _convert_="all")
    except InstantiationException as error:
        raise InputError(f"{place}: {error.__cause__ or error}") from None
    if base and not isinstance(made, import_named(base)):
        raise InputError(f"{place}: {settings[TARGET]} must derive from {base}.")
    return made
