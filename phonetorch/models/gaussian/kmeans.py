"""k-means for many groups and restarts at once."""

import torch
from torch import Tensor

from phonetorch.ops.runs import starts_of

# k-means only has to start EM off, so it looks at a sample of a large group.
ROWS_A_CLUSTER = 64
ITERATIONS = 8


def likeliest_clusters(
    x: Tensor, group: Tensor, groups: int, clusters: int, restarts: int, floor: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Cluster each group's rows, and keep the restart whose diagonal Gaussians fit best.

    Args:
        x: Shape (n, dims).
        group: Each row's group. None is empty.
        floor: The least variance, shape (dims).

    Returns:
        Weights (groups, clusters), and means and variances (groups, clusters, dims).
    """
    shuffled = torch.randperm(len(x), device=x.device)
    order = shuffled[group[shuffled].int().argsort(stable=True)]
    sizes = torch.bincount(group, minlength=groups)[:, None]
    slots = torch.arange(ROWS_A_CLUSTER * clusters, device=x.device)
    sample = x[order[starts_of(sizes) + slots % sizes]]
    centre = sample.mean(1, keepdim=True)
    sample -= centre
    present = (slots < sizes).to(x.dtype)[:, None, None]

    # The sample is in random order, so consecutive rows are random and distinct seeds.
    seeds = torch.arange(clusters * restarts, device=x.device).view(restarts, -1).T.flatten()
    means = sample[:, seeds % len(slots)]
    for _ in range(ITERATIONS if clusters > 1 else 1):
        nearness = torch.baddbmm(means.square().sum(2, True), means, sample.mT, beta=-0.5)
        nearness = nearness.view(groups, clusters, restarts, -1)
        member = nearness.sub_(nearness.amax(1, True)).sign_().add_(1).mul_(present).flatten(1, 2)
        counts = member.sum(2, keepdim=True).clamp_(min=1e-6)
        means = (member @ sample).div_(counts)

    variances = ((member @ sample.square()) / counts - means.square()).clamp_(min=floor.to(x.dtype))
    counts = counts.view(groups, clusters, restarts)
    weights = counts / counts.sum(1, keepdim=True)
    fit = weights * (weights.log() - variances.log().sum(2).view_as(weights) / 2)
    # A cluster of one row has only the floor for a variance, and would look likeliest of all.
    best = (fit.sum(1) - 1e6 * (counts < 3).sum(1)).argmax(1)
    each = torch.arange(groups, device=x.device)
    means, variances = (t.view(*weights.shape, -1)[each, :, best] for t in (means, variances))
    return weights[each, :, best], means + centre, variances
