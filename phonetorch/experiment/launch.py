"""Starting Hydra on our config, with errors that name the mistake."""

import os
import re
import sys
from argparse import ArgumentParser
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest.mock import patch

import hydra
from hydra.core.config_store import ConfigStore
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException
from yaml import YAMLError

from phonetorch.core.errors import InputError, alternatives, listing
from phonetorch.core.files import absolute
from phonetorch.core.process import undisturbed
from phonetorch.core.registry import TABLE
from phonetorch.data.yaml_files import read_yaml
from phonetorch.experiment.overrides import for_hydra

PACKAGE = Path(__file__).parents[1]
# A wheel has conf/ inside the package, and a clone has it beside.
CONF = PACKAGE / "conf" if (PACKAGE / "conf").is_dir() else PACKAGE.parent / "conf"
# The presets that are tables, and the groups that their cells set.
TABLES = {"kocsor": ("model", "transform"), "amami": ("features", "classifier")}


def start_hydra(name: str, task: Callable[[DictConfig], None], arguments: list[str]) -> None:
    given = dict(argument.partition("=")[::2] for argument in arguments)
    sweeping = bool({"-m", "--multirun"} & given.keys()) or given.get("experiment") in TABLES
    _check_presets(given)
    if given.get("task") == "recognize":
        arguments = [
            re.sub(r"\b(best|pretrained)\b", r"\1_recognizer", x) if x[:11] == "experiment=" else x
            for x in arguments
        ]
    if _is_run(run := given.get("features", "")):
        arguments = [x for x in arguments if x != f"features={run}"]
        arguments += ["features=hidden", f"features.run={run}"]
    if sweeping and "hydra.run.dir" in given and "hydra.sweep.dir" not in given:
        arguments = [*arguments, f"hydra.sweep.dir={given['hydra.run.dir']}"]
    _check_config_folder(arguments)
    _offer_registered_stages()
    before = sys.argv
    sys.argv = [
        f"phonetorch {name}",
        *sorted((for_hydra(a, sweeping) for a in arguments), key=_is_setting),
    ]
    errors = []

    def guarded(config: DictConfig) -> None:
        try:
            task(config)
        except Exception as error:
            errors.append(error)

    # Hydra would print an error itself, with a traceback or a preamble.
    try:
        # One help text of Hydra 1.3 is no string, which argparse refuses.
        with undisturbed(), patch.object(ArgumentParser, "_check_help", create=True):
            os.environ["HYDRA_FULL_ERROR"] = "1"
            hydra.main(str(CONF), name, version_base="1.3")(guarded)()
        if errors:
            raise errors[0]
    except (HydraException, OmegaConfBaseException, YAMLError) as error:
        raise InputError(_explain(error, name)) from None
    finally:
        sys.argv = before


def _is_run(choice: str) -> bool:
    """Whether this names a saved model, and no front end."""
    path = absolute(choice or os.devnull)
    saved = (path / "model.safetensors").is_file() or (
        path.is_file() and path.suffix == ".safetensors"
    )
    return saved and choice not in TABLE["features"]


def _is_setting(argument: str) -> bool:
    """Hydra wants its flags apart from the settings, which users mix freely."""
    return "=" in argument and not argument.startswith("-")


def plain(config: Any) -> dict[str, Any]:
    settings: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    settings.pop("hydra", None)
    return dict(settings)


def _check_presets(given: dict[str, str]) -> None:
    """Hydra would run something else than what these say, without a word."""
    presets = given.get("experiment", "").split(",")
    for table in TABLES.keys() & presets:
        if len(presets) > 1:
            raise InputError(f"experiment={table} is a table of its own. Run it alone.")
        if clash := [group for group in TABLES[table] if group in given]:
            raise InputError(
                f"experiment={table} sets {listing(clash)} in each cell. Choose cells with "
                f"cell={table}/NAME, or sweep without the preset."
            )
    for group in (*TABLE, "data", "experiment", "cell", "launcher", "trainer"):
        if "null" in given.get(group, "").split(","):
            raise InputError(f"{group}=null is no choice. Leave it out for the default.")
    if any("glob(" in given.get(group, "") for group in ("experiment", "cell")):
        raise InputError("List presets and cells by name, not with glob().")


def _check_config_folder(arguments: list[str]) -> None:
    flag = re.search(r"(?:^|\0)(?:--config-dir|-cd)[=\0]([^\0]+)", "\0".join(arguments))
    for path in Path(flag[1]).rglob("*.yaml") if flag else ():
        if flag and (CONF / path.relative_to(flag[1])).exists():
            raise InputError(f"{path} is named like a built-in config, which would win. Rename it.")
        read_yaml(path)


def _offer_registered_stages() -> None:
    for group, stages in TABLE.items():
        for name, kind in stages.items():
            if isinstance(kind, type):
                ConfigStore.instance().store(name, {"name": name}, group)


def _explain(error: Exception, name: str) -> str:
    text = str(error)
    if re.search("Could not find 'hydra/launcher/(joblib|submitit_)", text):
        return 'That launcher needs an extra. In your clone: pip install ".[sweeps]"'
    if isinstance(error, MissingConfigException) and error.options and error.missing_cfg_file:
        group, _, choice = error.missing_cfg_file.rpartition("/")
        return f"{group}={choice} is unknown. {alternatives(choice, error.options)}"
    if isinstance(error, OverrideParseException):
        return (
            f'Cannot read "{error.override}". Write settings as name=value, such as data.root=PATH.'
        )
    if mistyped := re.match(r"Could not override '([^']+)'", text):
        if name == "evaluate":
            return (
                f"evaluate takes run, net, device and data settings. {mistyped[1]} is none of them."
            )
        top = OmegaConf.load(CONF / f"{name}.yaml")
        known = {str(key) for key in top} | {p.name for p in CONF.iterdir() if p.is_dir()}
        known |= {f"{k!s}.{s!s}" for k, v in top.items() if isinstance(v, DictConfig) for s in v}  # type: ignore[union-attr]
        known = {key for key in known if not key.startswith(("hydra", "defaults"))}
        return f"{mistyped[1]} is not a setting. {alternatives(mistyped[1], known)}"
    if isinstance(error, MissingMandatoryValue):
        return f"{error.full_key}: to Hydra, ??? means a value that is missing. Give one."
    if "support sweep type" in text:
        return "An interval needs a search to choose values in it. Add search=optuna."
    if "Ambiguous value for argument" in text:
        return f"{text.splitlines()[0]}. To try each value in turn, add -m."
    return text.split("\n\n")[0].split("\n    full_key")[0]


def default_choice(group: str) -> dict[str, Any]:
    """The settings that a group of stages has if the user chooses none."""
    defaults: Any = OmegaConf.load(CONF / "train.yaml").defaults
    name = next(entry[group] for entry in defaults if not isinstance(entry, str) and group in entry)
    return plain(OmegaConf.load(CONF / group / f"{name}.yaml"))
