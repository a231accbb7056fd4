"""What a machine with GPUs needs, with stand-ins for them."""

import json
import os
import subprocess
import sys
from types import SimpleNamespace

import jax
import pytest

import lte
from lte import cuda, workers
from lte.sweeps.launchers import processes
from lte.training import cost, devices
from lte.training.run import Run

ONE_RUN = "--config=program:smoke", "--config.sweep.seeds=0"


def test_a_dry_run_for_slurm_calculates_and_trains_nothing(command, tmp_path, monkeypatch):
    monkeypatch.setattr(Run, "__init__", pytest.fail)
    monkeypatch.setattr(cost, "device_bytes", pytest.fail)
    words = "--launcher=slurm", "--width=12", "--slurm=partition=gpu", "--slurm=gres=gpu:1"
    done = command("sweep", "--config=figure4:fast", f"--workdir={tmp_path}/s", *words, "--dry_run")
    assert done.status == 0 and len(done.out.splitlines()) == 36 and not list(tmp_path.iterdir())
    assert "an array of 3 tasks with up to 12 runs each" in done.err
    assert "--partition=gpu --gres=gpu:1 --cpus-per-task=4" in done.err
    assert "GB of a task's GPU memory" in done.err


@pytest.mark.parametrize("backend, timed", [("cpu", 1), ("gpu", 2)])
def test_a_dry_run_times_no_more_runs_than_fit(command, monkeypatch, backend, timed):
    widths = []
    monkeypatch.setattr(cost, "time_steps", lambda *a: widths.append(a[2]) or cost.Pace(1, 1, 1))
    monkeypatch.setattr(jax, "default_backend", lambda: backend)
    monkeypatch.setattr("lte.commands.dry_run.fitting_width", lambda *_: 2)
    done = command("sweep", "--config=figure4:smoke", "--launcher=stack", "--width=16", "--dry_run")
    assert "16 runs at once" in done.err and set(widths) == {timed}


BALANCE = """
import collections, json, sys, jax, lte
from lte.sweeps.plan import make_plan
from lte.training.run import Run
from lte.training.train import Hooks, train_runs

def count(run, metrics):
    if run is runs[0]:
        held = collections.Counter()
        shards = (part for array in jax.live_arrays() for part in array.addressable_shards)
        for part in {part.data.unsafe_buffer_pointer(): part for part in shards}.values():
            held[part.device.id] += part.data.nbytes
        print(json.dumps(list(held.values())))

settings = {"sweep.seeds": range(8), "train.optimizer": "sgd", "train.check_every": 1}
settings |= {"model.hidden_size": 64, "model.num_layers": 1, "train.batch_size": 1}
plan = make_plan(lte.load_config("memorize:smoke", settings), sys.argv[1])
runs = [Run(job.config, job.path) for job in plan.jobs]
train_runs(runs, Hooks(lambda: runs[0].progress.step == 1, on_check=count), 8, jax.devices())
"""


def test_every_device_of_a_stack_holds_the_same_share(tmp_path):
    env = os.environ | {"JAX_NUM_CPU_DEVICES": "4"}
    held = json.loads(subprocess.check_output([sys.executable, "-c", BALANCE, tmp_path], env=env))
    assert len(held) == 4 and max(held) < 1.05 * min(held)


@pytest.fixture
def unusable_gpu(nvidia_smi, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    unasked = SimpleNamespace(**vars(jax) | {"config": SimpleNamespace(jax_platforms=None)})
    monkeypatch.setattr(devices, "jax", unasked)
    return nvidia_smi


@pytest.mark.parametrize(
    "driver, capability, extra",
    [("580.65.06", "7.5", "cuda13"), ("580.65.06", "12.0", "cuda13"), ("580.65.06", "7.0", "cuda"),
     ("535.104.05", "8.0", "cuda"), ("470.57.02", None, "cuda")],
)  # fmt: skip
def test_cuda_13_needs_a_recent_driver_and_a_recent_gpu(nvidia_smi, driver, capability, extra):
    nvidia_smi("card", driver, capability)
    assert cuda.extra() == extra


def test_the_advice_leaves_one_cuda_plugin_installed(unusable_gpu, monkeypatch):
    names = "jax", "jax_cuda13_plugin", "jax-cuda13-pjrt", "nvidia-cudnn-cu13", "nvidia-cudnn-cu12"
    installed = [SimpleNamespace(name=name) for name in names]
    monkeypatch.setattr(cuda.importlib.metadata, "distributions", lambda: installed)
    unusable_gpu("Tesla V100", "580.65.06", "7.0")
    removed = "jax-cuda13-pjrt jax-cuda13-plugin nvidia-cudnn-cu12 nvidia-cudnn-cu13"
    with pytest.raises(lte.UserError, match=rf"uninstall {removed}, and then .*\[cuda\]"):
        devices.check_gpu_is_used()
    assert cuda.in_the_way("cuda13") == []


@pytest.mark.parametrize("start", [lte.train, lte.run_sweep])
def test_a_gpu_that_jax_cannot_use_stops_training(unusable_gpu, tmp_path, start):
    unusable_gpu("NVIDIA A100", "580.65.06", "8.0")
    config = lte.load_config("program:smoke", {} if start is lte.train else {"sweep.seeds": 0})
    with pytest.raises(lte.UserError, match=r"NVIDIA A100.*\[cuda13\].*JAX_PLATFORMS=cpu"):
        start(config, tmp_path / "run")
    assert not list(tmp_path.glob("run/**/metrics.jsonl"))


def test_the_cpu_may_be_asked_for(unusable_gpu, monkeypatch):
    unusable_gpu()
    devices.check_gpu_is_used()
    unusable_gpu("NVIDIA A100", "580.65.06", "8.0")
    assert lte.Launch("workers").chosen == "workers"
    devices.jax.config.jax_platforms = "cpu"
    assert lte.Launch().chosen == "workers"
    devices.jax.config.jax_platforms = None
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert lte.Launch().chosen == "workers"


def test_a_sweep_names_its_device_in_the_log_and_the_report(command, tmp_path):
    done = command("sweep", *ONE_RUN, f"--workdir={tmp_path}", "--launcher=stack")
    assert f"Device: {devices.describe_device()}" in done.err
    next(tmp_path.glob("runs/*/result.json")).unlink()  # An unfinished run knows its device too.
    assert "Trained on: CPU" in lte.write_report(tmp_path).read_text()


@pytest.mark.parametrize("config, is_large", [("figure4", True), ("figure4:cpu", False)])
def test_a_sweep_of_large_models_says_that_a_cpu_is_slow(
    command, tmp_path, monkeypatch, config, is_large
):
    monkeypatch.setattr("lte.sweeps.launch.train_in_workers", lambda *arguments: None)
    done = command("sweep", f"--config={config}", f"--workdir={tmp_path}")
    assert done.status == 3 and ("takes hours on a CPU" in done.err) == is_large


def test_every_count_of_cores_obeys_a_containers_quota(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(64)), raising=False)
    monkeypatch.setattr(workers.loky, "cpu_count", lambda: 3)
    pools = []
    monkeypatch.setattr(
        processes, "start_workers", lambda *a: pools.append(a) or SimpleNamespace(shutdown=int)
    )
    processes.train_in_workers([None] * 36, lambda: True)
    assert [len(cores) for _, cores in pools] == [1, 1, 1]
    assert devices.describe_device() == "CPU (3 cores)"


def test_native_windows_is_told_of_wsl():
    script = "import sys, lazy_loader; sys.platform = 'win32'; import lte"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 2 and done.stderr.count("\n") == 1 and "WSL" in done.stderr
