import json

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import lte
from lte.runs.folder import RunFolder
from lte.training import stack
from tests.helpers import contents

SMOKE = "--config=program:smoke"


def test_a_small_model_learns(tmp_path):
    """Memorizing needs the state to carry digits, and the test digits are new to the model."""
    overrides = {"task.length": 4, "model.hidden_size": 32, "train.max_steps": 600}
    overrides |= {"train.window": 30, "train.batch_size": 16, "train.learning_rate": 0.01}
    stack.advance_all.clear_cache()
    result = lte.train(lte.load_config("memorize:smoke", overrides), tmp_path)
    assert result["test"]["exact_match"] > 0.9
    assert len({record["level"]["length"] for record in RunFolder(tmp_path).metrics()}) == 4
    assert stack.advance_all._cache_size() == 1  # Whatever the level and the rate did.


def test_what_the_user_sees_and_finds(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = command("train", SMOKE)
    [folder] = (tmp_path / "runs").iterdir()
    assert done.status == 0 and "exact match" in done.out and "print(" in done.out
    assert all(
        text in done.err for text in ("Device: CPU", "Parameters: 6,378", str(folder), "chars/s")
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
