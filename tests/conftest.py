import io
import os
import warnings
from pathlib import Path

import pytest
import torch
from PIL import Image

from phonetorch.cli.process import tune
from phonetorch.core.process import undisturbed

if not torch.cuda.is_available():
    # Triton reads this when it is first imported.
    os.environ["TRITON_INTERPRET"] = "1"
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)
    with undisturbed():
        tune()

from tests.recordings import write_corpus


@pytest.fixture(params=["cpu", *["cuda"] * torch.cuda.is_available()])
def device(request):
    return torch.device(request.param)


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("PHONETORCH_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(autouse=True)
def quick_runs(request, monkeypatch):
    """Drawing takes longer than most of these runs."""
    if not request.node.get_closest_marker("reports"):
        from phonetorch.experiment import results
        from phonetorch.reporting import report, run_report

        Image.new("RGB", (1, 1)).save(blank := io.BytesIO(), "png")
        monkeypatch.setattr(run_report, "report_run", lambda folder: folder / "report.html")
        monkeypatch.setattr(report, "write_plot", lambda *_: b"<svg/>")
        monkeypatch.setattr(results, "confusion_png", lambda _: blank.getvalue())


@pytest.fixture
def interpreted(monkeypatch):
    """Triton 3.9's interpreter spreads a comparison of scalars as integers, and then refuses that
    as a mask."""
    from triton.runtime.interpreter import InterpreterBuilder

    def splat(self, kind, value, plain=InterpreterBuilder.create_splat):
        spread = plain(self, kind, value)
        spread.data = spread.data.astype(bool) if value.data.dtype == bool else spread.data
        return spread

    monkeypatch.setattr(InterpreterBuilder, "create_splat", splat)


@pytest.fixture(scope="session")
def corpora():
    if not os.environ.get("PHONETORCH_CORPORA"):
        pytest.skip("PHONETORCH_CORPORA is not set")
    return Path(os.environ["PHONETORCH_CORPORA"])


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Six training and two test speakers of five synthetic phones."""
    speakers = [*(f"train/s{i}" for i in range(6)), "test/t0", "test/t1"]
    return write_corpus(tmp_path_factory.mktemp("tiny"), speakers)


@pytest.fixture(scope="session")
def tiny_run(tiny, tmp_path_factory):
    from phonetorch.cli import main

    folder = tmp_path_factory.mktemp("run")
    cache = tmp_path_factory.mktemp("cache")
    with warnings.catch_warnings():
        main(
            [
                "train",
                f"data.root={tiny}",
                "model=svm",
                f"hydra.run.dir={folder}",
                f"cache.dir={cache}",
            ]
        )
    return folder


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    """An untrained wav2vec2 of three narrow layers, with the real one's frame geometry."""
    transformers = pytest.importorskip("transformers")
    folder = tmp_path_factory.mktemp("encoder")
    config = transformers.Wav2Vec2Config(
        hidden_size=16,
        num_hidden_layers=3,
        num_attention_heads=2,
        intermediate_size=16,
        conv_dim=[16] * 7,
        num_conv_pos_embeddings=8,
        num_conv_pos_embedding_groups=2,
    )
    torch.manual_seed(0)
    transformers.Wav2Vec2Model(config).save_pretrained(folder)
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(folder)
    return folder


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs `phonetorch ...` in an empty folder, and returns what it printed."""
    from phonetorch.cli import main

    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capsys.readouterr()
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        return printed.out + printed.err

    return run


@pytest.fixture
def refusal(command):
    """Runs a command that must fail, and returns its message."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            command(*arguments)
        assert isinstance(stop.value.code, str)
        assert "Traceback" not in stop.value.code
        return stop.value.code

    return run


def pytest_addoption(parser):
    parser.addoption(
        "--every-combination",
        action="store_true",
        help="all combinations of stages, not just all pairs",
    )
