"""What a run can be for. A new task is a module here, and a line in `TASKS`."""

from collections.abc import Callable

from phonetorch.experiment.config import Config
from phonetorch.experiment.tasks.align import Align
from phonetorch.experiment.tasks.base import Task
from phonetorch.experiment.tasks.classify import Classify
from phonetorch.experiment.tasks.recognize import Recognize

TASKS: dict[str, Callable[[Config], Task]] = {
    "classify": Classify,
    "align": Align,
    "recognize": Recognize,
}
