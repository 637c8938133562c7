"""`phonetorch train`: one run, a sweep or a search."""

from contextlib import AbstractContextManager, nullcontext
from importlib.util import find_spec
from shutil import which

from phonetorch.cli.process import for_workers
from phonetorch.core.errors import refuse
from phonetorch.core.process import importing_from_here
from phonetorch.experiment import search
from phonetorch.experiment.jobs import Launch


@importing_from_here()
def run(arguments: list[str]) -> None:
    launch, lost = Launch.of(arguments, for_workers()), list[str]()
    with _watching(lost):
        sweep = search.run(launch, arguments) if search.wanted(arguments) else launch.run(arguments)
    if sweep:
        from phonetorch.reporting.report import report

        refuse(lost + report(sweep, launch.name))


def _watching(lost: list[str]) -> AbstractContextManager:
    """Wherever there is Slurm, since a preset may choose the launcher."""
    if not (which("squeue") and find_spec("submitit")):
        return nullcontext()
    from phonetorch.experiment.slurm import watched

    return watched(lost)
