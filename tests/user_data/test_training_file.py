import json

import numpy as np
import pytest

import lte
from lte.config import resolve
from lte.data.sampling import draw
from lte.log import log
from lte.runs.folder import RunFolder
from lte.sweeps.plan import make_plan
from lte.user_data.training_file import training_task
from tests.helpers import assert_same_run, loaded_run, results

SUMS = [f"{a}+{a % 7}={a + a % 7}" for a in range(1, 2000, 10)]


def config(path, overrides=None):
    return lte.load_config("program:smoke", {"task.data": path} | (overrides or {}))


@pytest.fixture
def sums(tmp_path):
    (tmp_path / "sums.txt").write_text("\n".join(SUMS + SUMS[:50]))
    return tmp_path / "sums.txt"


def programs(run):
    return [set(split.program.tolist()) for split in training_task(run.task).splits]


def test_a_small_share_is_held_out_and_no_row_is_lost(sums):
    run = resolve(config(sums))
    assert list(map(len, programs(run))) == [180, 10, 10] and len(set.union(*programs(run))) == 200
    assert sum(len(split.program) for split in training_task(run.task).splits) == 250


def test_a_level_draws_the_shorter_texts_and_the_target_draws_all(sums):
    def drawn(strategy):
        run = loaded_run("program:smoke", {"task.data": sums, "curriculum.strategy": strategy})
        return draw(run.task, np.random.default_rng(0), run.probabilities, 5000, "train")

    assert np.strings.str_len(drawn("naive").program).max() == len("print((991+4))")
    assert set(drawn("baseline").program.tolist()) == programs(resolve(config(sums)))[0]


def test_the_files_own_splits_and_difficulties_are_kept(tmp_path):
    rows = ["Sum;Split;Length", "1+1;Train;2", "100+2;train;1", "3+3;dev;1", "4+4;test;9"]
    (tmp_path / "f.csv").write_text("\n".join(rows))
    run = resolve(config(tmp_path / "f.csv", {"task.program_column": "sum"}))
    assert [s.target.tolist() for s in training_task(run.task).splits] == [
        [b"2", b"102"],
        [b"6"],
        [b"8"],
    ]
    assert [s.length.tolist() for s in training_task(run.task).splits] == [[2, 1], [1], [2]]


@pytest.mark.parametrize(
    "text, message",
    [
        ("1+1=2\n2+2=4\nthree\n", "line 3: 'three'"),
        ("1+1=2\n2+2=4\n", "too few"),
        ("program,split\n1+1,later", "line 2: its split is 'later'"),
        ("program,split\n1+1,test\n2+2,", "line 3: the split is blank"),
        ("91+8=72\n52+71=24\n", "operands and targets have reversed digits"),
        ("code,expression\n700,1+1\n701,2+2", "'code' may hold ids"),
    ],
)
def test_a_file_that_cannot_be_used_whole_is_refused(tmp_path, text, message):
    (tmp_path / "f").write_text(text)
    with pytest.raises(lte.UserError, match=message):
        training_task(resolve(config(tmp_path / "f")).task)


def test_reversed_targets_are_named_and_the_true_values_are_used(sums, tmp_path, monkeypatch):
    warnings = []
    monkeypatch.setattr(log, "warning", lambda note, *values: warnings.append(note % values))
    pairs = (line.split("=") for line in sums.read_text().split())
    (tmp_path / "f").write_text("\n".join(f"{left}={right[::-1]}" for left, right in pairs))
    forwards, backwards = (
        training_task(resolve(config(path)).task) for path in (sums, tmp_path / "f")
    )
    assert forwards.checksum == backwards.checksum
    assert len(warnings) == 1 and "their digits reversed" in warnings[0]


def test_the_test_is_the_held_out_rows_and_a_changed_file_is_noticed(sums, tmp_path):
    [job] = make_plan(config(sums, {"sweep.seeds": 0}), tmp_path).jobs
    result = lte.train(job.config, job.path, lambda line: sums.unlink(missing_ok=True))
    assert result["test_details"]["distinct_examples"] == 10
    for line in job.folder.metrics():
        assert line["validation"]["examples"] == 10 and line["at_level"]["examples"] <= 32
        assert line["at_level"]["examples"] == line["at_level"]["distinct_examples"]
    sums.write_text("\n".join(SUMS[1:]))
    for steps in (40, 50):
        with pytest.raises(lte.UserError, match="have changed"):
            lte.train(config(sums, {"train.max_steps": steps}), job.path)
    with pytest.raises(lte.UserError, match="have changed"):
        make_plan(config(sums, {"sweep.seeds": 0}), tmp_path).check_folder()
    assert json.loads(job.folder.result_file.read_text()) == result
    sums.unlink()
    assert lte.load_model(job.path).notes["step"] == 40


def test_a_row_that_is_also_in_training_is_not_held_out(tmp_path):
    rows = ["program,split", "1+1,train", "2+2,train", "3+3,dev", "1+1,dev", "4+4,test", "2+2,test"]
    (tmp_path / "f").write_text("\n".join(rows))
    splits = training_task(resolve(config(tmp_path / "f")).task).splits
    assert [split.target.tolist() for split in splits] == [[b"2", b"4"], [b"6"], [b"8"]]


@pytest.mark.parametrize("path", ["sums.txt", "../sums.txt"])
def test_a_run_resumes_from_another_directory(sums, tmp_path, monkeypatch, path):
    def stop(line):
        if line["step"] == 30:
            raise KeyboardInterrupt

    monkeypatch.chdir(tmp_path)
    often = {"train.save_seconds": 0}
    lte.train(config("sums.txt", often), "whole")
    with pytest.raises(KeyboardInterrupt):
        lte.train(config("sums.txt", often), "parts", stop)
    monkeypatch.chdir(tmp_path / "whole")
    lte.train(config(path, often), tmp_path / "parts")
    assert_same_run(tmp_path / "whole", tmp_path / "parts")
    assert RunFolder(tmp_path / "parts").config().task.data == str(sums)


@pytest.mark.parametrize("path", ["sums.txt", "../sums.txt"])
def test_a_sweep_goes_on_from_another_directory(sums, tmp_path, monkeypatch, path):
    monkeypatch.chdir(tmp_path)
    first = make_plan(config("sums.txt", {"sweep.seeds": 0}), "sweep")
    first.lay_out()
    monkeypatch.chdir(tmp_path / "sweep")
    second = make_plan(config(path, {"sweep.seeds": "0,1"}), ".")
    second.check_folder()
    second.lay_out()
    assert second.jobs[0] == first.jobs[0]
    lte.write_report(".")
    assert [row["seed"] for row in results(tmp_path / "sweep")] == ["0", "1"]


def test_a_sweep_never_takes_another_file_for_its_own(sums, tmp_path):
    make_plan(config(sums, {"sweep.seeds": 0}), tmp_path / "one").lay_out()
    (tmp_path / "other.txt").write_text("\n".join(SUMS[1:]))
    with pytest.raises(lte.UserError, match="have changed"):
        make_plan(
            config(tmp_path / "other.txt", {"sweep.seeds": 1}), tmp_path / "one"
        ).check_folder()
    make_plan(config("", {"sweep.task.data": [sums]}), tmp_path / "axis").lay_out()
    with pytest.raises(lte.UserError, match="there is none at"):
        make_plan(config("", {"sweep.task.data": [sums, "absent/sums.txt"]}), tmp_path / "axis")
