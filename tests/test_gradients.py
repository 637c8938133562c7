"""Stages as layers of a user's network, checked against finite differences."""

import numpy as np
import pytest
import torch

from phonetorch import fit
from phonetorch.core import registry
from tests.recordings import speak


def check_slope(function, x, step):
    x = x.clone().requires_grad_()
    output = function(x)
    torch.testing.assert_close(output, function(x.detach()), atol=1e-3, rtol=1e-3)
    weights = torch.randn(output.shape, generator=torch.Generator().manual_seed(0)).to(x.device)
    [gradient] = torch.autograd.grad((output * weights).sum(), x)
    move = step * gradient / gradient.norm()
    above, below = ((function(x.detach() + m).double() * weights).sum() for m in (move, -move))
    assert float(above - below) / (2 * step) == pytest.approx(float(gradient.norm()), rel=0.03)


def stage(group, name, request, **settings):
    if name == "pretrained":
        settings |= {"encoder": str(request.getfixturevalue("tiny_encoder")), "layers": [1]}
    return registry.build(group, {"name": name, **settings})


@pytest.mark.parametrize(
    "name", sorted(registry.TABLE["features"].keys() - {"formants", "none", "hidden"})
)
def test_through_a_front_end(name, device, request):
    front_end = stage("features", name, request, deltas=1, normalize="recording").to(device)
    waves = torch.randn(2, 2000, generator=torch.Generator().manual_seed(0)).to(device)
    check_slope(front_end, waves, 0.01)
    silent = torch.cat([waves, 0 * waves], 1).requires_grad_()
    assert torch.autograd.grad(front_end(silent).square().sum(), silent)[0].isfinite().all()


@pytest.mark.parametrize("name", registry.TABLE["pooling"])
def test_through_a_pooling(name, device, request):
    pooling = stage("pooling", name, request).to(device)
    frames = torch.randn(3, 20, 4, generator=torch.Generator().manual_seed(0)).to(device)
    check_slope(pooling, frames, 0.01)
    zeros = torch.zeros_like(frames, requires_grad=True)
    assert torch.autograd.grad(pooling(zeros).sum(), zeros)[0].isfinite().all()


@pytest.mark.parametrize("name", registry.TABLE["transform"])
def test_through_a_transform(name, device, request):
    x = torch.randn(60, 5, generator=torch.Generator().manual_seed(0)).to(device)
    check_slope(fit(stage("transform", name, request), x, np.arange(60) % 3), x[:9] + 0.3, 0.03)


def test_a_layer_before_our_stages_learns(request):
    filtering = torch.nn.Conv1d(1, 1, 9)
    ours = stage("features", "mfcc", request), stage("pooling", "segmental", request)
    network = torch.nn.Sequential(filtering, torch.nn.Flatten(), *ours)
    network(torch.from_numpy(speak(["aa"])[0]).view(1, 1, -1)).square().mean().backward()
    assert filtering.weight.grad.abs().min() > 0
