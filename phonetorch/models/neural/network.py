"""The contract of a model that learns by gradient steps."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, nll_loss

from phonetorch.core.settings import Count, NonNegative, Positive, Share
from phonetorch.core.tensor_files import State
from phonetorch.models.base import Model
from phonetorch.models.fitting import Examples, Loops
from phonetorch.models.neural.muon import Muon

# A small corpus gets smaller batches, so that an epoch still has this many steps.
LEAST_STEPS = 16
LEAST_BATCH = 4
LARGE_NETWORK = 100_000
# Muon's learning rate, as a multiple of AdamW's.
MUON_RATE = 10 / 3
# After a start from another network, few frames would only spoil its weights. For so many frames:
# the share of the usual epochs, and of the learning rate for the weights that were taken over.
TRANSFER_FRAMES, TRANSFER_EPOCHS, TRANSFER_RATES = (32_000, 70_000), (0.16, 0.25), (0.04, 0.3)
# Weights from self-training are rougher than a saved network's, and have more to learn.
SELF_TAUGHT = [0.4, 0.3]
FRAMES_A_ROW = 8
# Dropout chooses among so many masks at least.
LEAST_MASKS = 2**20


class Network(Model):
    """Settings of training. A subclass gives `build` and `scores`.

    Attributes:
        schedule: "cycle" warms the learning rate up and lets it fall to 0 at `epochs`.
        patience: Training stops once the error has not fallen by `threshold` for this many
            epochs. None runs all epochs.
        monitor: The error that is watched: the share of validation segments that are wrong,
            which also picks the epoch to keep, or the training loss.
        finetune: How held-out validation speakers are taken in at the end. 0 trains afresh on
            everyone, and more continues on everyone for this share of the epochs.
        narrow_band: In a classifier, this share of each epoch comes from narrow-band copies of
            the recordings, so that the network copes with telephone speech.
    """

    loop = "descend"
    # Whether `inputs` gives tensors of few shapes, and `loss` never waits for the device.
    replays: ClassVar[bool] = False

    epochs: Count = 20
    batch_size: Count = 512
    learning_rate: Positive = 0.005
    weight_decay: NonNegative = 0.7
    label_smoothing: Share = 0.1
    schedule: Literal["cycle", "constant"] = "cycle"
    patience: Count | None = 10
    threshold: NonNegative = 0.0
    monitor: Literal["validation", "training"] = "validation"
    finetune: Share = 0.0
    narrow_band: Share = 0.0

    def setup(self) -> None:
        super().setup()
        # The epoch that validation chose, or 0.
        self.best_epoch = nn.Buffer(torch.zeros((), dtype=torch.long))
        self.autocasts = False
        # After a start from another network: shares of the epochs, and of its weights' rate.
        self.epoch_share = self.lent_rate = 1.0
        self.course: Any = None

    @property
    def narrow_share(self) -> float:
        return self.narrow_band

    @property
    def finetunes(self) -> bool:
        return self.finetune > 0

    def learn(self, examples: Examples, loops: Loops) -> None:
        restarting = loops.refitting and self.takes(loops.refit_initial)
        finetuning = loops.refitting and self.finetunes and not restarting
        initial = loops.refit_initial if restarting else loops.initial
        if not finetuning:
            self.resize(*examples.sizes)
        self.epoch_share = self.lent_rate = 1.0
        if self.takes(initial):
            self.epoch_share, self.lent_rate = (
                SELF_TAUGHT if loops.self_taught else self._gently(examples.x)
            )
            if not finetuning:
                self.load_state_dict(initial, strict=False)
        try:
            loops.descend(self, examples, finetuning)
        finally:
            self.course = None

    def takes(self, initial: State) -> bool:
        """Whether it can start from another network's weights. Its last layer stays its own."""
        shapes = {name: weights.shape for name, weights in self.lendable().items()}
        return bool(initial) and shapes == {name: x.shape for name, x in initial.items()}

    def lendable(self) -> State:
        """The weights that another network can start from."""
        return {}

    def shortened(self, epochs: int) -> int:
        """Fewer, for a network that has started from another."""
        return math.ceil(self.epoch_share * epochs)

    def _gently(self, x: Any) -> list[float]:
        frames = int(x.lengths.sum()) if self.takes_frames else FRAMES_A_ROW * len(x)
        return [
            float(np.interp(frames, TRANSFER_FRAMES, shares))
            for shares in (TRANSFER_EPOCHS, TRANSFER_RATES)
        ]

    def prepare(self, x: Any, y: Tensor) -> None:
        """Set `course`: what all the steps of a fit share. The rows lie on their final device."""

    def forget(self) -> None:
        super().forget()
        self.best_epoch.zero_()

    def steps(self, rows: int) -> int:
        """The number of batches in an epoch."""
        return max(math.ceil(rows / self.batch_size), min(LEAST_STEPS, rows // LEAST_BATCH), 1)

    def planned_epochs(self, rows: int) -> int:
        return self.epochs

    def shuffled(self, x: Any) -> Tensor:
        """An epoch's order of rows. Batches are consecutive runs of it."""
        return torch.randperm(len(x), device=self.device)

    def optimizer(self, fused: bool, half: bool) -> torch.optim.Optimizer:
        """`fused` allows torch's fused kernel, and `half` allows arithmetic in bfloat16."""
        matrices, lent = set(self.matrices()), self.lendable() if self.lent_rate < 1 else {}
        groups: dict[tuple[bool, bool], dict[str, Any]] = {}
        for name, weights in self.named_parameters():
            muon, old = weights in matrices, name in lent
            rate = self.learning_rate * MUON_RATE**muon * self.lent_rate**old
            fresh = {"params": [], "lr": rate} | ({"half": half} if muon else {})
            groups.setdefault((muon, old), fresh)["params"].append(weights)
        kind = Muon if matrices else torch.optim.AdamW
        ordered = [groups[key] for key in sorted(groups)]
        return kind(ordered, self.learning_rate, weight_decay=self.weight_decay, fused=fused)

    def matrices(self) -> list[Tensor]:
        """The hidden weights for Muon, which trains them in fewer epochs. AdamW has the rest."""
        return []

    def inputs(self, x: Any, rows: Tensor) -> Any:
        """What `loss` takes for a batch of these of the training rows."""
        return x.index_select(0, rows) if isinstance(x, Tensor) else x[rows]

    def loss(
        self, x: Any, y: Tensor, *, weights: Tensor | None, transform: Callable
    ) -> tuple[Tensor, Tensor]:
        """A batch's loss and scores. A model that `augments` must apply `transform` itself."""
        with self.mixed_precision():
            scores = self.scores(x)
        return self.cross_entropy(scores.float(), y, weights), scores

    def gains_from_bfloat16(self) -> bool:
        """In a small network the conversions cost more than they save."""
        return sum(parameter.numel() for parameter in self.parameters()) > LARGE_NETWORK

    def mixed_precision(self) -> AbstractContextManager:
        """For the layers of a training step, where the Trainer was given no precision."""
        if not self.autocasts:
            return nullcontext()
        return torch.autocast(self.device.type, torch.bfloat16, cache_enabled=False)

    def cross_entropy(self, scores: Tensor, y: Tensor, weights: Tensor | None) -> Tensor:
        """The mean over the rows whose class is not negative."""
        known, smoothing = y >= 0, self.label_smoothing
        if weights is None:
            total = cross_entropy(scores, y, label_smoothing=smoothing, reduction="sum")
        else:
            # Weights on the loss do little once a network fits all its rows. So training adds the
            # log priors to the scores, which then come out without them (Menon and others, 2021).
            log_p = (scores - weights.log()).log_softmax(1)
            # Smoothing towards equal shares would make the rarest classes seem common.
            spread = (log_p @ weights.reciprocal() * known).sum() / len(weights)
            total = (1 - smoothing) * nll_loss(log_p, y, reduction="sum") - smoothing * spread
        return total / known.sum().clamp(min=1)


class Dropout(nn.Dropout):
    """On a CPU, drawing a mask costs more than the layers around it. So each is a stretch of one
    fixed random sequence, from a random place."""

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and self.p and input.is_cpu):
            return super().forward(input)
        length = (2 + input.numel() // LEAST_MASKS) * LEAST_MASKS
        first = int(torch.randint(length - input.numel(), (), device="cpu"))
        return input * _masks(length, self.p, input.dtype)[first:][: input.numel()].view_as(input)


@lru_cache(maxsize=8)
@torch.inference_mode(False)
def _masks(length: int, dropped: float, dtype: torch.dtype) -> Tensor:
    draws = torch.rand(length, generator=torch.Generator().manual_seed(0), device="cpu")
    return (draws >= dropped).to(dtype).div_(1 - dropped or 1)
