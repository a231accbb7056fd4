import json
import os
import subprocess
import time
from types import SimpleNamespace

import pytest

import lte
from experiments import accelerator
from experiments.benchmark import measures
from lte.runs import checkpoints
from lte.runs.files import read_lines
from tests.helpers import ROOT, wait_until

# The paper's recipe, with a rule that fires at every check and so soon ends by its rate.
PAPER = {"model.hidden_size": 8, "train.batch_size": 4, "train.check_every": 5, "task.length": 3}
PAPER |= {"curriculum.threshold": 0, "train.min_rate": 0.3, "eval.test_examples": 64}
GRID = {"sweep.lengths": 2, "sweep.nestings": 1, "sweep.strategies": "baseline,combined"}


def words(spec, overrides):
    return [f"--config={spec}", *(f"--config.{key}={value}" for key, value in overrides.items())]


@pytest.fixture
def toy(command, tmp_path, monkeypatch):
    """Runs the command at toy size. Measurements are real, but stay in this process."""
    sizes = {"paper": ("program", PAPER), "figure 4": ("figure4:smoke", GRID)}
    monkeypatch.setattr(measures, "SIZES", sizes)
    monkeypatch.setattr(measures, "in_own_process", lambda call, *a, xla_flags="": call(*a))
    monkeypatch.setitem(measures.MEASURES, "PyTorch", measures.MEASURES["stock Flax"])
    monkeypatch.setattr(accelerator, "PAPER", words("program", PAPER))
    monkeypatch.setattr(accelerator, "FIGURE_4", words("figure4:smoke", GRID))
    monkeypatch.setattr(accelerator, "TIMED_SECONDS", 0.01)
    folders = [f"--{name}={tmp_path / name}" for name in ("workdir", "results", "figures")]
    return lambda *more: command(accelerator, *folders, *more)


@pytest.mark.slow
def test_it_resumes_in_slices_and_ends_with_figure_4_in_its_time(toy, tmp_path, monkeypatch):
    def in_process(module, words, workdir, setting, deadline):
        order.append(module)
        keys = (word.removeprefix("--config.") for word in words if word.startswith("--config."))
        config = lte.load_config(words[0].partition("=")[2], dict(key.split("=") for key in keys))
        if module == "lte.sweep":
            return lte.run_sweep(config, workdir, lte.Launch("stack"))
        return lte.train(config, workdir)

    order = []
    monkeypatch.setattr(accelerator, "train", in_process)
    monkeypatch.setattr(accelerator, "SWEEP_SHARE", 0.0002)
    monkeypatch.setattr(accelerator, "UNROLLS", [1])
    assert "no GPU or TPU" in toy().err
    assert toy("--cpu", "--minutes=30", "--slice=1e-9").status == 3
    done = toy("--cpu", "--minutes=30")
    assert done.status == 0 and done.out.count("times PyTorch's") == 2, done.err
    [device] = (tmp_path / "results/accelerator").iterdir()
    rows = json.loads((device / "benchmark.json").read_text())["rows"]
    assert device.name.startswith("cpu-") and len(rows) == 6 and all("error" not in r for r in rows)
    [paper], grid = (read_lines(device / name / "runs.jsonl") for name in ("paper", "figure4"))
    assert order == ["lte.sweep", "lte.main"] and paper["result"]["stop_reason"] == "min_rate"
    ends = [(run["result"]["stop_reason"], run["result"]["cut_short"]) for run in grid]
    assert ends == [("max_seconds", False)] * 2
    drawn = {path.stem for path in (tmp_path / "figures" / device.name).iterdir()}
    assert {"paper_config", "figure4", "figure5"} <= drawn
    assert toy("--cpu", "--minutes=9").status == 0
    assert json.loads((device / "benchmark.json").read_text())["rows"] == rows


