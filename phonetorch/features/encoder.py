"""Finding, loading and running an encoder through transformers."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from phonetorch.core.errors import InputError
from phonetorch.core.files import digest
from phonetorch.core.process import undisturbed
from phonetorch.features.convolutions import Convolutions
from phonetorch.ops.products import FastLinear


@dataclass(frozen=True)
class Source:
    """An encoder, pinned to one revision, and what its configuration says."""

    name: str
    revision: str
    sample_rate: int
    standardizes: bool
    depth: int
    kernels: tuple[int, ...]
    strides: tuple[int, ...]

    @property
    def hub_revision(self) -> str | None:
        return None if Path(self.name).is_dir() else self.revision


@contextmanager
def _transformers() -> Iterator[Any]:
    """The library, silent for as long as the block runs."""
    try:
        with undisturbed():
            import transformers
    except ImportError:
        raise InputError(
            'features=pretrained needs an extra. In your clone: pip install ".[pretrained]"'
        ) from None
    logs = transformers.logging
    verbosity, bars = logs.get_verbosity(), logs.is_progress_bar_enabled()
    logs.set_verbosity_error()
    logs.disable_progress_bar()
    try:
        with undisturbed():
            yield transformers
    finally:
        logs.set_verbosity(verbosity)
        if bars:
            logs.enable_progress_bar()


def locate(name: str, revision: str | None, layers: Sequence[int]) -> Source:
    folder = Path(name).expanduser()
    if folder.is_dir():
        files = sorted(p for p in folder.iterdir() if p.suffix in (".json", ".safetensors", ".bin"))
        found = hashlib.sha1("".join(map(digest, files)).encode()).hexdigest()
        if revision not in (None, found):
            raise InputError(f"{folder}: this encoder has changed since the model was trained.")
        name, revision = str(folder.resolve()), found
    source = _configure(name, revision)
    if not layers or max(layers) > source.depth:
        raise InputError(f"features.layers must list layers from 1 to {source.depth}.")
    return source


@lru_cache
def _configure(name: str, revision: str | None) -> Source:
    with _transformers() as transformers:
        return _read_configuration(transformers, name, revision)


def _read_configuration(transformers: Any, name: str, revision: str | None) -> Source:
    local = Path(name).is_dir()
    try:
        if not local:
            file = transformers.utils.cached_file(name, "config.json", revision=revision)
            # The hub's cache keeps a file in a folder named for its commit.
            revision = Path(file).parent.name
        pinned = None if local else revision
        config = transformers.AutoConfig.from_pretrained(name, revision=pinned)
        inputs = transformers.AutoFeatureExtractor.from_pretrained(name, revision=pinned)
        shape = config.num_hidden_layers, tuple(config.conv_kernel), tuple(config.conv_stride)
        return Source(name, str(revision), inputs.sampling_rate, inputs.do_normalize, *shape)
    except (OSError, ValueError, AttributeError) as error:
        raise InputError(
            f"{name} cannot be opened as an encoder of the wav2vec2 family. If you are offline, "
            f"give a folder as features.encoder. ({str(error).splitlines()[0]})"
        ) from None


@lru_cache(maxsize=1)
def _load(source: Source, depth: int, device: torch.device) -> Any:
    """The encoder without the layers above `depth`."""
    try:
        with torch.random.fork_rng(devices=[]), _transformers() as transformers:
            network = transformers.AutoModel.from_pretrained(
                source.name,
                revision=source.hub_revision,
                num_hidden_layers=depth,
                dtype=torch.float32,
            )
    except OSError as error:
        raise InputError(f"{source.name}: {str(error).splitlines()[0]}") from None
    for module in network.modules():
        if type(module) is nn.Linear:
            module.__class__ = FastLinear
    if device.type == "cpu":
        network.feature_extractor = Convolutions(network.feature_extractor.conv_layers)
    return network.to(device).eval().requires_grad_(False)


def encode(source: Source, signal: Tensor, layers: Sequence[int]) -> list[Tensor]:
    """(samples) to each layer's output, shape (frames, dims)."""
    network = _load(source, max(layers), signal.device)
    if source.standardizes:
        signal = nn.functional.layer_norm(signal, signal.shape, eps=1e-7)
    outputs = {}

    def keep(layer: int) -> Any:
        def hook(module: nn.Module, inputs: Any, output: Any) -> None:
            outputs[layer] = (output[0] if isinstance(output, tuple) else output)[0]

        return network.encoder.layers[layer - 1].register_forward_hook(hook)

    hooks = [keep(layer) for layer in layers]
    try:
        network(signal[None])
    finally:
        for hook in hooks:
            hook.remove()
    return [outputs[layer] for layer in layers]
