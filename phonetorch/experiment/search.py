"""`search=optuna`: a sweep whose cells are chosen one after another, on validation speakers.

The study is not stored. Its sampler is seeded, so the same command asks for the same trials again,
and finds the finished ones in the sweep's folder. That resumes a search, never on stale results.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mean
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, RangeSweep, ValueType
from hydra.errors import HydraException
from omegaconf import OmegaConf

from phonetorch.core.errors import InputError
from phonetorch.core.files import read_json
from phonetorch.core.settings import Count, Whole, check_fields, construct
from phonetorch.evaluation.journal import Journal
from phonetorch.experiment.jobs import Launch
from phonetorch.experiment.launch import CONF, TABLES, plain
from phonetorch.experiment.overrides import for_hydra, typed_settings

# Values are rounded, so that a report can show them whole.
SIGNIFICANT_DIGITS = 3
# If this many trials fail and none has worked, the fault is not in their settings.
MOST_EARLY_FAILURES = 5

log = logging.getLogger("phonetorch")


@dataclass(frozen=True)
class Search:
    trials: Count
    startup: Count
    seed: Whole

    def __post_init__(self) -> None:
        check_fields(self, "search")


def wanted(arguments: list[str]) -> bool:
    only_asking = {"--help", "-h", "--cfg", "-c", "--info", "-i"} & set(arguments)
    return "search=optuna" in arguments and not only_asking


def run(launch: Launch, arguments: list[str]) -> Path | None:
    """Run the trials, and return the sweep's folder."""
    import optuna

    own = [argument for argument in arguments if argument.startswith("search.")]
    defaults = plain(OmegaConf.load(CONF / "search" / "optuna.yaml"))
    search = construct(Search, defaults | typed_settings(own, "search", "search"), "search")
    space, fixed = _divide([argument for argument in arguments if argument not in own])
    fixed += ["-m"] * (not {"-m", "--multirun"} & set(fixed))

    folder: Path | None = None
    succeeded = False
    with _quiet(optuna):
        sampler = optuna.samplers.TPESampler(n_startup_trials=search.startup, seed=search.seed)
        study = optuna.create_study(direction="maximize", sampler=sampler)
        for number in range(search.trials):
            trial = study.ask()
            chosen = [f"{key}={_suggest(trial, key, sweep)}" for key, sweep in space.items()]
            place = [f"hydra.sweep.dir={folder}"] if folder else []
            folder = replace(launch, trial=number).run([*fixed, *chosen, *place])
            assert folder is not None
            accuracy = _validation_accuracy(Journal(folder), launch.name, number)
            if accuracy is None:
                study.tell(trial, state=optuna.trial.TrialState.FAIL)
                if not succeeded and number + 1 == MOST_EARLY_FAILURES:
                    break
                continue
            study.tell(trial, accuracy)
            succeeded = True
            shown = " ".join(setting.lstrip("+") for setting in chosen)
            log.info(
                "Trial %d: %.1f%% on validation speakers, %s", number + 1, 100 * accuracy, shown
            )
    return folder


def _divide(arguments: list[str]) -> tuple[dict[str, Override], list[str]]:
    """The settings to search, and the other arguments. Each trial runs all the seeds."""
    parser, space, fixed = OverridesParser.create(), {}, []
    for argument in arguments:
        key, _, value = argument.partition("=")
        if key == "experiment" and value in TABLES:
            raise InputError(f"{argument} is a table of fixed cells. Search without it.")
        try:
            override = parser.parse_overrides([for_hydra(argument, sweeping=True)])[0]
        except HydraException:
            # A flag, or a mistake that the first trial will name.
            override = None
        if not value or not override or not override.is_sweep_override() or key == "seed":
            fixed.append(argument)
        elif key.lstrip("+").split(".")[0] == "data":
            raise InputError(f"{key} cannot be searched: all trials must have the same speech.")
        else:
            space[key] = override
    if not space:
        raise InputError(
            'search=optuna needs a setting to search, such as "model.C=tag(log,interval(0.1,100))" '
            "or features=mfcc,plp."
        )
    return space, fixed


def _suggest(trial: Any, key: str, override: Override) -> str:
    sweep: Any = override.value()
    if not override.is_interval_sweep():
        if override.value_type == ValueType.GLOB_CHOICE_SWEEP:
            raise InputError(f"{key}: list the choices by name, not with glob().")
        choices = list(override.sweep_string_iterator())
        if not choices:
            raise InputError(f"{key}: the range is empty.")
        if isinstance(sweep, RangeSweep):
            return choices[trial.suggest_int(key, 0, len(choices) - 1)]
        return trial.suggest_categorical(key, choices)
    low, high, logarithmic = sweep.start, sweep.end, "log" in sweep.tags
    if low > high or (logarithmic and low <= 0):
        raise InputError(f"{key}: an interval must rise and, if it is logarithmic, lie above 0.")
    if isinstance(low, int) and isinstance(high, int):
        return str(trial.suggest_int(key, low, high, log=logarithmic))
    value = float(f"{trial.suggest_float(key, low, high, log=logarithmic):.{SIGNIFICANT_DIGITS}g}")
    return repr(min(max(value, low), high))


def _validation_accuracy(journal: Journal, launch: str, trial: int) -> float | None:
    """The mean over the trial's seeds. None if one failed."""
    attempts = {
        name: attempt
        for name, attempt in journal.attempts().items()
        if (attempt["launch"], attempt["record"]["number"]) == (launch, trial)
    }
    if not attempts or any(attempt["failure"] for attempt in attempts.values()):
        return None
    found = [read_json(journal.sweep / name / "metrics.json") for name in attempts]
    if any(metrics["validation_accuracy"] is None for metrics in found):
        raise InputError("A search needs validation speakers: set data.validation above 0.")
    return float(mean(metrics["validation_accuracy"] for metrics in found))


@contextmanager
def _quiet(optuna: Any) -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)
