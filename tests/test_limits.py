"""Past a limit, a refusal comes soon and in little memory."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from safetensors.torch import save_file

import phonetorch
from phonetorch import InputError
from phonetorch.core import registry, tensor_files
from tests.recordings import write, write_audio, write_corpus
from tests.test_formats import FOLDER as FORMATS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
CAPPED = """
import atexit, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (25, 25))
status = lambda: open("/proc/self/status").read()
atexit.register(lambda: print(status().split("VmHWM:")[1].split()[0]))
from phonetorch.cli import main
main(sys.argv[1:])
"""


@pytest.fixture
def capped(tmp_path, monkeypatch):
    """Runs a command under caps on memory and time, and returns its errors."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=1):
        command = [sys.executable, "-c", CAPPED, *map(str, arguments)]
        # CUDA alone maps more than the cap.
        on_cpu = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
        done = subprocess.run(command, capture_output=True, text=True, timeout=90, env=on_cpu)
        assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
        assert int(done.stdout.split()[-1]) < 1_500_000
        return done.stderr

    return run


@pytest.mark.parametrize("kind", ["flat", "hierarchy", "committee"])
def test_the_svms_limit_is_met_before_audio_is_decoded(refusal, tiny, monkeypatch, kind):
    monkeypatch.setattr("phonetorch.data.audio.decoding.Recording.__init__", None)
    settings = f"data.root={tiny}", "model=svm", "model.max_rows=100", f"classifier={kind}"
    assert "model.max_rows=120" in refusal("train", *settings)


@pytest.mark.parametrize(
    ("name", "head", "line"),
    [
        ("t.csv", "audio,start,end,label\n", "a.wav,0,1,a\n"),
        ("a.lab", "", "0 1 a\n"),
        ("all.ctm", "", "a 1 0 1 a\n"),
        (
            "a.TextGrid",
            '"ooTextFile" "TextGrid" 0 1 1 "IntervalTier" "p" 0 1 5000100\n',
            '0 1 "a"\n',
        ),
    ],
)
def test_too_many_segments_are_counted_without_being_read(capped, name, head, line):
    write_audio(Path("c/a.wav"))
    write(Path("c", name), head + line * 5_000_100)
    assert "5,000,000 segments at most" in capped("inspect", "c")


def long_table(column, length):
    rows = [
        {"audio": f"{n % 2}.wav", "start": n / 2e4, "end": n / 2e4 + 0.1, "label": "ab"[n // 2 % 2]}
        | {"speaker": n % 2, "note": n % 3}
        for n in range(16_000)
    ]
    rows[0][column] = "x" * length
    write(
        Path("t.csv"), "\n".join(",".join(map(str, r)) for r in [rows[0], *map(dict.values, rows)])
    )
    for n in 0, 1:
        write_audio(Path(f"{n}.wav"))


@pytest.mark.parametrize(
    ("column", "length", "limit"),
    [("label", 100_000, "1,000"), ("note", 200_000, "131,072"), ("note", 50_000_000, "1 MB")],
)
def test_a_cell_past_its_limit_is_refused(capped, column, length, limit):
    long_table(column, length)
    assert limit in capped("inspect", "t.csv")


def test_a_long_cell_within_the_limit_costs_only_its_own_room(capped):
    long_table("note", 120_000)
    capped("train", "data.root=t.csv", "model=gmm", "model.iterations=1", "pooling=mean", status=0)


def test_too_many_classes_are_refused(refusal):
    write_audio(Path("a.wav"))
    rows = (f"a.wav,{n / 1e4},{n / 1e4 + 0.1},c{n},s{n % 2}\n" for n in range(5000))
    write(Path("t.csv"), "audio,start,end,label,speaker\n" + "".join(rows))
    assert "5,000 classes" in refusal("train", "data.root=t.csv")
    with pytest.raises(InputError, match="1,000 at most"):
        phonetorch.fit(phonetorch.models.SVM(), [[n] for n in range(5000)], range(5000))


@pytest.mark.parametrize(
    "edit",
    [
        lambda d, s: d["model"].update(hidden=[60_000, 60_000]),
        lambda d, s: d["model"].update(hidden=[4000] * 400),
        lambda d, s: d["features"].update(sample_rate=10**9),
        lambda d, s: d["features"].update(order=10**8),
        lambda d, s: s["model.shape"].copy_(s["model.shape"].new_tensor([10**8, 4])),
        lambda d, s: s["model.shape"].copy_(s["model.shape"].new_tensor([3, 10**8])),
    ],
)
def test_a_model_file_with_edited_sizes_is_refused_before_they_are_allocated(capped, tiny, edit):
    state, metadata = tensor_files.read_tensors(FORMATS / "1/run/model.safetensors")
    description, state = (
        json.loads(metadata["phonetorch"]),
        {k: v.clone() for k, v in state.items()},
    )
    edit(description["classifier"], state)
    text = json.dumps(description)
    checked = {"phonetorch": text, "checksum": tensor_files.checksum(state, text)}
    save_file(state, "m.safetensors", checked)
    assert "m.safetensors: " in capped("predict", "m.safetensors", tiny, "--out", "out")


BOMB = "a0: &a0 [aa, s]\n" + "".join(
    f"a{n + 1}: &a{n + 1} {{{', '.join(f'k{k}: *a{n}' for k in range(9))}}}\n" for n in range(30)
)


@pytest.mark.parametrize("text", [BOMB, "a: &a {b: *a}", "a: " + "[" * 5000], ids=len)
@pytest.mark.parametrize("route", ["classifier.tree=mine/t.yaml", "--config-dir=mine"])
def test_yaml_that_expands_without_end_is_refused(refusal, tiny, text, route):
    write(Path("mine/t.yaml"), text)
    assert "t.yaml" in refusal("train", f"data.root={tiny}", "classifier=hierarchy", route)


@pytest.mark.parametrize("name", ["a/take.wav", "a/take.TextGrid", "a/x.lab", "speakers.tsv"])
def test_a_named_pipe_is_refused(capped, name):
    path = write_corpus(Path("c"), "ab") / name
    path.unlink(missing_ok=True)
    os.mkfifo(path)
    assert "a pipe" in capped("inspect", "c")


@pytest.mark.parametrize(
    ("group", "name"),
    [
        (g, n)
        for g in ("features", "pooling")
        for n in registry.TABLE[g]
        if n not in ("pretrained", "hidden", "none")
    ],
)
def test_no_size_in_a_setting_is_unbounded(group, name):
    for setting, value in registry.build(group, {"name": name}).settings().items():
        if type(value) in (int, float) and setting not in ("high", "smoothing", "widening"):
            for huge in 10**9, 10**400:
                with pytest.raises(InputError):
                    registry.build(group, {"name": name, setting: huge})
