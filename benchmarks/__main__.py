"""Time each stage and command beside its fastest peer, and write the table."""

import argparse
import os
import re
import warnings
from pathlib import Path

import torch

from benchmarks import (
    alignment,
    commands,
    estimators,
    formants,
    models,
    networks,
    recognition,
    signals,
    transforms,
)
from benchmarks.harness import Bench


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument(
        "--corpora",
        default=os.environ.get("PHONETORCH_CORPORA"),
        type=Path,
        help="the folder with librispeech, librispeech_large, and the others",
    )
    parser.add_argument("--device", default="cpu", help="ours runs there; the peers run on the CPU")
    parser.add_argument("--only", default="", help="a regular expression for 'task, input'")
    parser.add_argument("--no-peers", action="store_true", help="time ours alone")
    parser.add_argument("--out", type=Path, help="a CSV file that gets these rows")
    options = parser.parse_args()
    if options.corpora is None:
        parser.error("give --corpora, or set PHONETORCH_CORPORA")
    warnings.simplefilter("ignore")
    bench = Bench(
        options.corpora,
        torch.device(options.device),
        re.compile(options.only),
        not options.no_peers,
        options.out,
    )
    for module in (
        signals,
        formants,
        transforms,
        models,
        networks,
        estimators,
        commands,
        alignment,
        recognition,
    ):
        module.run(bench)


if __name__ == "__main__":
    main()
