import json
import os
import subprocess
import time
from types import SimpleNamespace

import pytest

from experiments import accelerator
from experiments.benchmark import measures
from lte.runs import checkpoints
from lte.runs.files import read_lines
from tests.helpers import wait_until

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


def test_it_stops_at_its_limit_resumes_and_records_everything(toy, tmp_path):
    assert "no GPU or TPU" in toy().err
    assert toy("--cpu", "--minutes=1e-9").status == 3
    done = toy("--cpu")
    assert done.status == 0 and done.out.count("times PyTorch's") == 2, done.err
    [device] = (tmp_path / "results/accelerator").iterdir()
    rows = json.loads((device / "benchmark.json").read_text())["rows"]
    assert device.name.startswith("cpu-") and len(rows) == 8 and all("error" not in r for r in rows)
    [paper], grid = (read_lines(device / name / "runs.jsonl") for name in ("paper", "figure4"))
    assert paper["result"]["stop_reason"] == "min_rate" and all(run["result"] for run in grid)
    timed = [row for row in rows if (row["measure"], row["size"]) == ("our step", "paper")]
    fastest = max(timed, key=lambda row: row["chars_per_second"])
    assert paper["settings"].get("train.unroll", 1) == fastest["unroll"]
    drawn = {path.stem for path in (tmp_path / "figures" / device.name).iterdir()}
    assert {"paper_config", "figure4", "figure5"} <= drawn
    assert toy("--cpu").status == 0
    assert json.loads((device / "benchmark.json").read_text())["rows"] == rows


@pytest.mark.parametrize(("row", "best"), [({"ratio": 1.3}, 4), ({"ratio": 0.9}, 1), ({}, 1)])
def test_the_rows_are_split_over_several_devices_only_if_that_is_faster(row, best):
    benchmark = SimpleNamespace(report={"devices": 4}, measure=lambda *_: row | {"devices": 4})
    assert accelerator.best_split(benchmark, {"unroll": 1, "xla_flags": ""}) == best


def test_a_device_that_computes_something_else_is_not_trained_on(toy, tmp_path, monkeypatch):
    monkeypatch.setitem(measures.MEASURES, "agreement", lambda *_: {"relative_error": 0.5})
    done = toy("--cpu")
    assert done.status == 2 and "does not compute" in done.err
    assert not (tmp_path / "workdir/paper").exists()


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
