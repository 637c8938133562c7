"""`phonetorch train`: one run, a sweep or a search."""

from contextlib import AbstractContextManager, nullcontext
from importlib.util import find_spec

from phonetorch.core.errors import refuse
from phonetorch.core.process import importing_from_here
from phonetorch.experiment import search
from phonetorch.experiment.jobs import Launch


@importing_from_here()
def run(arguments: list[str]) -> None:
    launch, lost = Launch.of(arguments), list[str]()
    with _watching(arguments, lost):
        sweep = search.run(launch, arguments) if search.wanted(arguments) else launch.run(arguments)
    if sweep:
        from phonetorch.reporting.report import report

        refuse(lost + report(sweep, launch.name))


def _watching(arguments: list[str], lost: list[str]) -> AbstractContextManager:
    if "launcher=slurm" not in arguments or not find_spec("submitit"):
        return nullcontext()
    from phonetorch.experiment.slurm import watched

    return watched(lost)
