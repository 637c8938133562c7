import numpy as np
import pytest
import torch

from benchmarks import peers
from phonetorch.core import registry
from phonetorch.data import Segment, Utterance
from phonetorch.features.store import locate


@pytest.mark.parametrize("kind", ["segmental", "mean", "context"])
@pytest.mark.parametrize("seed", range(3))
def test_pooling_matches_numpy_segment_by_segment(device, kind, seed):
    rng = np.random.default_rng(seed)
    recordings = [rng.normal(50, 1, (length, 17)).astype(np.float32) for length in (1, 40, 3, 90)]
    utterances = []
    for frames in recordings:
        starts = [0, *rng.integers(0, len(frames), 6)]
        spans = [(a / 100, rng.integers(a + 1, len(frames) + 1) / 100) for a in starts]
        utterances.append(Utterance(None, segments=tuple(Segment(*span, "x") for span in spans)))
    values, lengths = (
        torch.from_numpy(np.concatenate(recordings)),
        torch.tensor(list(map(len, recordings))),
    )
    found = registry.build("pooling", {"name": kind})(
        locate(utterances, values.to(device), lengths.to(device), 100)
    )
    expected = [
        peers.pooled(r.astype(float), u.segments, kind)
        for r, u in zip(recordings, utterances, strict=True)
    ]
    np.testing.assert_allclose(found.cpu(), np.concatenate(expected), atol=5e-4)
    assert found.shape[1] == {"segmental": 154, "mean": 17, "context": 222}[kind]


def test_a_segment_shorter_than_a_frame_gets_the_nearest():
    segments = Segment(0.011, 0.013, "x"), Segment(0.017, 0.019, "x"), Segment(0.041, 0.049, "x")
    frames = locate([Utterance(None, segments=segments)], torch.zeros(5, 1), torch.tensor([5]), 100)
    assert frames.spans.tolist() == [[1, 2], [2, 3], [4, 5]]
