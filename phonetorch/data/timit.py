"""TIMIT's standard protocol (Lee and Hon, 1989; Halberstadt, 1998)."""

from collections.abc import Sequence
from dataclasses import replace

from phonetorch.core.errors import InputError, listing
from phonetorch.data.records import Corpus, Utterance


def _pairs(text: str) -> dict[str, str]:
    return dict(pair.split(">") for pair in text.split())


TO_48 = _pairs(
    "ax-h>ax axr>er em>m eng>ng hv>hh nx>n ux>uw "
    "bcl>vcl dcl>vcl gcl>vcl pcl>cl tcl>cl kcl>cl h#>sil pau>sil"
)
TO_39 = _pairs("ao>aa ax>ah ix>ih el>l en>n zh>sh cl>sil vcl>sil epi>sil")
CORE = """
    fdhc0 felc0 fjlm0 fmgd0 fmld0 fnlp0 fpas0 fpkt0 mbpm0 mcmj0 mdab0 mgrt0 mjdh0 mjln0 mjmp0
    mklt0 mlll0 mlnt0 mnjm0 mpam0 mtas1 mtls0 mwbt0 mwew0
""".split()
DEVELOPMENT = """
    fadg0 faks0 fcal1 fcmh0 fdac1 fdms0 fdrw0 fedw0 fgjd0 fjem0 fjmg0 fjsj0 fkms0 fmah0 fmml0
    fnmr0 frew0 fsem0 majc0 mbdg0 mbns0 mbwm0 mcsh0 mdlf0 mdls0 mdvc0 mers0 mgjf0 mglb0 mgwt0
    mjar0 mjfc0 mjsw0 mmdb1 mmdm2 mmjr0 mmwh0 mpdf0 mrcs0 mreb0 mrjm4 mrjr0 mroa0 mrtk0 mrws1
    mtaa0 mtdt0 mteb0 mthc0 mwjg0
""".split()


def apply_protocol(corpus: Corpus, dialects: Sequence[str] | None) -> Corpus:
    """Leave out the SA sentences, and divide TEST into development and core test speakers.

    A choice of dialect regions is tested on all their TEST speakers instead, since the core set
    has only three from each. "paper" chooses DR1 on the full corpus and everyone on a sample.
    """
    regions = {name.lower() for name in dialects or ()}
    if "paper" in regions:
        regions = {"dr1"} if any(u.split for u in corpus.utterances) else set()
    present = {u.metadata.get("region", "") for u in corpus.utterances}
    if missing := regions - present:
        raise InputError(
            f"data.dialects: {corpus.root} has no {listing(sorted(missing))}. "
            f"Its regions are: {listing(sorted(present))}."
        )
    kept: list[Utterance] = []
    left_out: dict[str, int] = {}
    for u in corpus.utterances:
        reason = None
        if u.audio.name.lower().startswith(("sa1.", "sa2.")):
            reason = "SA sentences"
        elif regions and u.metadata.get("region") not in regions:
            reason = "Sentences from other dialect regions"
        elif u.split == "test" and not regions and u.speaker not in CORE:
            if u.speaker in DEVELOPMENT:
                u = replace(u, split="dev")
            else:
                reason = "Sentences outside the core and development sets"
        if reason:
            left_out[reason] = left_out.get(reason, 0) + 1
        else:
            kept.append(u)
    notes = tuple(f"{reason} are left out ({count:,})" for reason, count in left_out.items())
    return replace(corpus, utterances=tuple(kept), notes=corpus.notes + notes)
