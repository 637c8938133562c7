"""`phonetorch report`."""

from argparse import Namespace

from phonetorch.core.errors import refuse
from phonetorch.data.corpus import absolute
from phonetorch.reporting.report import report


def run(options: Namespace) -> None:
    refuse(report(absolute(options.sweep)))
