"""A model as one safetensors file, which names nobody. Opening it runs no code that it names.

The corpus's path and the speakers' names go into a second file, and only when saving to a folder.
"""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError

from phonetorch import __version__
from phonetorch.classifiers import Classifier
from phonetorch.classifiers.provenance import PRIVATE_KEYS, shareable, usable_private
from phonetorch.core import registry
from phonetorch.core.errors import InputError, printable
from phonetorch.core.files import absolute, read_json, write_json
from phonetorch.core.folders import Results
from phonetorch.core.process import import_named
from phonetorch.core.stage import Resizable
from phonetorch.core.targets import dotted_name, map_targets, targets
from phonetorch.core.tensor_files import State, checksum, read_metadata, read_tensors, write_tensors
from phonetorch.data.audio.copies import Heard
from phonetorch.data.spelling import spelled
from phonetorch.models.base import parameter_budget
from phonetorch.ops.device import choose_device
from phonetorch.recognizers import Aligner, Recognizer

FORMAT = 2
FILE_NAME = "model.safetensors"
PRIVATE_NAME = "provenance.json"
FOLD_NAME = "folds/{}.safetensors"
MAX_MODEL_BYTES = 8_000_000_000
# The model inside the package, which goes by its folder's name.
ENGLISH = Path(__file__).with_name("english")
HEARD = "heard."
# Older files have these layers in the TDNN itself.
IN_TRUNK = re.compile(r"(model\.)(spectral|entry|temporal|frame_norm)(?=\.)")
# What format 1 lacks in each TDNN, fitted or not. Unfitted, these do nothing.
SINCE_1 = re.compile(r"\bmodel\.(sequences\.|test_warps$)")

Net = type | str
Saved = Classifier | Aligner
# Each task's group in the table of names, which is also its key in the description.
GROUPS = {"classify": "classifier", "align": "aligner", "recognize": "recognizer"}


def save(classifier: Saved, path: str | os.PathLike[str]) -> None:
    """Write the file or, given a folder or a name without a suffix, model.safetensors in it.

    A run that lies in that folder is moved to earlier/, since its results are another model's.
    """
    if not isinstance(classifier, Saved):
        raise InputError("save takes a classifier. For a single stage, use its state_dict().")
    if not (classifier.phones if isinstance(classifier, Aligner) else classifier.classes):
        raise InputError(f"This {classifier.group} is not fitted: call phonetorch.fit.")
    target = absolute(path)
    whole_folder = target.is_dir() or not target.suffix
    target = target / FILE_NAME if whole_folder else target
    results = Results(target.parent)
    in_run = target.name == FILE_NAME and FILE_NAME in results.names()
    if target.exists() and not in_run and "phonetorch" not in read_metadata(target):
        raise InputError(f"{target} is no phonetorch model, and would be lost. Save elsewhere.")
    if not (whole_folder or in_run):
        _write_model(classifier, target)
        return
    with results.locked():
        has_results = bool(results.names() - {FILE_NAME, PRIVATE_NAME})
        with results.drafted(keep_earlier=has_results) as draft:
            write_run(classifier, draft)


def write_run(classifier: Saved, folder: Path) -> None:
    """The model, and beside it what must not travel with it."""
    private = {k: v for k, v in classifier.provenance.items() if k in PRIVATE_KEYS}
    private["model"] = _write_model(classifier, folder / FILE_NAME)
    write_json(folder / PRIVATE_NAME, private)


def write_fold(classifier: Classifier, folder: Path, number: int) -> str:
    """Returns the checksum, which the run's model is to list as one of its `folds`."""
    return _write_model(classifier, folder / FOLD_NAME.format(number))


def load_folds(classifier: Classifier, run: str, net: Sequence[Net] | None) -> list[Classifier]:
    """Those of the run from which this model was loaded. None unless all are there."""
    folder = absolute(run) if absolute(run).is_dir() else absolute(run).parent
    listed = enumerate(classifier.provenance.get("folds", []), 1)
    paths = {folder / FOLD_NAME.format(number): own for number, own in listed}
    if not all(p.is_file() and read_metadata(p).get("checksum") == x for p, x in paths.items()):
        return []
    return [load(path, classifier.device, net) for path in paths]


def _write_model(classifier: Saved, path: Path) -> str:
    """Returns the checksum."""
    public = {k: v for k, v in classifier.provenance.items() if k not in PRIVATE_KEYS}
    description = {
        "format": FORMAT,
        "task": classifier.task,
        "written_by": f"phonetorch {__version__}",
        "sample_rate": classifier.sample_rate,
        classifier.group: classifier.describe(),
        "needs": classifier.needs,
        "provenance": public | {"recordings": classifier.heard.names},
    }
    heard = {HEARD + k: torch.from_numpy(v) for k, v in classifier.heard.arrays().items()}
    # safetensors refuses tied weights, which share their memory.
    state = {name: value.clone() for name, value in classifier.state_dict().items()} | heard
    text = json.dumps(map_targets(description, _name), ensure_ascii=False)
    metadata = {"phonetorch": text, "checksum": checksum(state, text)}
    write_tensors(path, state, metadata, durable=True)
    return metadata["checksum"]


def _name(net: Any) -> str:
    return dotted_name(net) if isinstance(net, type) else str(net)


