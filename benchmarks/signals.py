"""Reading, front ends and poolings."""

import numpy as np
import soundfile
import soxr
import torch
import torchaudio

from benchmarks import peers
from benchmarks.harness import Bench
from phonetorch.core import registry
from phonetorch.data.formats.textgrid import read_textgrid
from phonetorch.features import LPCC, MFCC, Pretrained
from phonetorch.features.extraction import extract
from phonetorch.features.scale_transform import mellin_matrix
from phonetorch.features.store import locate
from phonetorch.ops.products import products
from phonetorch.pooling import Segmental

DIFFERENCES = {
    "Mellin transform, first 13 terms": "the peer cannot but compute all terms",
    **dict.fromkeys(
        ("LPCC and pooling", "pooling=segmental", "pooling=context"),
        "the peer pools in a Python loop over segments",
    ),
}


def run(bench: Bench) -> None:
    for name in "lpcc", "fble", "logmel", "mfcc", "plp", "dwt", "mellin_mfcc", "mellin_plp":
        for given in "small", "vowels", "long", "telephone":
            if bench.wants(f"features={name}", given):
                _front_end(bench, name, given)
    for task, given, work in (
        *(("LPCC and pooling", given, _lpcc_and_pooling) for given in ("small", "large")),
        *(
            (f"pooling={kind}", given, _pooling)
            for kind in ("segmental", "mean", "context")
            for given in ("small", "vowels")
        ),
        *(("MFCC, file by file", given, _file_by_file) for given in ("small", "vowels")),
        *(("files to MFCC", given, _from_files) for given in ("small", "vowels")),
        *(("read TextGrids", given, _textgrids) for given in ("small", "large")),
        ("Mellin transform", "20,000 spectra", _mellin),
        ("Mellin transform, first 13 terms", "20,000 spectra", _mellin),
        ("features=pretrained", "12 sentences", _pretrained),
    ):
        if bench.wants(task, given):
            bench.compare(task, given, *work(bench, task, given), None, DIFFERENCES.get(task, ""))


def _streamed(bench: Bench, front_end, waves):
    tensors = [bench.tensor(wave) for wave in waves]
    front_end.to(bench.device)
    return lambda: front_end.stream([wave] for wave in tensors)


def _torchaudio(front_end):
    shape = {"n_fft": front_end.n_fft, "win_length": front_end.size, "hop_length": front_end.step}
    if isinstance(front_end, MFCC):
        return torchaudio.transforms.MFCC(
            front_end.sample_rate, 17, log_mels=True, melkwargs=shape | {"n_mels": 40}
        )
    spectrogram, filters = torchaudio.transforms.Spectrogram(**shape), front_end.projection.cpu()
    return lambda wave: (filters @ spectrogram(wave) + 1e-8).log()


def _front_end(bench: Bench, name: str, given: str) -> None:
    waves, rate = bench.waves(given)
    # The peers have the magnitudes alone.
    form = {"phase": False} if name.startswith("mellin") else {}
    front_end = registry.build("features", {"name": name, "sample_rate": rate, **form})
    if name == "lpcc":
        peer, each = "NumPy", lambda wave: peers.lpcc(wave, rate)
    elif name in ("plp", "mellin_plp"):
        import diffsptk

        stft = diffsptk.STFT(front_end.size, front_end.step, 1 << front_end.size.bit_length())
        plp = diffsptk.PLP(
            fft_length=1 << front_end.size.bit_length(),
            plp_order=12,
            n_channel=21,
            sample_rate=rate,
        )
        peer, each = "diffsptk's PLP", lambda wave: plp(stft(torch.from_numpy(wave)))
    elif name == "dwt":
        import pywt

        def each(wave):
            frames = peers.framed(wave, rate, 0.025).astype(np.float32)
            return [
                np.log((band**2).sum(1) + 1e-8)
                for band in pywt.wavedec(frames, "db12", "periodization", 6)
            ]

        peer = "PyWavelets, octaves only"
    elif name == "mellin_mfcc":
        import librosa

        envelope = _torchaudio(front_end)
        peer, each = (
            "torchaudio, librosa.fmt",
            lambda wave: abs(
                librosa.fmt(
                    envelope(torch.from_numpy(wave)).numpy(), n_fmt=128, kind="linear", axis=0
                )
            ),
        )
    else:
        module = _torchaudio(front_end)
        peer, each = "torchaudio", lambda wave: module(torch.from_numpy(wave))
    ours = _streamed(bench, front_end, waves)
    bench.compare(f"features={name}", given, ours, {peer: lambda: [each(wave) for wave in waves]})


