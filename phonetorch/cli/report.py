"""`phonetorch report`."""

from argparse import Namespace

from phonetorch.core.errors import InputError, refuse
from phonetorch.core.files import absolute, read_json
from phonetorch.core.folders import MARKER
from phonetorch.reporting import run_report
from phonetorch.reporting.report import report


def run(options: Namespace) -> None:
    folder = absolute(options.folder)
    if "versions" in read_json(folder / MARKER):
        print(f"Report: {run_report.report_run(folder, options.sound)}")
    elif options.sound:
        raise InputError(f"--sound is for one run's folder, and {folder} has no {MARKER}.")
    else:
        refuse(report(folder))
