import os
from functools import partial

import pytest

from phonetorch.experiment import placement


def test_a_job_gets_the_card_that_the_last_one_left(monkeypatch, tmp_path):
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)
    job = partial(placement.device_for, "hydra_plugins.JoblibLauncher", tmp_path)
    with job() as long:
        for _ in range(3):
            with job() as short:
                assert (long, short) == ("cuda:0", "cuda:1")


@pytest.mark.parametrize("gpus", [None, "", "2,3"])
def test_a_local_job_sees_the_gpus_that_its_command_saw(monkeypatch, gpus):
    monkeypatch.setenv(placement.VISIBLE, "")
    placement.reveal_gpus("hydra_plugins.SlurmLauncher", gpus)
    assert os.environ[placement.VISIBLE] == ""
    placement.reveal_gpus("hydra_plugins.LocalLauncher", gpus)
    assert os.environ.get(placement.VISIBLE) == gpus
