"""The saved models that a run builds on: that of `init`, and that of `features.run`."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from phonetorch import artifact
from phonetorch.core.errors import InputError, listing
from phonetorch.core.tensor_files import State, checksum
from phonetorch.data.audio.copies import Heard
from phonetorch.data.audio.sounds import sounds_of
from phonetorch.data.rows import with_stand_ins
from phonetorch.evaluation.familiarity import heard_voices
from phonetorch.experiment import data as data_settings
from phonetorch.experiment.config import Config
from phonetorch.experiment.dataset import Dataset
from phonetorch.experiment.launch import default_choice
from phonetorch.models.neural.convolutional import SIZES, Convolutional
from phonetorch.models.neural.mlp import MLP
from phonetorch.recognizers.hidden import Hidden, part_with
from phonetorch.training.self_training import apart_from


@dataclass(frozen=True)
class Sources:
    """The `config` has their front ends and sizes in place of their names.

    Attributes:
        models: By the setting that names each, as in "init=english".
        initial: The weights that networks start from.
    """

    config: Config
    models: dict[str, Any] = field(default_factory=dict)
    initial: State = field(default_factory=dict)

    @classmethod
    def of(cls, config: Config) -> Self:
        models, features, initial = {}, dict(config.features), State()
        if features.get("name") == "hidden" and (run := features.pop("run", None)):
            models[f"features={run}"] = saved = artifact.load(run, "cpu")
            lent = Hidden.of(saved).describe()
            features |= {name: lent[name] for name in ("bands", "sizes", "centring", "weights")}
        config = replace(config, features=features)
        if config.init:
            models[f"init={config.init}"] = saved = artifact.load(config.init, "cpu")
            config, initial = _started(config, saved)
        return cls(config, models, initial)

    @property
    def inputs(self) -> dict[str, str]:
        return {name: checksum(model.state_dict(), "") for name, model in self.models.items()}

    def circumstances(self, dataset: Dataset) -> dict[str, Any]:
        """What changes in the metrics: a test speaker whom a source has heard is no new one."""
        result: dict[str, Any] = {"sources": list(self.models)} if self.models else {}
        remarks, doubts, known = [], [], set[str]()
        if not all(u.speaker for u in dataset.unlabelled):
            doubts.append("data.unlabelled has no folder for each speaker")
        for name, model in self.models.items():
            corpus, folds = with_stand_ins(dataset.corpus), dataset.plan.folds
            rows = [x for fold in folds for i in fold.utterances.test for x in corpus.ranges[i]]
            same_speakers = data_settings.applying(dataset.data).same_speakers
            voices, certain = heard_voices(model, corpus, np.array(rows, int), same_speakers)
            if heard := voices & {corpus.voices[row] for row in rows}:
                remarks.append(f"{_short(name)} has heard {listing(sorted(heard), 3)}")
                known |= heard
            elif not (certain and (same_speakers is False or _knows_speakers(model))):
                doubts.append(f"if {_short(name)} heard other people, add data.same_speakers=false")
        if remarks or doubts:
            result["method"] = f"{dataset.plan.description} ({'; '.join(remarks + doubts)})"
            result |= {"speaker_independent": False, "unnamed_model": not known}
            result["heard_speakers"] = len(known)
        return result

    def pass_on(self, model: artifact.Saved, dataset: Dataset) -> None:
        """Let the new model count as having heard its sources' speech, and the unlabelled."""
        for source in self.models.values():
            known = "speakers" in source.provenance and _knows_speakers(source)
            sounds = zip(source.heard.names, source.heard.marks, strict=False)
            _hear(model, dict(sounds), source.provenance.get("speakers", ()), known)
        if dataset.unlabelled:
            tested = [dataset.corpus.utterances[i] for i in dataset.plan.final.utterances.test]
            used = apart_from(dataset.unlabelled, tested)
            marks = {sound.name: sound.marks for sound in sounds_of(used)}
            _hear(model, marks, {u.speaker for u in used} - {""}, all(u.speaker for u in used))


def _short(source: str) -> str:
    setting, _, run = source.partition("=")
    return f"{setting}={Path(run).name}"


def _knows_speakers(model: artifact.Saved) -> bool:
    return bool(model.provenance.get("speakers_known", True))


def _hear(model: artifact.Saved, marks: dict, speakers: Iterable[str], known: bool) -> None:
    """It has heard these recordings, but no label that a corpus gives for them."""
    own, provenance = model.heard, model.provenance
    names = sorted(marks.keys() - set(own.names))
    spans = [*(own.spans or []), *[np.empty((0, 2))] * len(names)]
    model.heard = Heard(own.names + names, own.marks + [marks[name] for name in names], spans)
    provenance["speakers"] = sorted({*provenance.get("speakers", ()), *speakers})
    provenance["speakers_known"] = known and _knows_speakers(model)


def _started(config: Config, saved: Any) -> tuple[Config, State]:
    """The settings under which the run's network is the saved one's like, and its weights."""
    if config.task == "align":
        raise InputError(
            f"An aligner is no network. Try features={config.init}, or task=recognize."
        )
    kinds = {"tdnn": Convolutional, "mlp": MLP}
    found = {name: part for name, kind in kinds.items() if (part := part_with(saved, kind))}
    if "mlp" in found and saved.task != config.task:
        del found["mlp"]
    name = config.model.get("name")
    if found and name not in found and config.model == default_choice("model"):
        config = replace(config, model={"name": (name := next(iter(found)))})
    if name not in found:
        wanted = f"Choose model={next(iter(found))}" if found else "Give a run of model=tdnn"
        raise InputError(f"init={config.init} has no network for model={name}. {wanted}.")
    part = found[name]
    if isinstance(part.features, Hidden):
        part.features.lend()
    features, transform = part.features.describe(), part.transform.describe()["name"]
    chosen = config.features != default_choice("features")
    if {transform, config.transform["name"]} != {"none"}:
        raise InputError("init needs transform=none, in this run and in that one.")
    if chosen and config.features["name"] != features["name"]:
        advice = "Leave features out" if features["name"] == "hidden" else "Choose that"
        raise InputError(f"init={config.init} takes features={features['name']}. {advice}.")
    if chosen and config.features.get("weights") != features.get("weights"):
        raise InputError(f"init={config.init} has another run as its features. Leave features out.")
    if config.sample_rate not in (None, features["sample_rate"]):
        raise InputError(f"init={config.init} sets the sample_rate. Leave that out.")
    if chosen or features["normalize"] != "none":
        usual = "recording" if config.task == "recognize" else "auto"
        features["normalize"] = (
            config.features.get("normalize", features["normalize"]) if chosen else usual
        )
    if name == "tdnn":
        # An MLP's first layer has a place for each of its own columns, and for no others.
        features["columns"] = config.features.get("columns", ())
    elif list(config.features.get("columns") or features["columns"]) != list(features["columns"]):
        raise InputError(f"init={config.init} has its own features.columns. Leave yours out.")
    sizes = (
        SIZES if name == "tdnn" else {"hidden", "activation", "context"} & vars(part.model).keys()
    )
    model = config.model | {size: getattr(part.model, size) for size in sizes}
    if name == "tdnn" and config.task == "classify":
        # A trained trunk has heard much of the context already.
        model = {"neighbours": 1} | model
    pooling = (
        part.pooling.describe() if name == "mlp" and saved.task == "classify" else config.pooling
    )
    changes = {"features": features, "pooling": pooling, "sample_rate": features["sample_rate"]}
    return replace(config, model=model, **changes), part.model.lendable()
