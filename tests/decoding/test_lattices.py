"""The n-gram and the lattice's search, against plain and slow definitions."""

import itertools
from collections import Counter

import numpy as np
import pytest
import torch

from phonetorch.decoding.graphs import Graphs, PhoneGraph
from phonetorch.decoding.lattices import USUAL_LOG_P, Lattice, Weights
from phonetorch.decoding.search import search
from phonetorch.models.ngrams import DISCOUNT, NGram


def ngram_of(text, order, phones):
    ngram = NGram()
    ngram.estimate(np.array(text), order, phones)
    return ngram.automaton


def kneser_ney(text, order, phones, history, phone):
    """The textbook's recursion, on a text that is a circle."""
    counts = Counter(
        tuple(text[(i + k) % len(text)] for k in range(order)) for i in range(len(text))
    )
    tables = [counts]
    for _ in range(order - 1):
        tables.insert(0, Counter(run[1:] for run in tables[0]))
    p = 1 / phones
    for size, table in enumerate(tables[: len(history) + 1]):
        own = {run[-1]: n for run, n in table.items() if run[:-1] == history[len(history) - size :]}
        if own:
            p = (max(own.get(phone, 0) - DISCOUNT, 0) + DISCOUNT * len(own) * p) / sum(own.values())
    return p


@pytest.mark.parametrize("order", [2, 3, 5])
def test_the_automaton_is_kneser_and_neys_model(order):
    rng = np.random.default_rng(order)
    text = rng.choice(5, 80, p=[0.3, 0.4, 0.2, 0.1, 0]).tolist()
    automaton, state, history = ngram_of(text, order, 5), 0, ()
    np.testing.assert_allclose(np.exp(automaton.log_p).sum(1), 1, rtol=1e-5)
    for phone in text[:20] + rng.integers(5, size=40).tolist():
        expected = kneser_ney(text, order, 5, history, phone)
        assert np.exp(automaton.log_p[state, phone]) == pytest.approx(expected, rel=1e-4)
        state, history = automaton.following[state, phone], (*history, phone)


@pytest.mark.parametrize("seed", range(8))
def test_the_best_path_is_the_best_of_all_paths(seed):
    rng, frames, phones = np.random.default_rng(seed), 6, 3
    arcs = [(b - 1, b, 0) for b in range(1, frames + 1)]
    arcs += [(a, b, p) for a, b in itertools.combinations(range(frames + 1), 2) for p in (1, 2)]
    arcs = np.array(sorted(arcs, key=lambda arc: arc[1]))
    scores, rescores = rng.normal(size=(2, len(arcs)))
    previous, following = rng.normal(size=(2, frames, phones)).astype(np.float32)
    boundary = rng.normal(size=frames).astype(np.float32)
    lattice = Lattice(
        arcs[:, :2].copy(), arcs[:, 2].copy(), scores, rescores, previous, following, boundary
    )
    ngram, w = ngram_of(rng.integers(phones, size=60), 3, phones), Weights(1.0, 0.5, 0.7, -1.5, 0.3)

    def paths(time, state, last):
        if time == frames:
            yield 0.0, []
        for i in np.flatnonzero(arcs[:, 0] == time):
            _, stop, phone = arcs[i]
            score, after = scores[i] + w.rescorer * rescores[i], state
            if phone or last:
                score += w.ngram * (ngram.log_p[state, phone] - USUAL_LOG_P) + w.bonus
                score += w.neighbours * (previous[time, last] + following[time, phone])
                score, after = score + w.boundaries * boundary[time], ngram.following[state, phone]
            for rest, path in paths(stop, after, phone):
                yield score + rest, [arcs[i].tolist()] * bool(phone) + path

    assert np.column_stack(lattice.best(ngram, w)).tolist() == max(paths(0, ngram.start, 0))[1]


def planted(phones, frames=4, count=4):
    """Scores in which these phones are said in turn, each state for `frames` frames."""
    states = [3 * p + state * bool(p) for p in phones for state in range(3) for _ in range(frames)]
    return 6.0 * torch.eye(3 * count)[states]


def searched(graph, scores, best):
    graphs = Graphs.of([graph], scores.device).timed(torch.full((scores.shape[1],), 0.7))
    return search(graphs, scores, torch.tensor([0, len(scores)]), 0 * scores[:, 0], best)


def test_a_lattice_holds_what_was_said_even_where_a_phone_follows_itself():
    scores, nothing = planted([0, 2, 2, 3, 0, 1]), np.zeros((72, 4), np.float32)
    occupancy = searched(
        PhoneGraph.of_phones(range(4), np.full((4, 4), 0.25)), scores, False
    ).occupancy
    lattice = Lattice.of(occupancy.numpy(), scores.numpy(), nothing, nothing, nothing[:, 0])
    spans, phones = lattice.best(ngram_of([0, 1, 2, 3, 3, 2, 2, 1], 2, 4), Weights(ngram=0.5))
    assert phones.tolist() == [2, 2, 3, 1]
    assert spans.tolist() == [[12, 24], [24, 36], [36, 48], [60, 72]]


def test_a_vocabulary_tells_words_that_begin_alike_and_allows_no_others():
    graph = PhoneGraph.of_vocabulary([[[1, 2]], [[1, 3, 2]], [[1]], [[3, 3], [2, 3]]], 0.25)
    path = searched(graph, planted([1, 3, 2, 0, 1, 2, 2, 3, 1]), True).path
    units = (path // 3).unique_consecutive().tolist()
    assert [graph.places[u][:2] for u in units if u in graph.finals[1:]] == [
        (1, 0),
        (0, 0),
        (3, 1),
        (2, 0),
    ]
    alone = searched(graph, planted([2, 2]), True).path // 3
    assert [graph.phones[u] for u in alone.unique_consecutive().tolist()] != [2, 2]
