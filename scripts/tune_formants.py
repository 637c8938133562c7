"""Fit the weights that choose among formant analyses: python scripts/tune_formants.py CORPUS

CORPUS is Hillenbrand's. Every second speaker is used, so that the others can test the result.
"""

import sys
from pathlib import Path

import torch
from torch.nn.functional import pad

from benchmarks.formants import POINTS, measured_by_hand
from phonetorch.data.audio.decoding import Recording
from phonetorch.features.formants import CONTEXT, Formants

SHRINKAGE = 0.002


def examples(corpus: Path) -> tuple[torch.Tensor, torch.Tensor]:
    """Each point's terms (2, terms, analyses), and the share of formants that each gets wrong."""
    front_end, terms, faults = Formants(), [], []
    for utterance, truth in zip(*measured_by_hand(corpus, half=0), strict=True):
        wave = torch.from_numpy(next(iter(Recording(utterance))))
        candidates, voice, _ = front_end.candidates(pad(wave, front_end.reach))
        here, (start, end, *_) = front_end.terms(candidates, voice), utterance.segments[0]
        both = torch.stack([front_end.smoothed(here, voice), here[..., CONTEXT:-CONTEXT]])
        for point, formants in zip(POINTS, torch.from_numpy(truth), strict=True):
            frame = round((start + point * (end - start)) * front_end.frame_rate)
            errors = (candidates[:3, :, 1 + CONTEXT + frame] / formants[:, None] - 1).abs()
            terms.append(both[..., frame])
            faults.append((50 * (errors - 0.09)).sigmoid().nansum(0) / 3)
    return torch.stack(terms), torch.stack(faults).float()


if __name__ == "__main__":
    x, faults = examples(Path(sys.argv[1]))
    weights = torch.zeros(x.shape[1:3], requires_grad=True)
    optimizer = torch.optim.Adam([weights], 0.03)
    for _ in range(600):
        optimizer.zero_grad()
        shares = torch.einsum("nkta,kt->na", x, -weights).softmax(1)
        ((shares * faults).sum(1).mean().log() + SHRINKAGE * weights.square().sum()).backward()
        optimizer.step()
    for name, row in zip(("COSTS_AROUND", "COSTS_HERE"), weights.tolist(), strict=True):
        rounded = tuple(round(weight, 2) for weight in row)
        print(name, "=", (rounded[:9], rounded[9:]))
