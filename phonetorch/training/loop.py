"""Running one fit through Lightning, and leaving the process as it was."""

import logging
import os
import signal
import traceback
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from lightning.pytorch import Trainer
from lightning.pytorch.utilities.exceptions import MisconfigurationException, SIGTERMException

from phonetorch.core.errors import InputError
from phonetorch.core.progress import progress
from phonetorch.training.callbacks import SUFFIX, ShowProgress, read_checkpoint
from phonetorch.training.context import FitContext
from phonetorch.training.module import ModelModule
from phonetorch.training.trainers import GivenTrainer, build_trainer

SIGTERM_STATUS = 143

log = logging.getLogger("phonetorch")


def run_loop(module: ModelModule, context: FitContext) -> None:
    """Fit the module's model. The caller keeps the environment."""
    device = module.model.device
    title = " ".join([type(module.model).__name__, "/".join(context.place)]).strip()
    # Lightning would seed Python and NumPy afresh from this.
    os.environ.pop("PL_GLOBAL_SEED", None)
    with _kept_process(device), _plain_errors(context), ExitStack() as stack:
        if isinstance(context.trainers, GivenTrainer):
            trainer: Any = context.trainers.take(module)
        else:
            make = context.trainers(context) if context.trainers else partial(Trainer)
            with _quiet(logging.ERROR):
                trainer = build_trainer(module, context, make)
            talks = any(map(make.keywords.get, ("profiler", "enable_model_summary")))
            stack.enter_context(_quiet(logging.INFO if talks else logging.ERROR))
            if context.devices == 1 and not trainer.progress_bar_callback:
                show = stack.enter_context(progress(title, trainer.max_epochs))
                trainer.callbacks.insert(0, ShowProgress(show))
        path = context.checkpoint(SUFFIX)
        resume = path if path and read_checkpoint(path) else None
        if resume:
            log.info("Resuming %s from its checkpoint.", title)
        try:
            trainer.fit(module, datamodule=module.data, ckpt_path=resume, weights_only=True)
        finally:
            module.to(device).eval()


@contextmanager
def _plain_errors(context: FitContext) -> Iterator[None]:
    try:
        yield
    except SIGTERMException:
        raise SystemExit(SIGTERM_STATUS) from None
    except SystemExit as stop:
        # Lightning turns Ctrl-C into an exit, which would close a user's Python prompt.
        if isinstance(stop.__context__, KeyboardInterrupt):
            raise KeyboardInterrupt from None
        raise
    except (
        MisconfigurationException,
        ValueError,
        TypeError,
        RuntimeError,
        AttributeError,
    ) as error:
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        if context.trainers and frame.f_globals["__name__"].startswith("lightning"):
            raise InputError(f"Lightning refuses the trainer's settings: {error}") from None
        raise


@contextmanager
def _quiet(level: int) -> Iterator[None]:
    """Silence Lightning's advice."""
    loggers = [logging.getLogger(f"lightning.{name}") for name in ("pytorch", "fabric")]
    with warnings.catch_warnings(), ExitStack() as stack:
        warnings.filterwarnings("ignore", module="lightning")
        for logger in loggers:
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(level)
        yield


@contextmanager
def _kept_process(device: torch.device) -> Iterator[None]:
    """Undo Lightning's changes to Ctrl-C's handler, torch's flags and the current GPU."""
    handler, benchmark = signal.getsignal(signal.SIGINT), torch.backends.cudnn.benchmark
    deterministic = torch.get_deterministic_debug_mode()
    try:
        with torch.cuda.device(device if device.type == "cuda" else -1):
            yield
    finally:
        if signal.getsignal(signal.SIGINT) is not handler:
            signal.signal(signal.SIGINT, handler)
        torch.backends.cudnn.benchmark = benchmark
        torch.set_deterministic_debug_mode(deterministic)
