import json
from types import SimpleNamespace

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import lte
from lte.config import resolve
from lte.model.numerics import jit_for
from lte.runs.folder import RunFolder, default_workdir
from lte.sweeps.plan import make_plan
from lte.training import stack, team, train
from lte.training.run import Run
from tests.helpers import assert_same_run, contents, results

SMOKE = "--config=program:smoke"


def test_a_small_model_learns(tmp_path):
    """Memorizing needs the state to carry digits, and the test digits are new to the model."""
    overrides = {"task.length": 4, "model.hidden_size": 32, "train.max_steps": 600}
    overrides |= {"train.window": 30, "train.batch_size": 16, "train.learning_rate": 0.01}
    compiled = jit_for("cpu", stack.train_steps, (0, 1, 2), (3,))
    compiled.clear_cache()
    result = lte.train(lte.load_config("memorize:smoke", overrides), tmp_path)
    assert result["test"]["exact_match"] > 0.9
    assert len({record["level"]["length"] for record in RunFolder(tmp_path).metrics()}) == 4
    assert compiled._cache_size() == 1  # Whatever the level and the rate did.


def test_what_the_user_sees_and_finds(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = command("train", SMOKE)
    [folder] = (tmp_path / "runs").iterdir()
    assert done.status == 0 and "exact match" in done.out and "print(" in done.out
    assert all(
        text in done.err
        for text in ("Device: CPU", "Parameters: 6,378", str(folder), "chars/s", "step 1: loss 3.")
    )
    result = json.loads((folder / "result.json").read_text())
    assert (result["format_version"], result["step"], result["stop_reason"]) == (1, 40, "max_steps")
    assert set(result["test"]) == {"examples", "char_accuracy", "free_char_accuracy", "exact_match"}
    assert (folder / "learning_curve.png").read_bytes().startswith(b"\x89PNG")
    events = EventAccumulator(str(folder)).Reload().Scalars("validation/char_accuracy")
    assert [event.step for event in events] == [10, 20, 30, 40]

    before = contents(folder)
    again = command("train", SMOKE)
    assert again.out == done.out and "is finished" in again.err and contents(folder) == before


@pytest.mark.parametrize("limit, value", [("max_examples", 300), ("max_seconds", 1e-6)])
def test_other_limits(tmp_path, limit, value):
    result = lte.train(lte.load_config("program:smoke", {f"train.{limit}": value}), tmp_path)
    assert result["stop_reason"] == limit and 0 < result["step"] < 40
    assert limit == "max_seconds" or 300 <= result["examples_seen"] < 330


@pytest.mark.parametrize("unit, amount, step", [("examples", 100, 10), ("steps", 15, 20)])
def test_evaluation_leaves_training_alone(smoke_run, tmp_path, unit, amount, step):
    overrides = {f"eval.milestone_{unit}": amount}
    result = lte.train(lte.load_config("program:smoke", overrides), tmp_path)
    assert result["milestone"]["step"] == step
    assert RunFolder(tmp_path).metrics() == RunFolder(smoke_run).metrics()


def test_the_last_check_can_be_the_best(tmp_path):
    result = lte.train(lte.load_config("program:smoke", {"train.max_steps": 19}), tmp_path)
    first, last = (line["validation"]["char_accuracy"] for line in RunFolder(tmp_path).metrics())
    assert last > first and result["best_step"] == lte.load_model(tmp_path, best=True).step == 19


def test_a_trial_does_not_bend_the_real_run(smoke_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lte.train(lte.load_config("program:smoke", {"train.max_steps": 20}))
    lte.train(config := lte.load_config("program:smoke"))
    assert_same_run(default_workdir(resolve(config)), smoke_run)
    assert len(list(tmp_path.glob("runs/*"))) == 2
    trial, real = (lte.load_config("figure4:smoke", {"train.max_steps": n}) for n in (20, 40))
    assert make_plan(trial).root != make_plan(real).root
    trial, real = (lte.load_config("program", {"train.max_steps": n}) for n in (20, 0))
    assert default_workdir(resolve(trial)) == default_workdir(resolve(real))


def test_a_run_that_time_cuts_short_is_shown_so(command, tmp_path):
    done = command("train", SMOKE, f"--workdir={tmp_path}", "--config.train.max_seconds=1e-6")
    assert "Cut short by max_seconds" in done.out
    assert "1 cut short" in lte.write_report(tmp_path).read_text()
    assert results(tmp_path)[0]["status"] == "cut short"


def test_time_alone_is_a_budget_that_the_schedule_follows(tmp_path, monkeypatch):
    overrides = {"train.max_steps": 0, "train.max_seconds": 100, "task.length": 4}
    count = Run.count
    monkeypatch.setattr(Run, "count", lambda run, steps, seconds: count(run, steps, steps))
    result = lte.train(lte.load_config("program:smoke", overrides), tmp_path / "time")
    assert (result["stop_reason"], result["cut_short"]) == ("max_seconds", False)
    overrides |= {"train.max_steps": 100, "train.max_seconds": 0}  # A step takes a second.
    lte.train(lte.load_config("program:smoke", overrides), tmp_path / "steps")
    assert_same_run(tmp_path / "time", tmp_path / "steps")


def test_a_budget_of_time_is_not_spent_on_compiling_or_on_another_runs_test(tmp_path, monkeypatch):
    now, compiled, train_steps = [0.0], [], stack.Stack.train

    def first_call_is_slow(*arguments):
        now[0] += 0 if compiled else 1000
        compiled.append(True)
        return train_steps(*arguments)

    def pass_time(run):
        now[0] += 1000

    clock = SimpleNamespace(monotonic=lambda: now.append(now.pop() + 0.5) or now[0])
    monkeypatch.setattr(team, "time", clock)
    monkeypatch.setattr(stack.Stack, "train", first_call_is_slow)
    config = lte.load_config("program:smoke", {"train.max_steps": 0, "train.max_seconds": 20})
    runs = [Run(resolve(config), tmp_path / name) for name in "ab"]
    train.train_runs(runs, train.Hooks(on_start=pass_time))
    assert runs[0].progress.step == runs[1].progress.step > 1
