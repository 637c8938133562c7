"""`phonetorch report`."""

from argparse import Namespace

from phonetorch.core.errors import refuse
from phonetorch.core.files import absolute
from phonetorch.reporting.report import report


def run(options: Namespace) -> None:
    refuse(report(absolute(options.sweep)))