def test_timing_stops_at_its_budget_and_the_fastest_setting_so_far_wins(tmp_path, monkeypatch):
    def in_own_process(call, *arguments, xla_flags=""):
        if call is not measures.measure:
            return {"device": "card", "backend": "gpu", "runs": 36, "width": 9}
        clock.append(clock[-1] + 30)
        return {"chars_per_second": arguments[-1]}  # The more it is unrolled, the faster.

    clock = [0]
    monkeypatch.setattr(accelerator, "time", SimpleNamespace(monotonic=lambda: clock[-1]))
    monkeypatch.setattr(measures, "in_own_process", in_own_process)
    benchmark = accelerator.Benchmark(tmp_path / "benchmark.json", 30, 1800)
    best = accelerator.fastest_settings(benchmark)["figure4"]
    assert clock[-1] <= 180 and (best["unroll"], best["runs"]) == (4, 9)
    assert "--config.train.max_seconds=248" in accelerator.sweep_flags(benchmark.report)


def test_a_pytorch_without_the_gpu_is_no_peer(tmp_path, monkeypatch):
    (tmp_path / "torch.py").write_text("__version__ = '2'\nclass cuda:\n    is_available = bool\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr(measures.jax, "default_backend", lambda: "gpu")
    with pytest.raises(lte.UserError, match="cannot use the GPU"):
        measures.measure("PyTorch", ("program:smoke", {}), 1, 0.01)


@pytest.mark.parametrize(
    "driver, extra, peer", [(580, "cuda13", "torch"), (570, "cuda", "torch<2.11")]
)
def test_make_installs_for_the_driver_and_keeps_the_peer_apart(tmp_path, driver, extra, peer):
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho {driver}.86.15\n")
    (tmp_path / "nvidia-smi").chmod(0o700)
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    plan = subprocess.check_output(["make", "-n", "accelerator"], cwd=ROOT, env=env, text=True)
    assert f'--editable ".[{extra}]"' in plan
    assert f'.venv/peer/bin/python -m pip install --quiet "{peer}"' in plan


@pytest.mark.parametrize(("row", "best"), [({"ratio": 1.3}, 4), ({"ratio": 0.9}, 1), ({}, 1)])
def test_the_rows_are_split_over_several_devices_only_if_that_is_faster(row, best):
    benchmark = SimpleNamespace(report={"devices": 4}, measure=lambda *_: row | {"devices": 4})
    assert accelerator.best_split(benchmark, {"unroll": 1, "xla_flags": ""}) == best


def test_a_device_that_computes_something_else_is_not_trained_on(toy, tmp_path, monkeypatch):
    monkeypatch.setitem(measures.MEASURES, "agreement", lambda *_: {"relative_error": 0.5})
    done = toy("--cpu")
    assert done.status == 2 and "does not compute" in done.err
    assert not (tmp_path / "workdir/paper").exists()


@pytest.mark.slow
def test_training_saves_at_the_deadline(tmp_path, monkeypatch):
    def wait(process, timeout=None):  # The time runs out once a check is logged.
        if timeout:
            wait_until(lambda: read_lines(tmp_path / "metrics.jsonl"))
        return real_wait(process, timeout and 1e-3)

    real_wait = subprocess.Popen.wait
    monkeypatch.setattr(subprocess.Popen, "wait", wait)
    endless = words("program:smoke", {"train.max_steps": 10**6})
    setting = {"unroll": 1, "xla_flags": accelerator.LOOPS_IN_COMMAND_BUFFERS}
    with pytest.raises(accelerator.OutOfTimeError):
        accelerator.train("lte.main", endless, tmp_path, setting, time.monotonic() + 300)
    assert checkpoints.steps(tmp_path / "checkpoints")[0] >= 10


def test_a_measurement_has_a_process_of_its_own_with_the_flags_to_try():
    flags = measures.in_own_process(os.getenv, "XLA_FLAGS", xla_flags="--more")
    assert flags == f"{os.environ['XLA_FLAGS']} --more"