def _file_by_file(bench: Bench, task: str, given: str):
    waves = [torch.from_numpy(wave) for wave in bench.waves(given)[0]]
    ours, theirs = MFCC().to(bench.device), _torchaudio(MFCC())
    return lambda: list(map(ours, waves)), {"torchaudio": lambda: list(map(theirs, waves))}


def _lpcc_and_pooling(bench: Bench, task: str, given: str):
    waves, rate = bench.waves(given)
    utterances = bench.corpus(given).utterances
    features = _streamed(bench, LPCC(), waves)

    def numpy():
        return [
            peers.pooled(peers.lpcc(w, rate), u.segments)
            for w, u in zip(waves, utterances, strict=True)
        ]

    return lambda: Segmental()(locate(utterances, *features(), 100)), {"NumPy": numpy}


def _pooling(bench: Bench, task: str, given: str):
    kind, utterances = task.removeprefix("pooling="), bench.corpus(given).utterances
    frames, pooling = (
        bench.speech(given)[0].frames(LPCC()),
        registry.build("pooling", {"name": kind}),
    )
    arrays = np.split(frames.values.numpy(), frames.offsets[1:-1].tolist())
    frames = frames.to(bench.device)
    return lambda: pooling(frames), {
        "NumPy": lambda: [
            peers.pooled(a, u.segments, kind) for a, u in zip(arrays, utterances, strict=True)
        ]
    }


def _from_files(bench: Bench, task: str, given: str):
    """Decoding and resampling included."""
    utterances, front_end = bench.corpus(given).utterances, MFCC(sample_rate=11025).to(bench.device)
    module = _torchaudio(front_end)

    def peer():
        decoded = (soundfile.read(u.audio, dtype="float32") for u in utterances)
        return [module(torch.from_numpy(soxr.resample(*audio, 11025))) for audio in decoded]

    return lambda: extract(front_end, utterances), {"soundfile, soxr, torchaudio": peer}


def _textgrids(bench: Bench, task: str, given: str):
    from praatio.textgrid import openTextgrid

    paths = [u.source for u in bench.corpus(given).utterances]
    return lambda: [read_textgrid(p) for p in paths], {
        "praatio": lambda: [openTextgrid(str(p), True) for p in paths]
    }


def _mellin(bench: Bench, task: str, given: str):
    import librosa

    x = np.random.default_rng(0).random((20_000, 257), np.float32)
    points, tensor = bench.tensor(np.geomspace(0.5, 256, 512)), bench.tensor(x)

    def ours():
        matrix = mellin_matrix(257, points, points.sqrt())[: 13 if "13" in task else None]
        return products(tensor, torch.cat([matrix.real, matrix.imag]).float())

    return ours, {
        f"librosa.fmt, {kind}": lambda kind=kind: librosa.fmt(x, n_fmt=512, kind=kind)
        for kind in ("cubic", "linear")
    }


def _pretrained(bench: Bench, task: str, given: str):
    from transformers import AutoModel

    waves, front_end = bench.waves("small")[0][:12], Pretrained()
    whole = AutoModel.from_pretrained(front_end.encoder, num_hidden_layers=6).eval()

    @torch.no_grad()
    def peer():
        return [whole(torch.from_numpy(w)[None]).last_hidden_state for w in waves]

    return _streamed(bench, front_end, waves), {"transformers": peer}
