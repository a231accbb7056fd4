"""What commit a0429bc stored still opens and resumes, and the Python in its docs still runs.

The archive has two runs that were stopped at step 23, one with a trace and one with `task.data`.
For each it has the metrics, the exported model and some answers that it gave when left alone. It
also has a run under a path with brackets, and a sweep. Never make it again with newer code.
"""

import dataclasses
import json
import tarfile
from pathlib import Path

import pytest

import lte
from lte.runs.files import read_lines
from tests.helpers import ROOT, contents, python_blocks, results, run_python_blocks

TINY = ["--config.model.hidden_size=8", "--config.model.num_layers=1"]
RUNS = {
    "trace": ("program-2x1-0a98f767", "--config=executor:smoke"),
    "data": (
        "program-2x1-be01f90b",
        "--config=program:smoke --config.task.data=mine.csv --config.curriculum.strategy=baseline",
    ),
}


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name("a0429bc.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("kind", RUNS)
def test_a_run_resumes_in_its_default_folder_and_its_model_answers_as_before(command, kind):
    name, words = RUNS[kind]
    done = command("train", *words.split(), *TINY)
    assert done.status == 0 and f"{name} (resuming at step 23)" in done.err
    resumed = read_lines(Path("runs", name, "metrics.jsonl"))
    for new, old in zip(resumed, read_lines(Path(f"uninterrupted/{kind}.jsonl")), strict=True):
        assert (new["examples_seen"], new["level"]) == (old["examples_seen"], old["level"])
        assert new["train"] == pytest.approx(old["train"], rel=1e-2)
    answers = lte.predict_programs(lte.load_model(f"{kind}.safetensors"), ["12+30", "7*3"])
    for new, old in zip(answers, json.loads(Path(f"{kind}-answers.json").read_text()), strict=True):
        new = dataclasses.asdict(new)  # Only an answer or a trace without end is cut elsewhere.
        assert old["prediction"].startswith(new["prediction"])
        assert new["confidence"] == pytest.approx(
            old["confidence"][: len(new["prediction"])], abs=1e-4
        )
        assert (new["trace"] or "").startswith(old["trace"] or "")


def test_a_new_run_has_the_same_first_weights_and_data(command):
    command("train", *RUNS["trace"][1].split(), *TINY, "--workdir=new")
    new, old = (read_lines(Path(p))[0] for p in ("new/metrics.jsonl", "uninterrupted/trace.jsonl"))
    assert new["train"] == pytest.approx(old["train"], rel=1e-2)


def test_another_budget_leaves_the_stored_run_alone(command):
    name, words = RUNS["trace"]
    before = contents(Path("runs", name))
    done = command("train", *words.split(), *TINY, "--config.train.max_steps=30")
    assert done.status == 0 and contents(Path("runs", name)) == before


@pytest.mark.parametrize("source", ["data.safetensors", "runs/program-2x1-be01f90b"])
def test_a_models_training_rows_are_found_in_its_file(source):
    assert lte.evaluate_data(lte.load_model(source), "mine.csv")["left_out"] == 90
    Path("mine.csv").rename("moved.csv")
    with pytest.raises(lte.UserError, match="training rows are unknown"):
        lte.evaluate_data(lte.load_model(source), "moved.csv")
    assert lte.evaluate_data(lte.load_model(source), "moved.csv", split="test")["examples"] == 5


def test_a_run_under_a_path_with_brackets_opens():
    best = max(
        read_lines(Path("runs/lr[1]/metrics.jsonl")),
        key=lambda line: line["validation"]["char_accuracy"],
    )
    assert lte.load_model("runs/lr[1]", best=True).step == best["step"]


def test_a_sweep_is_found_finished_and_reported(command):
    folder = Path("runs/sweep-program-955293fe")
    before, table = contents(folder / "runs"), results(folder)
    axes = "--config.sweep.lengths=2", "--config.sweep.nestings=1"
    done = command(
        "sweep",
        "--config=figure4:smoke",
        TINY[0],
        *axes,
        "--config.sweep.strategies=baseline,combined",
    )
    assert "2 done, 0 failed" in done.out and contents(folder / "runs") == before
    assert all(old.items() <= new.items() for old, new in zip(table, results(folder), strict=True))


@pytest.mark.parametrize("page", ["library.md", "extending.md"])
@pytest.mark.slow
def test_the_python_in_its_docs_runs(page):
    text = Path("docs", page).read_text()
    if text == python_blocks((ROOT / "docs" / page).read_text()):
        pytest.skip("today's page has the same code, and another test runs that")
    run_python_blocks(text)
