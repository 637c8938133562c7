"""A convolutional network over frames, which pools each segment and then hears its neighbours."""

from collections.abc import Callable
from typing import Annotated, Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu

from phonetorch.core.settings import Count, NonNegative, Positive, Share, Size, Width, between
from phonetorch.models.fitting import Examples, Loops
from phonetorch.models.neural.excerpts import (
    Excerpts,
    cut,
    links,
    with_neighbours,
    with_stand_ins,
)
from phonetorch.models.neural.network import Dropout, Network
from phonetorch.models.neural.phonotactics import REACH, Phonotactics
from phonetorch.models.neural.trunk import Convolution, Trunk
from phonetorch.ops.device import budget
from phonetorch.ops.frames import Frames
from phonetorch.ops.runs import unroll

# In training, this many consecutive segments make an excerpt.
SEGMENTS_AN_EXCERPT = 16
# Frames on each side of a training excerpt.
MARGIN = 8
# A corpus of this many segments gets this many epochs, and one eight times as large gets half.
USUAL_ROWS, USUAL_EPOCHS = 16_000, 36
LEAST_EPOCHS, MOST_EPOCHS = 10, 60


class TDNN(Network):
    """It sees audio and boundaries, never a neighbour's label.

    Attributes:
        epochs: None gives a small corpus more than a large one.
        channels: Of the two convolutions over time and frequency that come first. 0 skips them.
        width: Of the dilated residual convolutions over time, of which there are `layers`.
        neighbours: How many residual convolutions over adjacent segments follow the pooling.
        frame_loss: The weight of a second loss, which has each frame name its phone.
        warp: Augmentation stretches the frequency axis by up to this share,
        stretch: and time by up to this share,
        colour: and adds a smooth random curve of this many standard deviations,
        mask: and blanks this share of the frames, and a few bands.
        sparse: In this share of the excerpts, most boundaries around a segment are hidden, as
            where only the studied segments are marked.
        phonotactics: The weight of a trigram over the network's guesses at adjacent segments.

    Example:
        >>> import phonetorch, torch
        >>> segments = [torch.randn(frames, 4) for frames in range(1, 9)]
        >>> phonetorch.fit(TDNN(width=8, epochs=1), segments, ["a", "i"] * 4)(segments).shape
        torch.Size([8, 2])
    """

    takes_frames: ClassVar[bool] = True

    epochs: Count | None = None  # type: ignore[assignment]
    batch_size: Count = 256
    learning_rate: Positive = 0.003
    weight_decay: NonNegative = 0.2
    patience: Count | None = None
    finetune: Share = 0.3
    narrow_band: Share = 0.15
    channels: Annotated[int, between(0, 512)] = 32
    width: Width = 128
    layers: Size = 4
    neighbours: Annotated[int, between(0, 512)] = 2
    dropout: Share = 0.2
    frame_loss: NonNegative = 0.5
    warp: Share = 0.1
    stretch: Share = 0.15
    colour: NonNegative = 0.1
    mask: Share = 0.1
    sparse: Share = 0.4
    phonotactics: NonNegative = 0.4

    def setup(self) -> None:
        super().setup()
        self.trigram = Phonotactics()

    @property
    def augments(self) -> bool:
        return True

    def build(self) -> None:
        width, wide = self.width, 2 * self.width
        self.trunk = Trunk(self.dims, self.channels, width, self.layers)
        self.frame_head = nn.Linear(width, self.classes)
        self.pooled, self.duration = nn.Linear(3 * width, wide), nn.Linear(1, wide)
        self.adjacent: Any = nn.ModuleList(
            Convolution(wide, 1).deaf() for _ in range(self.neighbours)
        )
        self.drop = Dropout(self.dropout)
        self.head = nn.Sequential(nn.LayerNorm(wide), nn.GELU(), nn.Linear(wide, self.classes))

    def learn(self, examples: Examples, loops: Loops) -> None:
        if self.phonotactics:
            self.trigram.estimate(examples.x, examples.y, int(examples.y.max()) + 1)
        super().learn(examples, loops)

    def calibrate(self, scores: Tensor, y: Tensor, trained: Tensor) -> Tensor:
        """It fits its rows so well as to absorb much of the priors that `balance` adds. So the
        biases then have a say in its labels."""
        return self.calibration.estimate(scores, y, trained, self.balance, relabel=self.balance)

    def planned_epochs(self, rows: int) -> int:
        scaled = round(USUAL_EPOCHS * (USUAL_ROWS / rows) ** (1 / 3))
        return self.epochs or min(max(scaled, LEAST_EPOCHS), MOST_EPOCHS)

    def shuffled(self, x: Frames) -> Tensor:
        """Runs of consecutive segments in random order, cut at other places each epoch."""
        phase = int(torch.randint(SEGMENTS_AN_EXCERPT, (), device="cpu"))
        run = (x.rows + phase) // SEGMENTS_AN_EXCERPT + x.recording_of(x.spans[:, 0])
        keys = torch.rand(len(x.all_spans) + len(x.offsets) + 1, device=self.device)
        return keys[run].argsort(stable=True)

    def matrices(self) -> list[Tensor]:
        own = [self.pooled, *(convolution.linear for convolution in self.adjacent)]
        return self.trunk.matrices() + [layer.weight for layer in own]

    def loss(
        self, x: Frames, y: Tensor, *, weights: Tensor | None, transform: Callable
    ) -> tuple[Tensor, Tensor]:
        excerpts = cut(x, self.neighbours, margin=MARGIN, stretch=self.stretch).thinned(self.sparse)
        values = transform(excerpts.warped(self.warp))
        values = excerpts.disturb(values, self.colour, self.mask)
        with self.mixed_precision():
            scores, hidden, segment = self._run(values, excerpts)
            frame_scores = self.frame_head(hidden)
        labels = y.new_full((len(scores),), -1).index_copy_(0, excerpts.wanted, y)[segment]
        known = labels >= 0
        frame_loss = self.cross_entropy(frame_scores.float()[known], labels[known], weights)
        scores = scores.float()[excerpts.wanted]
        return self.cross_entropy(scores, y, weights) + self.frame_loss * frame_loss, scores

    def scores(self, x: Frames) -> Tensor:
        scorer = self._scores_in_sequence if self.trigram.priors.numel() else self._acoustic_scores
        # In connected speech, a lone segment has neighbours that nobody marked.
        x = with_stand_ins(x) if self.trigram.connected else x
        return torch.cat([scorer(block) for block in x.blocks(budget(self.device).network_frames)])

    def _scores_in_sequence(self, x: Frames) -> Tensor:
        rows = with_neighbours(x, REACH)
        scores = self._acoustic_scores(x.everything()[rows]).float()
        scores = scores + self.phonotactics * self.trigram(scores.softmax(1), links(x, rows))
        return scores[torch.searchsorted(rows, x.rows.contiguous())]

    def _acoustic_scores(self, x: Frames) -> Tensor:
        excerpts = cut(x, self.neighbours, margin=self.trunk.reach)
        return self._run(excerpts.values, excerpts)[0][excerpts.wanted]

    def _run(self, values: Tensor, excerpts: Excerpts) -> tuple[Tensor, Tensor, Tensor]:
        """All the excerpts' segments' scores, the frames inside them, and each one's segment."""
        h = self.trunk(values[None], excerpts.present)[0]
        first, stop = excerpts.spans.unbind(1)
        segment, position = unroll(stop - first)
        inside = h.index_select(0, first[segment] + position)
        mean = h.new_zeros(len(first), self.width, dtype=torch.float32)
        mean = mean.index_add(0, segment, inside.float()) / (stop - first)[:, None]
        z = torch.cat([mean, h.index_select(0, first), h.index_select(0, stop - 1)], 1)
        z = self.pooled(self.drop(z)) + self.duration((10 * excerpts.durations[:, None]).log())
        for layer in self.adjacent:
            z = z + self.drop(gelu(layer(layer.norm(z), excerpts.linked.to(z.dtype))))
        return self.head(z), inside, segment
