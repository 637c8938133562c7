"""Fit the mixtures by which Mellin features find a scale: scripts/mellin_references.py CORPUS

CORPUS is the training half of the small LibriSpeech subset of docs/results.md. No label is used.
"""

import json
import sys

import torch
from sklearn.mixture import GaussianMixture

import phonetorch
from phonetorch.data.records import numbered
from phonetorch.features import MellinMFCC, MellinPLP
from phonetorch.features.extraction import extract
from phonetorch.features.mellin import REFERENCES
from phonetorch.features.scales import COMPONENTS, SCALES

ROUNDS = 4


def reference(front_end, utterances) -> dict[str, list]:
    """The mixture and the speakers' scales, each fitted to the other in turn."""
    scales, (values, lengths) = front_end.scales, extract(front_end, utterances)
    speakers = torch.from_numpy(numbered([u.voice for u in utterances])[1])
    sample = scales.sample(values, lengths, speakers.repeat_interleave(lengths))
    numbers = torch.full_like(sample.counts, SCALES.index(0))
    spreads = (scales.centred(sample, number).T.cov() for number in range(len(SCALES)))
    jacobians = torch.stack([own.double().logdet() / 2 for own in spreads]).numpy()
    for _ in range(ROUNDS):
        x = (sample.values[:, None] @ scales.judged[numbers[sample.speakers]])[:, 0]
        mixture = GaussianMixture(COMPONENTS, covariance_type="diag", random_state=0)
        mixture.fit((x - sample.means(x)[sample.speakers]).double().numpy())
        found = {"centre": x.mean(0).double().numpy(), "weights": mixture.weights_}
        found |= {
            "means": mixture.means_,
            "variances": mixture.covariances_,
            "jacobians": jacobians,
        }
        scales.load_state_dict({name: torch.tensor(own).float() for name, own in found.items()})
        numbers = scales(sample)
        numbers = (numbers - numbers.float().mean().round().long() + SCALES.index(0)).clamp(
            0, len(SCALES) - 1
        )
    return {name: own.round(5).tolist() for name, own in found.items()}


if __name__ == "__main__":
    utterances = phonetorch.read_corpus(sys.argv[1]).utterances
    references = {kind.envelope: reference(kind(), utterances) for kind in (MellinMFCC, MellinPLP)}
    REFERENCES.write_text(json.dumps(references) + "\n")
