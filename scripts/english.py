"""Train the model inside the package: python scripts/english.py CORPUS [SETTING ...]

CORPUS is the large LibriSpeech subset of docs/results.md. Its test speakers are only scored.
"""

import sys
from pathlib import Path

import phonetorch
from phonetorch import artifact
from phonetorch.cli import main

RUN = Path("outputs/english")
MOST_BYTES = 5_000_000


def pack(run: Path) -> None:
    """Put a run's model into the package, in half precision and without this machine's paths."""
    recognizer = phonetorch.load(run, "cpu")
    for parameter in recognizer.parameters():
        parameter.data = parameter.data.half()
    del recognizer.provenance["data"], recognizer.provenance["corpus"]
    recognizer.provenance["lexicon"] = ["english"]
    artifact.write_run(recognizer, artifact.ENGLISH)
    if (size := (artifact.ENGLISH / artifact.FILE_NAME).stat().st_size) > MOST_BYTES:
        sys.exit(f"The model has {size:,} bytes, which is too many.")


if __name__ == "__main__":
    corpus, *settings = sys.argv[1:] or sys.exit(__doc__)
    main(["train", "experiment=english", f"data.root={corpus}", f"hydra.run.dir={RUN}", *settings])
    pack(RUN)
