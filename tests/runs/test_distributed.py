"""Two CPU processes under the real torchrun, talking over the loopback interface."""

import json
import socket
import sys

import pytest
import torch
from safetensors.torch import load_file

from lessons_lib.cli import main
from lessons_lib.errors import InputError
from lessons_lib.runs.checkpoint import load_checkpoint
from lessons_lib.runs.folder import WEIGHTS
from lessons_lib.runs.team import own_device
from tests import foreign
from tests.commands.tiny_run import arguments, in_new_process, shrink

needs_torchrun = pytest.mark.skipif(sys.platform == "win32", reason="names a POSIX interface")


def in_two_processes(folder, *more, **environment):
    """Each process is given its own --out, as on machines that share no folder."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node=2"]
    launcher += ["--master-addr=127.0.0.1", f"--master-port={port}"]
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    return in_new_process(
        folder / "{rank}", *more, launcher=launcher, GLOO_SOCKET_IFNAME=loopback, **environment
    )


@needs_torchrun
@pytest.mark.trains
def test_two_processes_learn_what_one_does(tmp_path, monkeypatch):
    shrink(monkeypatch)
    assert main(arguments(tmp_path / "alone", "--preset", "no-dropout")) == 0
    result = in_two_processes(tmp_path, "--preset", "no-dropout")
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("Open report.html") == result.stderr.count("33 pairs") == 1
    assert not (tmp_path / "1").exists()

    one, two = (json.loads((tmp_path / n / "metrics.json").read_bytes()) for n in ("alone", "0"))
    assert two == pytest.approx(one, rel=1e-5)
    one, two = (load_file(tmp_path / name / WEIGHTS) for name in ("alone", "0"))
    # A key's bias shifts all scores alike. Its gradient is rounding noise, which Adam magnifies.
    names = [name for name in one if not name.endswith("key.bias")]
    torch.testing.assert_close([two[n] for n in names], [one[n] for n in names], rtol=0, atol=1e-5)


@needs_torchrun
@pytest.mark.parametrize("build", [[], ["--build", f"{foreign.__file__}:Joined"]])
def test_a_signal_to_one_stops_both_and_they_resume_exactly(tmp_path, build):
    assert in_two_processes(tmp_path / "unbroken", *build).returncode == 0
    assert (
        in_two_processes(tmp_path, *build, SIGNAL="SIGTERM", STEP=7, SIGNAL_RANK=1).returncode != 0
    )
    assert load_checkpoint(tmp_path / "0").progress["steps"] == 7
    result = in_two_processes(tmp_path, *build, "--resume")
    assert result.returncode == 0, result.stderr
    weights = (tmp_path / "0" / WEIGHTS).read_bytes()
    assert weights == (tmp_path / "unbroken" / "0" / WEIGHTS).read_bytes()


@needs_torchrun
def test_both_end_a_time_budget_at_the_same_step(tmp_path):
    result = in_two_processes(tmp_path, "--minutes", "0.01")
    assert result.returncode == 0, result.stderr


@needs_torchrun
def test_both_stop_once_training_does_harm(tmp_path):
    result = in_two_processes(tmp_path, "--minutes", "60", "--set", "patience=2", RISING=1)
    assert result.returncode == 0, result.stderr
    assert result.stderr.count("Stopped after epoch 4") == 1


@needs_torchrun
def test_processes_with_different_settings_are_refused(tmp_path):
    result = in_two_processes(tmp_path, "--seed", "{rank}")
    assert result.returncode != 0
    assert "the seed was 0, and here is 1" in result.stderr


def test_each_process_takes_the_gpu_of_its_local_rank(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert own_device("cuda:1") == "cuda:1"
    for name, value in {"WORLD_SIZE": "8", "RANK": "6", "LOCAL_RANK": "2"}.items():
        monkeypatch.setenv(name, value)
    assert [own_device(name) for name in ("auto", "cuda", "cpu")] == ["cuda:2", "cuda:2", "cpu"]
    with pytest.raises(InputError, match="CUDA_VISIBLE_DEVICES"):
        own_device("cuda:1")
