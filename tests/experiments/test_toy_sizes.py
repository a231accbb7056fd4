import csv
import itertools
import json
import re

import numpy as np
import pytest

import lte
from experiments.benchmark import __main__ as benchmark
from experiments.benchmark import ablation, measures, revisions
from experiments.executing import (
    bundled_addition,
    bundled_pushdown,
    executor,
    interpreter,
    interpreter_ablation,
    loops,
    pushdown,
    warned,
)
from lte.config import resolve
from lte.data.sampling import SPLITS, is_among, split_of
from tests.helpers import ROOT, printed_by

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", [name for name in measures.MEASURES if name != "PyTorch"])
def test_each_measure_of_the_benchmark_runs(name):
    toy = "program:smoke", {"train.max_steps": 10**6}
    result = measures.measure(name, toy, 8 if "host" in name else 1, 0.01)
    assert result["relative_error"] == 0 if name == "agreement" else result["chars_per_second"] > 0


@pytest.mark.parametrize("on_cpu", [True, False])
def test_the_benchmark_plans_only_what_it_can_measure(on_cpu):
    names, sizes, _ = map(set, zip(*benchmark.plan(on_cpu), strict=True))
    assert names <= set(measures.MEASURES) and sizes <= set(measures.SIZES)


def test_the_executors_scores_are_written_and_drawn(command, tmp_path, monkeypatch):
    for name, value in {"LENGTHS": [2], "NESTINGS": [1], "INSIDE": 8, "TYPED": 8}.items():
        monkeypatch.setattr(executor, name, value)
    command(executor, f"--output={tmp_path}")
    typed = json.loads((tmp_path / "typed.json").read_text())
    assert [true for true, _ in typed["figure_1"]] == ["25011", "12184"]
    assert typed["uneven"]["examples"] == 8 and typed["uneven"]["exact_match"] > 0.8
    assert all(len(axes.texts) == 1 for axes in executor.draw(tmp_path).axes[:2])


def test_the_interpreters_scores_are_written_and_drawn(command, tmp_path, monkeypatch):
    for text in itertools.islice(interpreter.carry_chains(100, "+-"), 20):
        a, sign, b = re.split("([+-])", text)  # A sum is a power of ten; a difference borrows.
        assert str(int(a) + int(b)) == "1" + "0" * 100 if sign == "+" else a == "1" + "0" * 99
    table = next(own for own in interpreter.questions() if own.programs == "times table")
    monkeypatch.setattr(interpreter, "questions", lambda: [table._replace(most=30)])
    command(interpreter, f"--output={tmp_path}/table.csv")
    [row] = csv.DictReader((tmp_path / "table.csv").read_text().splitlines())
    assert int(row["right"]) >= int(row["examples"]) - 2 > 20


def test_the_pushdowns_scores_and_steps_are_written(command, tmp_path, monkeypatch):
    tree, updates = next(pushdown.trees(15)), next(pushdown.updates(20))
    assert len(re.findall("[-+*]", tree)) == 15 and updates.count("=") == 23
    question = interpreter.Question("pushdown", "trees", 1, 3, 2, pushdown.trees(3))
    monkeypatch.setattr(pushdown, "questions", lambda: [question])
    command(pushdown, f"--output={tmp_path}/table.csv")
    assert (tmp_path / "table.csv").read_text().splitlines()[1:] == ["pushdown,trees,1,3,1,1,2,2"]


def test_the_pushdowns_loops_are_scored_and_drawn(command, tmp_path, monkeypatch):
    asked = [
        interpreter.Question(model, "turns", 2, 3, 2, loops.with_turns(2, 3, 4))
        for model in loops.LABELS
    ]
    toy = {"task.nesting": 1, "model.hidden_size": 4, "train.optimizer": "adam"}
    toy |= {"train.max_steps": 1, "train.check_every": 1, "eval.test_examples": 4}
    monkeypatch.setattr(loops, "questions", lambda: asked)
    monkeypatch.setattr(loops, "LSTM", loops.LSTM | toy | {"eval.validation_examples": 4})
    command(loops, f"--output={tmp_path}/table.csv", f"--workdir={tmp_path}/lstm")
    rows = (tmp_path / "table.csv").read_text().splitlines()[1:]
    assert rows == ["lstm,turns,2,3,2,0,0,0", "pushdown,turns,2,3,2,2,2,0"]
    lines = loops.draw(tmp_path / "table.csv").axes[0].lines
    assert [line.get_xydata().tolist() for line in lines] == [[[3, 0]], [[3, 100]]]


