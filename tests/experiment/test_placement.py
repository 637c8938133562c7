import os

import pytest

from phonetorch.experiment import placement


def card(job):
    from unittest.mock import patch

    with patch.multiple("torch.cuda", is_available=lambda: True, device_count=lambda: 2):
        return os.getpid(), placement.device_for("hydra_plugins.JoblibLauncher", job)


def test_each_joblib_worker_keeps_to_a_card_of_its_own():
    joblib = pytest.importorskip("joblib")
    found = set(joblib.Parallel(2)(joblib.delayed(card)(job) for job in range(0, 24, 2)))
    assert len(found) == len(dict(found)) == len({device for _, device in found})


@pytest.mark.parametrize("gpus", [None, "", "2,3"])
def test_a_local_job_sees_the_gpus_that_its_command_saw(monkeypatch, gpus):
    monkeypatch.setenv(placement.VISIBLE, "")
    placement.reveal_gpus("hydra_plugins.SlurmLauncher", gpus)
    assert os.environ[placement.VISIBLE] == ""
    placement.reveal_gpus("hydra_plugins.LocalLauncher", gpus)
    assert os.environ.get(placement.VISIBLE) == gpus
