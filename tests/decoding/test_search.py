"""The search against a sum over every path, written out."""

import math

import numpy as np
import pytest
import torch

from phonetorch.decoding.graphs import Graphs, PhoneGraph, arc_arrays
from phonetorch.decoding.search import search

EMISSIONS = 9


def any_graph(rng):
    """Six states with arcs in any direction, as in a loop of phones."""
    linked = (rng.random((6, 6)) < 0.25) & ~np.eye(6, dtype=bool) | np.eye(6, k=1, dtype=bool)
    sources, targets = linked.nonzero()
    remaining = np.where(np.arange(6) == 5, 0, 99)
    for _ in range(6):
        np.minimum.at(remaining, sources, remaining[targets] + 1)
    emissions = rng.integers(0, EMISSIONS, 6)
    arrays = arc_arrays(sources, targets, rng.random(len(sources)), emissions)
    arrays["arc_offsets"] = np.r_[0, arrays.pop("degrees").cumsum()]
    arrays |= {"offsets": np.array([0, 6]), "emissions": emissions, "remaining": remaining}
    arrays |= {"entering": rng.random(6) < 0.5, "loops": rng.random(6), "initial": rng.random(6)}
    return Graphs(**{name: torch.tensor(x.copy()) for name, x in arrays.items()})


def transcripts(rng, count):
    def word():
        return [rng.integers(1, 3, rng.integers(1, 3)).tolist() for _ in range(rng.integers(1, 3))]

    return [PhoneGraph.of_words([word(), [[1]]][: rng.integers(1, 3)], 0.3) for _ in range(count)]


def every_path(graphs, scores, bonus):
    """Each path of states with the logarithm of its weight, for one graph."""
    g = {name: value.tolist() for name, value in vars(graphs).items()}
    steps = [[(s, loop, False)] for s, loop in enumerate(g["loops"])]
    for target, first in enumerate(g["arc_offsets"][:-1]):
        for k in range(first, g["arc_offsets"][target + 1]):
            steps[g["sources"][k]].append((target, g["weights"][k], g["entering"][target]))
    paths = [((s,), math.log(weight)) for s, weight in enumerate(g["initial"]) if weight]
    for gain in bonus[1:].tolist():
        paths = [
            ((*path, target), total + math.log(weight) + gain * enters)
            for path, total in paths
            for target, weight, enters in steps[path[-1]]
        ]
    rows = scores.tolist()
    return [
        (path, total + sum(row[g["emissions"][s]] for row, s in zip(rows, path, strict=True)))
        for path, total in paths
        if not g["remaining"][path[-1]]
    ]


def check(graph, scores, bonus, occupancy, durations, path, total, best):
    paths, totals = zip(*every_path(graph, scores, bonus), strict=True)
    paths, totals = torch.tensor(paths), torch.tensor(totals, dtype=torch.float64)
    if best:
        assert float(total) == pytest.approx(float(totals.max()), abs=1e-4)
        found = (paths == path).all(1)
        assert float(totals[found][0]) == pytest.approx(float(totals.max()), abs=1e-4)
    else:
        assert float(total) == pytest.approx(float(totals.logsumexp(0)), abs=1e-4)
    chances = (found.double() if best else totals.softmax(0))[:, None].expand(paths.shape)
    expected = torch.zeros_like(scores).scatter_add_(1, graph.emissions[paths].T, chances.T.float())
    torch.testing.assert_close(occupancy, expected, atol=1e-5, rtol=0)
    visits = torch.bincount(paths.flatten(), chances.flatten(), len(durations))
    torch.testing.assert_close(durations, visits, atol=1e-5, rtol=0)


def noise(rng, frames):
    return (
        torch.tensor(rng.normal(0, 2, shape)).float() for shape in ((frames, EMISSIONS), frames)
    )


def on(device, graphs, *tensors, **settings):
    moved = Graphs(**{name: value.to(device) for name, value in vars(graphs).items()})
    return [x.cpu() for x in search(moved, *(x.to(device) for x in tensors), **settings)]


@pytest.fixture(params=["numba", "triton"])
def loop(request, device):
    if request.param == "triton":
        pytest.importorskip("triton")
        request.getfixturevalue("interpreted")
        if torch.cuda.is_available() and device.type == "cpu":
            pytest.skip("Triton's interpreter is off")
    return request.param == "triton"


@pytest.mark.parametrize("best", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_any_graph_is_searched_exactly(seed, best, loop, device):
    rng = np.random.default_rng(seed)
    graph, (scores, bonus) = any_graph(rng), noise(rng, 7)
    found = on(device, graph, scores, torch.tensor([0, 7]), bonus, best=best, triton=loop)
    check(graph, scores, bonus, *found, best)


@pytest.mark.parametrize("best", [False, True])
def test_transcripts_are_searched_exactly_and_together(best, loop, device, monkeypatch):
    if loop:
        monkeypatch.setattr("phonetorch.decoding.search_cuda.BLOCK", 16)
    rng, cpu = np.random.default_rng(5), torch.device("cpu")
    graphs, frames = transcripts(rng, 3), torch.tensor([0, 9, 21, 31])
    staying, (scores, bonus) = torch.tensor(rng.uniform(0.2, 0.8, EMISSIONS)), noise(rng, 31)
    packed = Graphs.of(graphs, cpu).timed(staying)
    occupancy, durations, path, totals = on(
        device, packed, scores, frames, bonus, best=best, triton=loop
    )
    for i, graph in enumerate(graphs):
        time, own = slice(*frames[i : i + 2]), slice(*packed.offsets[i : i + 2])
        alone, found = Graphs.of([graph], cpu).timed(staying), (occupancy[time], durations[own])
        check(alone, scores[time], bonus[time], *found, path[time], totals[i], best)


def test_a_transcripts_paths_are_its_pronunciations_with_optional_pauses():
    graph = PhoneGraph.of_words([[[1], [2]], [[1]]], 0.5)
    states = Graphs.of([graph], torch.device("cpu"))
    paths = every_path(states, torch.zeros(9, EMISSIONS), torch.zeros(9))
    said = {"".join(str(graph.phones[u]) for u in sorted({s // 3 for s in p})) for p, _ in paths}
    assert said == {"11", "21", "011", "021", "101", "201", "110", "210"}


@pytest.mark.parametrize("best", [False, True])
def test_no_beam_is_too_narrow_to_reach_the_end(best):
    graphs = Graphs.of([PhoneGraph.of_words([[[1, 2]]] * 20, 0.1)], torch.device("cpu"))
    scores = torch.full((125, EMISSIONS), -1e4).index_fill_(1, torch.tensor(0), 0)
    found = search(graphs, scores, torch.tensor([0, 125]), torch.zeros(125), best, beam=0.0)
    assert (found.durations[graphs.emissions > 0] > 0.99).all()
