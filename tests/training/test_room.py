"""A run trains on every row of a file, on no cut number, and says what it skipped."""

import re

import numpy as np
import pytest

import lte
from lte.config import resolve
from lte.runs.folder import RunFolder
from lte.tasks.language.graph import Loop
from lte.tasks.language.parse import parse
from lte.training.run import Run
from tests.helpers import loaded_run


def programs_in(run):
    chars = np.array([*run.source.codec.vocabulary])[run.data.block.batches.inputs]
    rows = ("".join(row).rpartition("@")[0] for step in chars for row in step.T)
    return [program for row in rows if row for program in re.split(r"@.*?\.\n*", row)]


def test_no_generated_example_has_a_value_that_would_be_cut():
    settings = {"task.length": 6, "task.nesting": 3, "curriculum.strategy": "baseline"}
    run = loaded_run("pushdown:quick", settings | {"train.check_every": 20})
    for program in map(parse, programs_in(run)):
        values = [node.value for node in (*program.variables, *program.nodes())]
        loops = (node for node in program.variables if isinstance(node, Loop))
        values += [loop.count * loop.operands[2].value for loop in loops]
        assert max(map(abs, values)) < 10**7
    assert 0 < run.data.skipped < run.data.drawn


@pytest.mark.parametrize("spec", ["pushdown:smoke", "interpreter:smoke"])
def test_every_row_of_a_file_is_trained_on_whole(tmp_path, spec):
    shapes = "{}+1", "p = {}; q = 131; print(p * q)", "{}" + "+1" * 30
    rows = [shape.format(n) for shape in shapes for n in range(200, 210)]
    (tmp_path / "f").write_text("\n".join(rows))
    settings = {"task.data": tmp_path / "f", "curriculum.strategy": "baseline"}
    run = loaded_run(spec, settings | {"train.skip_long": True, "train.check_every": 40})
    chars = np.array([*run.source.codec.vocabulary])[run.data.block.batches.inputs]
    text = "".join(chars.transpose(0, 2, 1).ravel())
    assert all(f"{program.decode()}@" in text for program in run.task.splits[0].program)
    assert not run.data.skipped
    if spec == "pushdown:smoke":
        options = run.step_config.network.config.options
        assert options == {"calls": 30, "digits": 5, "multiplier_digits": 3}


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"task.nesting": 3}, r"set model.options.calls=\d.* or set train.skip_long"),
        ({"model.options.digits": 3, "task.max_multiplier": 99}, "set model.options.digits=4,"),
        ({"train.skip_long": True, "train.window": 12}, r"too many to skip: set train.window=\d"),
    ],
)
def test_too_little_room_is_refused_before_anything_is_written(
    tmp_path, monkeypatch, settings, message
):
    monkeypatch.setattr("lte.training.run.check_values", lambda network: None)  # It compiles.
    with pytest.raises(lte.UserError, match=message):
        Run(resolve(lte.load_config("pushdown:smoke", settings)), tmp_path).open()
    assert not list(tmp_path.iterdir())


def test_a_run_that_skips_nearly_half_goes_on_and_reports_the_share(command, tmp_path):
    """A row holds 16 characters, and half of all sums of two digits take 17."""
    settings = {"train.skip_long": True, "train.window": 15, "curriculum.threshold": 0}
    words = [f"--config.{key}={value}" for key, value in settings.items()]
    train = "train", "--config=addition:smoke", "--noconfig.curriculum.redraw", *words
    done = command(*train, f"--workdir={tmp_path}")
    share = RunFolder(tmp_path).result()["skipped"]
    assert done.status == 0 and 0.3 < share < 0.45 and f"skipped {share:.1%}" in done.out
    assert "will be skipped. For room, set train.window=" in done.err


@pytest.mark.slow
def test_tuning_on_long_multipliers_keeps_what_the_model_knew(tmp_path):
    pairs = np.random.default_rng(0).integers(100, 1000, (300, 2))
    (tmp_path / "f").write_text("".join(f"p = {a}; q = {b}; print(p * q)\n" for a, b in pairs))
    settings = {"task.data": tmp_path / "f", "train.init_from": "pushdown", "train.max_steps": 4}
    settings |= {"model.options.calls": 3, "model.options.digits": 7, "train.batch_size": 4}
    settings |= {"train.optimizer": "adam", "train.check_every": 4, "eval.validation_examples": 8}
    settings |= {"model.options.paths": 0, "train.window": 63}
    lines = []
    result = lte.train(lte.load_config("pushdown", settings), tmp_path / "run", lines.append)
    assert lines[0]["train"]["char_accuracy"] > 0.99 and result["skipped"] == 0
