"""The TDNN, beside the same convolutions from `torch.nn` in a plain training loop."""

from functools import partial

import torch
from torch import nn

import phonetorch
from benchmarks.harness import Bench
from phonetorch.features import LogMel
from phonetorch.models import TDNN
from phonetorch.models.neural.windows import WINDOW_FRAMES

APPLYING = "the peer only labels frames: no pooling, neighbours or n-gram"
TRAINING = f"{APPLYING}, and no augmentation, Muon or bfloat16"


class Plain(nn.Module):
    def __init__(self, model: TDNN, bands: int, classes: int) -> None:
        super().__init__()
        channels, width = model.channels, model.width
        self.spectral = nn.Sequential(
            *(nn.Conv2d(1, channels, (3, 5), (1, 2), (1, 2)), nn.ReLU()),
            *(nn.Conv2d(channels, channels, 3, (1, 2), 1), nn.ReLU()),
        )
        self.entry = nn.Linear(channels * bands // 4, width)
        dilations = range(1, model.layers + 1)
        self.temporal = nn.ModuleList(nn.Conv1d(width, width, 3, 1, d, d) for d in dilations)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in dilations)
        self.drop, self.head = nn.Dropout(model.dropout), nn.Linear(width, classes)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        h = self.entry(self.spectral(x[:, None]).transpose(1, 2).flatten(2))
        for norm, layer in zip(self.norms, self.temporal, strict=True):
            h = h + self.drop(layer(norm(h).mT).relu().mT)
        return self.head(h)


def run(bench: Bench) -> None:
    for given in "vowels", "small", "large":
        if bench.wants("TDNN epoch|TDNN predict", given):
            _compare(bench, given)


def _compare(bench: Bench, given: str) -> None:
    speech, y, train = bench.speech(given)
    frames, sides = speech.frames(LogMel()), [torch.from_numpy(x) for x in (train, ~train)]
    seen, unseen = (frames[side].to(bench.device) for side in sides)
    plain = Plain(TDNN(), frames.values.shape[1], y.max() + 1)

    def windows(values: torch.Tensor) -> torch.Tensor:
        return values[: len(values) - len(values) % WINDOW_FRAMES].unflatten(0, (-1, WINDOW_FRAMES))

    index, segment = frames[sides[0]].inside()
    x, labels = windows(frames.values[index]), windows(torch.from_numpy(y[train])[segment])

    def epoch() -> None:
        optimizer = torch.optim.AdamW(plain.train().parameters())
        for rows in torch.randperm(len(x)).tensor_split(TDNN().steps(len(seen))):
            optimizer.zero_grad()
            nn.functional.cross_entropy(plain(x[rows]).mT, labels[rows]).backward()
            optimizer.step()

    @torch.no_grad()
    def label() -> list[torch.Tensor]:
        values = frames.values[frames[sides[1]].inside()[0]]
        return [plain.eval()(block[None]).argmax(2) for block in values.split(4096)]

    def ours() -> TDNN:
        return phonetorch.fit(TDNN(epochs=1), seen, y[train])

    model, _ = bench.compare("TDNN epoch", given, ours, {"torch.nn": epoch}, None, TRAINING)
    predict = partial(model.predict, unseen)
    bench.compare("TDNN predict", given, predict, {"torch.nn": label}, None, APPLYING)
