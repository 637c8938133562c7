"""The composed settings of a training run, checked."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from phonetorch.core.process import import_named
from phonetorch.core.registry import STAGES
from phonetorch.core.settings import NonNegative, Rate, Whole, check_fields, construct
from phonetorch.core.targets import map_targets
from phonetorch.experiment.cache import DEFAULT_GIGABYTES


@dataclass(frozen=True)
class CacheConfig:
    dir: str | None = None
    gigabytes: NonNegative = DEFAULT_GIGABYTES

    def __post_init__(self) -> None:
        check_fields(self, "cache")


@dataclass(frozen=True, kw_only=True)
class Config:
    data: dict[str, Any]
    features: dict[str, Any]
    pooling: dict[str, Any]
    transform: dict[str, Any]
    model: dict[str, Any]
    classifier: dict[str, Any]
    task: str = "classify"
    aligner: dict[str, Any] = field(default_factory=dict)
    recognizer: dict[str, Any] = field(default_factory=dict)
    init: str | None = None
    title: str | None = None
    report: bool = True
    seed: Whole = 0
    device: str = "auto"
    sample_rate: Rate | None = None
    trainer: dict[str, Any] | None = None
    callbacks: dict[str, Any] | None = None
    logger: dict[str, Any] | None = None
    search: dict[str, Any] | None = None
    cache: CacheConfig = field(default_factory=CacheConfig)

    def __post_init__(self) -> None:
        check_fields(self, "")

    @staticmethod
    def of(settings: Mapping[str, Any]) -> "Config":
        if isinstance(settings.get("cache"), Mapping):
            settings = {**settings, "cache": construct(CacheConfig, settings["cache"], "cache")}
        config: Config = construct(Config, settings, "")
        return config

    @property
    def unused_pooling(self) -> list[str]:
        """The group that a task of frames must refuse, unless the front end brought it along."""
        return [] if self.features.get("name") in ("formants", "hidden") else ["pooling"]

    def description(self, sample_rate: int) -> dict[str, Any]:
        """The classifier, as `registry.build` takes it."""
        stages = {group: getattr(self, group) for group in STAGES}
        stages["features"] = {"sample_rate": sample_rate} | self.features
        return map_targets(self.classifier | stages, import_named)


def flatten(description: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """A classifier's settings under the names that the command line gives them."""
    flat: dict[str, Any] = {}
    for key, value in description.items():
        if key in STAGES and not prefix:
            flat |= flatten(value, key)
        elif value is not None:
            flat[f"{prefix or 'classifier'}.{key}".removesuffix(".name")] = value
    return flat