def test_the_bundled_pushdown_grows_from_the_first_and_drills_on_true_answers():
    bundled_pushdown.register_tasks()
    config = lte.load_config("pushdown:first", bundled_pushdown.RESTORED)
    assert all(printed_by(row["program"]) == row["target"] for row in lte.sample(config, 300))
    first = lte.load_model(ROOT / "tests/released/pushdown.safetensors")
    grown = bundled_pushdown.grown(first, resolve(config))
    assert "row_pairs" not in grown.params and not grown.params["times_pairs"].any()
    assert lte.predict_programs(grown, "max(12 - 345, -400)")[0].correct


def test_the_interpreters_ablation_writes_a_row_for_each_run(command, tmp_path, monkeypatch):
    toy = {"train.max_steps": 2, "train.optimizer": "adam", "eval.test_examples": 4}
    settings = {"CONFIG": "addition:smoke", "SEEDS": [3], "LENGTHS": [2], "COUNT": 4}
    for name, value in (settings | {"VARIANTS": {"toy": toy}}).items():
        monkeypatch.setattr(interpreter_ablation, name, value)
    command(interpreter_ablation, f"--workdir={tmp_path}", f"--output={tmp_path}/table.csv")
    assert (tmp_path / "table.csv").read_text().splitlines()[1:] == ["toy,3,2,4,0"]


def test_the_bundled_addition_has_trained_on_no_held_out_sum_but_those_of_one_digit():
    trained = {row["program"] for row in bundled_addition.rows() if row["split"] == "train"}
    programs = np.array(sorted(trained), bytes)
    assert is_among(programs, lte.load_model("addition").trained_on).all()
    held_out = programs[split_of(programs) != SPLITS.index("train")]
    assert set(map(len, held_out)) == {len("print(1+1)")}


def test_the_bundled_additions_stages_each_start_from_the_last(command, tmp_path, monkeypatch):
    toy = {"model.hidden_size": 4, "model.num_layers": 1, "train.optimizer": "adam"}
    toy |= {"train.max_steps": 2, "train.check_every": 2, "train.batch_size": 2}
    toy |= {"eval.test_examples": 8, "eval.validation_examples": 8}
    for stage in ("NINE_DIGITS", "EVERY_LENGTH", "ON_THE_FILE"):
        monkeypatch.setattr(bundled_addition, stage, getattr(bundled_addition, stage) | toy)
    monkeypatch.setattr(bundled_addition, "ROWS", dict.fromkeys(SPLITS, 50))
    last = lte.load_model(command(bundled_addition, f"--workdir={tmp_path}").out.strip())
    middle = lte.load_model(last.config.train.init_from)
    assert (last.task.name, middle.task.name) == ("addition", "hard_sums")
    assert middle.config.train.init_from == str(tmp_path / "nine_digits")
    sums = lte.sample(middle.config, 200)
    assert all(printed_by(row["program"]) == row["target"] for row in sums)


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a clone")
def test_whole_runs_are_timed_beside_another_revision(monkeypatch):
    monkeypatch.setattr(revisions, "_ROUNDS", 1)
    result = revisions.beside("HEAD", ("program:smoke", {"train.max_steps": 10**6}), 0.01)
    assert result["ratio"] == result["steps_per_second"] / result["earlier_steps_per_second"] > 0


def test_a_failed_ablation_leaves_the_recorded_table_alone(command, tmp_path, monkeypatch):
    monkeypatch.setattr(ablation, "train_in_workers", lambda jobs, should_stop: None)
    table = tmp_path / "table.csv"
    table.write_text("recorded")
    done = command(ablation, f"--workdir={tmp_path}", f"--output={table}")
    assert done.status == 2 and "fast failed" in done.err and table.read_text() == "recorded"


def test_the_ablation_writes_a_row_for_each_variant(command, tmp_path, monkeypatch):
    toy = {"model.hidden_size": 4, "model.num_layers": 1, "train.batch_size": 2, "task.length": 1}
    toy |= {"train.max_steps": 2, "train.check_every": 2, "eval.test_examples": 8}
    monkeypatch.setattr(ablation, "SETTING", toy)
    monkeypatch.setattr(ablation, "PAPER", toy)
    monkeypatch.setattr(ablation, "VARIANTS", {"adam": ablation.VARIANTS["adam"]})
    command(ablation, f"--workdir={tmp_path}", f"--output={tmp_path}/table.csv")
    rows = list(csv.DictReader((tmp_path / "table.csv").read_text().splitlines()))
    assert [row["variant"] for row in rows] == ["adam", "paper"]
    assert all(int(row["examples_seen"]) > 0 for row in rows)


def test_warnings_are_counted(command, tmp_path, monkeypatch):
    for name, value in {"EACH": 0, "CELL": 2, "CELLS": [(2, 1)], "DEEPER": [], "HARD": {}}.items():
        monkeypatch.setattr(warned, name, value)
    command(warned, f"--output={tmp_path}/table.csv")
    assert "executor,the paper's,2,0,0,0" in (tmp_path / "table.csv").read_text()
