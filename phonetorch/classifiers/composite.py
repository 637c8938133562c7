"""The base of classifiers that are made of several pipelines."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from phonetorch.classifiers.base import Classifier
from phonetorch.classifiers.pipeline import Pipeline
from phonetorch.classifiers.view import SegmentView
from phonetorch.core import registry
from phonetorch.core.errors import InputError, alternatives
from phonetorch.models.calibration import Calibration
from phonetorch.ops.frames import Frames


class Composite(Classifier):
    """Its own four stages are never fitted: its pipelines inherit their settings."""

    def setup(self) -> None:
        super().setup()
        self.calibration = Calibration()

    def pipelines(self) -> list[Pipeline]:
        return [module for module in self.modules() if isinstance(module, Pipeline)]

    def transformed(self, segments: SegmentView) -> Tensor | Frames:
        return self.pipelines()[0].transformed(segments)

    def branch(self, place: str, *overrides: Mapping[str, Any]) -> Pipeline:
        """A fresh pipeline of this classifier's stages, changed by each of `overrides` in turn.

        An override gives a stage's name, some of its settings, or both. With a name the stage
        starts from its own defaults, but for the sample rate and `balance`.
        """
        stages = {group: getattr(self, group).describe() for group in registry.STAGES}
        for override in overrides:
            for group, change in override.items():
                if group not in stages:
                    raise InputError(f"{place}.{group} is no stage. {alternatives(group, stages)}")
                change = dict(change) if isinstance(change, Mapping) else {"name": change}
                stages[group] = change if "name" in change else stages[group] | change
        # Members that disagreed on how common the classes are would pull apart.
        stages["model"] = {"balance": self.model.balance} | stages["model"]
        stages["features"] |= {"sample_rate": self.sample_rate}
        with torch.device("cpu"):
            pipeline: Pipeline = registry.build("classifier", {"name": "flat", **stages})
        return pipeline.to(self.device)
