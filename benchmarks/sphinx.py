"""PocketSphinx's allphone search, with a process for each core: sphinx.py FOLDER OUT"""

import os
import sys
from functools import cache
from multiprocessing import get_context
from multiprocessing.pool import Pool
from pathlib import Path

import soundfile


@cache
def _decoder():
    from pocketsphinx import Decoder, get_model_path

    phones = get_model_path("en-us/en-us-phone.lm.bin")
    return Decoder(allphone=phones, lm=None, lw=2.0, beam=1e-20, pbeam=1e-20, loglevel="FATAL")


def _phones(path: Path) -> str:
    decoder = _decoder()
    decoder.start_utt()
    decoder.process_raw(soundfile.read(path, dtype="int16")[0].tobytes(), full_utt=True)
    decoder.end_utt()
    return "".join(f"{s.start_frame} {s.end_frame} {s.word}\n" for s in decoder.seg())


def workers() -> Pool:
    return get_context("fork").Pool(os.cpu_count())


def recognize(pool: Pool, folder: Path) -> dict[str, str]:
    paths = sorted(folder.rglob("*.flac"))
    return dict(zip((path.stem for path in paths), pool.map(_phones, paths, 1), strict=True))


if __name__ == "__main__":
    with workers() as pool:
        for stem, text in recognize(pool, Path(sys.argv[1])).items():
            Path(sys.argv[2], f"{stem}.txt").write_text(text)
