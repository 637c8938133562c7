"""`phonetorch train`: one run, a sweep or a search."""

from phonetorch.core.errors import refuse
from phonetorch.core.process import importing_from_here
from phonetorch.experiment import search
from phonetorch.experiment.jobs import Launch


@importing_from_here()
def run(arguments: list[str]) -> None:
    launch = Launch.of(arguments)
    sweep = search.run(launch, arguments) if search.wanted(arguments) else launch.run(arguments)
    if sweep:
        from phonetorch.reporting.report import report

        refuse(report(sweep, launch.name))
