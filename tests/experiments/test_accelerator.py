import json
import os
import subprocess
import sys
import time
from types import SimpleNamespace

import psutil
import pytest

import lte
from experiments import accelerator
from experiments.benchmark import measures
from lte.runs import checkpoints
from lte.runs.files import read_lines
from tests.helpers import ROOT, wait_until

# The paper's recipe, with a rule that fires at every check and so soon ends by its rate.
TOY = {"model.hidden_size": 8, "model.num_layers": 1, "train.batch_size": 4, "train.check_every": 5}
TOY |= {"curriculum.threshold": 0, "train.min_rate": 0.3, "eval.test_examples": 64}
GRID = TOY | {"sweep.lengths": 2, "sweep.strategies": "baseline,combined", "task.nesting": 1}


def config_file(folder, name, settings):
    path = folder / f"{name}.py"
    path.write_text(f"import lte\nget_config = lambda: lte.load_config({name!r}, {settings})")
    return str(path)


@pytest.fixture
def toy(command, tmp_path, monkeypatch):
    """Runs the command at toy size. Measurements are real, but stay in this process."""
    sizes = {"paper": ("program", TOY), "figure 4": ("figure4", GRID)}
    monkeypatch.setattr(measures, "SIZES", sizes | {"figure 4, fast": sizes["figure 4"]})
    monkeypatch.setattr(measures, "in_own_process", lambda call, *a, limit=None: call(*a))
    monkeypatch.setitem(measures.MEASURES, "PyTorch", measures.MEASURES["stock Flax"])
    four, six = (config_file(tmp_path, name, GRID) for name in ("figure4", "figure6"))
    monkeypatch.setattr(accelerator, "SWEEPS", [(four, "0"), (six, "0")])
    monkeypatch.setattr(accelerator, "TIMED_SECONDS", 0.01)
    monkeypatch.setattr(accelerator, "NUMERICAL_TESTS", ["tests/optimizers", "-k", "before_any"])
    folders = [f"--{name}={tmp_path / name}" for name in ("workdir", "results", "figures")]
    return lambda *more: command(accelerator, *folders, *more)


@pytest.mark.slow
def test_it_checks_times_trains_and_draws_the_papers_figures(toy, tmp_path):
    assert "no GPU or TPU" in toy().err
    assert toy("--cpu", "--minutes=1e-9").status == 3
    done = toy("--cpu")
    assert done.status == 0 and done.out.count("characters a second") == 5, done.err
    [device] = (tmp_path / "results/accelerator").iterdir()
    report = json.loads((device / "benchmark.json").read_text())
    assert device.name.startswith("cpu-") and "1 passed" in report["tests"]["summary"][-1]
    for name in ("figure4", "figure6"):
        runs = read_lines(device / name / "runs.jsonl")
        assert [run["result"]["stop_reason"] for run in runs] == ["min_rate"] * 2
    drawn = {path.stem for path in (tmp_path / "figures" / device.name).iterdir()}
    assert {"figure4", "figure5", "figure6"} <= drawn


def test_the_numerical_tests_that_it_names_exist():
    for path, _, name in (test.partition("::") for test in accelerator.NUMERICAL_TESTS):
        assert (ROOT / path).exists() and (not name or f"def {name}(" in (ROOT / path).read_text())


def test_the_timings_share_two_minutes_and_none_is_taken_twice(tmp_path, monkeypatch):
    def in_own_process(call, *arguments, limit=None):
        if call is measures.device:
            return {"device": "card"}
        clock.append(clock[-1] + min(50, limit))
        if limit < 50:
            raise TimeoutError
        return {"chars_per_second": 1}

    clock = [0]
    monkeypatch.setattr(accelerator, "time", SimpleNamespace(monotonic=lambda: clock[-1]))
    monkeypatch.setattr(measures, "in_own_process", in_own_process)
    for _ in range(2):
        accelerator.take_timings(accelerator.Benchmark(tmp_path / "benchmark.json", 1800))
    assert clock == [0, 50, 100, 120]


def test_a_measurement_has_a_process_of_its_own_which_ends_at_its_limit():
    assert measures.in_own_process(os.getpid) != os.getpid()
    with pytest.raises(TimeoutError):
        measures.in_own_process(time.sleep, 600, limit=0.01)


@pytest.mark.slow
def test_a_measurement_ends_when_the_benchmark_is_killed():
    work = "import os, time; print(os.getpid(), flush=True); time.sleep(600)"
    code = f"from experiments.benchmark import measures; measures.in_own_process(exec, {work!r})"
    with subprocess.Popen([sys.executable, "-c", code], cwd=ROOT, stdout=subprocess.PIPE) as parent:
        worker = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    wait_until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)


def test_a_pytorch_without_the_gpu_is_no_peer(tmp_path, monkeypatch):
    (tmp_path / "torch.py").write_text("__version__ = '2'\nclass cuda:\n    is_available = bool\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr(measures.jax, "default_backend", lambda: "gpu")
    with pytest.raises(lte.UserError, match="cannot use the GPU"):
        measures.measure("PyTorch", ("program:smoke", {}), 1, 0.01)


@pytest.mark.parametrize(
    "capability, extra, peer", [("9.0", "cuda13", "torch"), ("7.0", "cuda", "torch<2.11")]
)
def test_make_installs_for_the_gpu_and_keeps_the_peer_apart(nvidia_smi, capability, extra, peer):
    nvidia_smi("card", "580.86.15", capability)
    plan = subprocess.check_output(["make", "-n", "accelerator"], cwd=ROOT, text=True)
    assert f'--editable ".[{extra}]"' in plan
    assert f'.venv/peer/bin/python -m pip install --quiet "{peer}"' in plan


def test_a_device_that_computes_something_else_is_not_trained_on(toy, tmp_path, monkeypatch):
    monkeypatch.setitem(measures.MEASURES, "agreement", lambda *_: {"relative_error": 0.5})
    done = toy("--cpu")
    assert done.status == 2 and "does not compute" in done.err
    assert not (tmp_path / "workdir/figure4").exists()


@pytest.mark.slow
def test_a_finished_run_is_recorded_while_others_train_and_those_save_at_the_end(
    tmp_path, monkeypatch
):
    def record_and_run_out_of_time(workdir, study):
        record(workdir, study)
        wait_until(lambda: len(list(workdir.glob("runs/*/metrics.jsonl"))) == 2)
        clock.append(2)

    clock, record = [0], accelerator.record
    monkeypatch.setattr(accelerator, "time", SimpleNamespace(monotonic=lambda: clock[-1]))
    monkeypatch.setattr(accelerator, "record", record_and_run_out_of_time)
    endless = {"sweep.strategies": "baseline", "sweep.train.min_rate": (0.3, 0)}
    spec = config_file(tmp_path, "figure4", GRID | endless)
    with pytest.raises(accelerator.OutOfTimeError):
        accelerator.sweep(spec, "0", tmp_path / "sweep", tmp_path / "study", deadline=1)
    assert len(read_lines(tmp_path / "study/runs.jsonl")) == 1
    assert [bool(checkpoints.steps(own)) for own in tmp_path.glob("sweep/runs/*/checkpoints")] == [
        True
    ] * 2
