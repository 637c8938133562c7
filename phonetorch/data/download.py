"""Fetching the sample of TIMIT that NLTK distributes."""

import os
import zipfile
from pathlib import Path

from phonetorch.core.errors import InputError

URL = "https://raw.githubusercontent.com/nltk/nltk_data/gh-pages/packages/corpora/timit.zip"
SHA256 = "666c6650fb054001e2e1d9aa9b1889fc46629a0081ced7049686c2a598326668"
LICENCE = (
    "The TIMIT sample is (c) 1993 Linguistic Data Consortium, under the Creative Commons "
    "Attribution-NonCommercial-ShareAlike licence: it is for non-commercial use only."
)


def timit_sample(folder: Path) -> Path:
    """Download and unpack the sample below `folder`, unless it is there already."""
    target = folder / f"timit_sample-{SHA256[:8]}"
    if target.exists():
        return target / "timit"
    import pooch

    logger = pooch.get_logger()
    level = logger.level
    logger.setLevel("WARNING")
    try:
        downloader = pooch.HTTPDownloader(timeout=30)
        archive = pooch.retrieve(
            URL, f"sha256:{SHA256}", f"{target.name}.zip", folder, None, downloader
        )
    except (OSError, ValueError) as error:
        cause = "its checksum is wrong" if "SHA256" in str(error) else "no answer; offline?"
        raise InputError(
            f"The TIMIT sample could not be downloaded ({cause}). Fetch {URL} on another "
            "machine, unpack it, and run with data=timit data.root=PATH."
        ) from None
    finally:
        logger.setLevel(level)
    # The folder gets its name only once it is whole.
    scratch = folder / f".unpacking-{os.getpid()}"
    with zipfile.ZipFile(archive) as file:
        file.extractall(scratch)
    if not target.exists():
        scratch.rename(target)
    return target / "timit"