def load(
    path: str | os.PathLike[str],
    device: str | torch.device = "auto",
    net: Net | Sequence[Net] | None = None,
) -> Any:
    """Open a run folder's model, or a model file: a `Classifier`, `Aligner` or `Recognizer`.

    "english" is the recogniser inside the package.

    Args:
        net: For `model=custom`, the module's class or its name, such as "mine.Net", or several.
    """
    given: Any = net if isinstance(net, list | tuple) else [net] if net else []
    nets = [kind if isinstance(kind, type) else import_named(kind) for kind in given]
    source = absolute(path)
    source = source / FILE_NAME if source.is_dir() else source
    if path == ENGLISH.name and not source.is_file():
        source = ENGLISH / FILE_NAME
    if not source.is_file():
        raise InputError(f"{source}: there is no such model. Give a training run's folder.")
    if source.stat().st_size > MAX_MODEL_BYTES:
        raise InputError(f"{source}: a model file may hold 8 GB at most.")
    try:
        classifier = _read(source, nets)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    except (SafetensorError, ValueError, LookupError, TypeError, AttributeError, RuntimeError):
        raise InputError(f"{source}: the file is damaged, or is no phonetorch model.") from None
    return classifier.requires_grad_(False).to(choose_device(device))


def load_classifier(path: str, device: str, net: Sequence[Net] | None) -> Classifier:
    return as_classifier(load(path, device, net), path)


def as_classifier(model: Saved, path: str) -> Classifier:
    if isinstance(model, Recognizer):
        raise InputError(
            f"{path} is a recogniser. Apply it with: phonetorch recognize RUN PATH --out FOLDER"
        )
    if not isinstance(model, Classifier):
        raise InputError(
            f"{path} is an aligner. Apply it with: phonetorch align PATH --out FOLDER --run RUN"
        )
    return model


def _read(source: Path, nets: list[type]) -> Saved:
    state, metadata = read_tensors(source)
    if "phonetorch" not in metadata:
        raise InputError("this safetensors file is not a phonetorch model.")
    description: dict[str, Any] = json.loads(metadata["phonetorch"])
    if description["format"] > FORMAT:
        raise InputError(
            f"its format, {description['format']}, is newer than this phonetorch reads ({FORMAT}). "
            "Upgrade phonetorch."
        )
    if metadata["checksum"] != checksum(state, metadata["phonetorch"]):
        raise ValueError("The checksum is wrong.")
    if description["format"] == 1:
        _migrate_from_1(description, state)
    state = {IN_TRUNK.sub(r"\1trunk.\2", name): value for name, value in state.items()}
    if description["task"] not in GROUPS:
        raise InputError(f"its task, {description['task']}, is unknown. Upgrade phonetorch.")
    group = GROUPS[description["task"]]
    stages = _with_classes(description[group], nets)
    heard = {
        k.removeprefix(HEARD): state.pop(k).numpy() for k in list(state) if k.startswith(HEARD)
    }
    # Sizes in the description must not allocate much more than the file holds.
    budget = parameter_budget(2 * sum(tensor.numel() for tensor in state.values()))
    # Building draws initial weights, which must not disturb the caller's random numbers.
    with torch.random.fork_rng([]), budget:
        classifier: Saved = registry.build(group, stages)
        if description["format"] == 1:
            state |= {k: v for k, v in classifier.state_dict().items() if SINCE_1.search(k)}
        try:
            classifier.load_state_dict(state)
        except RuntimeError as error:
            if not targets(stages):
                raise
            cause = str(error).splitlines()[:2][-1].strip()
            raise InputError(f"the class is not as it was in training. {cause}") from None
    if not all(part.consistent() for part in classifier.modules() if isinstance(part, Resizable)):
        raise ValueError("The sizes do not fit together.")
    classifier.provenance = description["provenance"]
    classifier.heard = Heard.from_arrays(classifier.provenance.pop("recordings", []), heard)
    private = read_json(source.with_name(PRIVATE_NAME))
    if private.get("model") == metadata["checksum"]:
        classifier.provenance |= usable_private(private)
    return classifier


def _with_classes(stages: dict[str, Any], nets: list[type]) -> dict[str, Any]:
    """The stages, with the classes that the user gave in place of the names that the file gives."""
    names = targets(stages)

    def find(name: str) -> type:
        exact = [net for net in nets if _name(net) == name]
        moved = [net for net in nets if _name(net).split(".")[-1] == name.split(".")[-1]]
        if found := exact or moved or (nets if len(names) == len(nets) == 1 else []):
            return found[0]
        shown = printable(name)
        raise InputError(
            f"this model needs the class {shown}, and a model file never imports what it names. "
            f"If you trust that code, add --net {shown} or, in Python, give load net=CLASS."
        )

    return map_targets(stages, find)


def _migrate_from_1(description: dict[str, Any], state: State) -> None:
    """Format 1 has no biases in its calibrations, and holds all its provenance. Its Mellin
    features are magnitudes."""
    for name in [name for name in state if name.endswith("calibration.theta")]:
        prefix = name.removesuffix("theta")
        state |= {f"{prefix}bias": torch.zeros(1), f"{prefix}relabels": torch.tensor(False)}
    description["task"] = "classify"
    description["classifier"] = _without_phases(description["classifier"])
    provenance = description["provenance"]
    provenance["speakers_known"] = bool(provenance.get("speakers"))
    if "data" in provenance:
        provenance |= shareable(provenance["data"], provenance["speakers"])
    # Labels were then read as they were typed, and a class may be named in Praat's trigraphs.
    classes = description["classifier"].get("classes") or []
    if typed := {spelled(x): x for x in classes if spelled(x) not in classes}:
        for data in provenance.setdefault("reading", {}), provenance.get("data", {}):
            data["map"] = [*(data.get("map") or []), typed]


def _without_phases(settings: Any, key: str = "") -> Any:
    """Nodes and members give a front end by its name, or by some settings."""
    if key == "features" and isinstance(settings, str):
        settings = {"name": settings}
    if not isinstance(settings, dict):
        return settings
    if key == "features" and settings.get("name") in ("mellin_mfcc", "mellin_plp"):
        return settings | {"phase": False}
    return {name: _without_phases(value, name) for name, value in settings.items()}
