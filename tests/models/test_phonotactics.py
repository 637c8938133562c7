"""The trigram against sums written out in full."""

from dataclasses import replace
from itertools import product

import pytest
import torch

from phonetorch.models.neural.excerpts import with_stand_ins
from phonetorch.models.neural.phonotactics import Phonotactics
from phonetorch.ops.frames import Frames


def sentence(count):
    """One recording of touching segments."""
    edges = 5 * torch.arange(count + 1)
    spans = torch.stack([edges[:-1], edges[1:]], 1)
    return Frames(
        torch.zeros(5 * count, 1), edges[[0, -1]], spans, torch.ones(count), torch.arange(count)
    )


@pytest.fixture
def cyclic():
    trigram = Phonotactics()
    trigram.estimate(sentence(60), torch.arange(60) % 3, 3)
    return trigram


def test_the_counts_are_smoothed_as_by_hand(cyclic):
    bigram = (20 + 2 / 3) / (20 + 2)
    assert float(cyclic.ratios[0, 1, 2]) == pytest.approx(3 * (20 + 2 * bigram) / (20 + 2))
    torch.testing.assert_close(cyclic.ratios @ cyclic.priors, torch.ones(3, 3))


def test_a_message_is_the_sum_over_the_neighbours_classes(cyclic):
    q = torch.rand(5, 3, generator=torch.Generator().manual_seed(0)).softmax(1)
    ratios, expected = cyclic.ratios, torch.zeros(3, 3)
    for own, a, b in product(range(3), repeat=3):
        expected[0, own] += q[0, a] * q[1, b] * ratios[a, b, own]
        expected[1, own] += q[1, a] * q[3, b] * ratios[a, own, b]
        expected[2, own] += q[3, a] * q[4, b] * ratios[own, a, b]
    torch.testing.assert_close(cyclic(q, torch.ones(4, dtype=bool))[2], expected.log().sum(0))


def test_nothing_is_heard_across_a_pause(cyclic):
    messages = cyclic(torch.eye(3), torch.tensor([True, False]))
    assert messages[1].argmax() == 1
    torch.testing.assert_close(messages[2], torch.zeros(3))


def test_a_few_studied_segments_among_others_get_no_trigram():
    rows = torch.arange(60)[torch.arange(60) % 6 < 2]
    trigram = Phonotactics()
    trigram.estimate(replace(sentence(60), rows=rows), rows % 2, 2)
    assert not trigram.priors.numel()


def test_a_lone_segment_gets_neighbours_as_far_as_there_is_room():
    spans = torch.tensor([[0, 5], [9, 20], [40, 45], [45, 50], [90, 98]])
    x = Frames(
        torch.zeros(100, 1), torch.tensor([0, 100]), spans, torch.ones(5), torch.tensor([4, 1])
    )
    found = with_stand_ins(x)
    assert found.spans.tolist() == x.spans.tolist()
    added = [span for span in found.all_spans.tolist() if span not in spans.tolist()]
    assert added == [[5, 9], [5, 9], [20, 26], [84, 90], [98, 100]]
