"""`phonetorch report`."""

from argparse import Namespace

from phonetorch.data.corpus import absolute
from phonetorch.errors import refuse
from phonetorch.evaluation.report import report


def run(options: Namespace) -> None:
    refuse(report(absolute(options.sweep)))
