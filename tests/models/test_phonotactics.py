"""The n-gram against sums written out in full."""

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


def fitted(y):
    sequences = Phonotactics()
    sequences.estimate(sentence(len(y)), y, 3)
    return sequences


@pytest.mark.parametrize("seed", range(3))
def test_the_posteriors_are_sums_over_all_labellings(seed, monkeypatch):
    monkeypatch.setattr("phonetorch.models.neural.phonotactics.BEAM", 0.0)
    generator = torch.Generator().manual_seed(seed)
    sequences = fitted(torch.randint(3, (80,), generator=generator))
    scores, automaton = torch.randn(4, 3, generator=generator), sequences.ngram.automaton
    expected = torch.zeros(4, 3)
    for labels in product(range(3), repeat=4):
        state, total = automaton.start, 0.0
        for own, label in zip(scores, labels, strict=True):
            total += own[label] + 0.4 * (
                automaton.log_p[state, label + 1] - sequences.priors[label].log()
            )
            state = automaton.following[state, label + 1]
        expected[range(4), labels] += total.exp()
    found = scores + sequences(scores, torch.ones(3, dtype=bool), 0.4)
    torch.testing.assert_close(
        found.softmax(1), expected / expected.sum(1, True), atol=1e-4, rtol=0
    )


def test_a_phone_is_foretold_from_five_before_it():
    sequences = fitted(torch.tensor([1, 0, 0, 0, 0, 2, 2, 0, 0, 0, 0, 1] * 20))
    for first, last in (1, 2), (2, 1):
        scores = torch.cat([20 * torch.eye(3)[[first, 0, 0, 0, 0]], torch.zeros(1, 3)])
        assert sequences(scores, torch.ones(5, dtype=bool), 1.0)[-1].argmax() == last


def test_nothing_is_heard_across_a_pause():
    messages = fitted(torch.arange(60) % 3)(9 * torch.eye(3), torch.tensor([True, False]), 1.0)
    assert messages[1].argmax() == 1
    torch.testing.assert_close(messages[2], torch.zeros(3))


def test_a_long_run_of_surprises_stays_finite():
    scores = 80 * torch.randn(5000, 3, generator=torch.Generator().manual_seed(0))
    assert fitted(torch.arange(600) % 3)(scores, torch.ones(4999, dtype=bool), 5.0).isfinite().all()


def test_a_few_studied_segments_among_others_get_no_ngram():
    rows = torch.arange(60)[torch.arange(60) % 6 < 2]
    sequences = Phonotactics()
    sequences.estimate(replace(sentence(60), rows=rows), rows % 2, 2)
    assert not sequences.priors.numel()


def test_a_lone_segment_gets_neighbours_as_far_as_there_is_room():
    spans = torch.tensor([[0, 5], [9, 20], [40, 45], [45, 50], [90, 98]])
    x = Frames(
        torch.zeros(100, 1), torch.tensor([0, 100]), spans, torch.ones(5), torch.tensor([4, 1])
    )
    found = with_stand_ins(x)
    assert found.spans.tolist() == x.spans.tolist()
    added = [span for span in found.all_spans.tolist() if span not in spans.tolist()]
    assert added == [[5, 9], [5, 9], [20, 26], [84, 90], [98, 100]]
