"""Files that we did not write are never replaced."""

import json
import os
from pathlib import Path

import pytest
from matplotlib.figure import Figure

from tests.helpers import contents


@pytest.mark.parametrize(
    "name", ["failure.txt", "timing.jsonl", "learning_curve.png", "config.json"]
)
def test_train(command, tmp_path, name):
    (tmp_path / name).write_text("mine")
    done = command("train", "--config=program:smoke", f"--workdir={tmp_path}")
    assert done.status == 2 and name in done.err and (tmp_path / name).read_text() == "mine"


@pytest.mark.parametrize("name", ["results.csv", "report.html"])
@pytest.mark.parametrize("words", ["report", "sweep --config=figure4:smoke"])
def test_report_and_sweep(command, run_copy, words, name):
    quoting_ours = "<title>Learning to Execute: mine</title> task,length,nesting,strategy,reverse"
    (run_copy.parent / name).write_text(quoting_ours)
    before = contents(run_copy.parent)
    done = command(*words.split(), f"--workdir={run_copy.parent}")
    assert done.status == 2 and "written by lte" in done.err
    assert contents(run_copy.parent) == before


@pytest.mark.parametrize("words", ["export --output=", "evaluate --figure="])
def test_export_and_evaluate(command, tmp_path, words):
    (tmp_path / "mine.png").write_text("mine")
    done = command(*f"{words}{tmp_path}/mine.png".split())
    assert done.status == 2 and (tmp_path / "mine.png").read_text() == "mine"


@pytest.mark.parametrize("suffix", ["png", "pdf", "svg"])
def test_our_own_figures_are_replaced(command, tmp_path, suffix):
    words = (
        "evaluate",
        "--model=program",
        "--lengths=4",
        "--nestings=1",
        "--count=1",
        f"--figure={tmp_path}/f.{suffix}",
    )
    assert [command(*words).status for _ in range(2)] == [0, 0]


def test_our_own_export_is_replaced(command, tmp_path):
    assert [command("export", f"--output={tmp_path}/m").status for _ in range(2)] == [0, 0]


@pytest.mark.parametrize("words", ["train --config=program:smoke", "sweep --config=figure4:smoke"])
def test_a_backslash_is_refused(command, tmp_path, words):
    done = command(*words.split(), f"--workdir={tmp_path}/a\\b")
    assert done.status == 2 and "backslash" in done.err and not list(tmp_path.iterdir())


def test_a_report_draws_beside_the_users_figures(command, run_copy):
    (run_copy / "figures").mkdir()
    mine = run_copy / "figures/generalization.pdf", run_copy / "learning_curve.png"
    for path in mine:
        Figure().savefig(path)
    before = [path.read_bytes() for path in mine]
    done = command("report", f"--workdir={run_copy}")
    assert done.status == 0 and [path.read_bytes() for path in mine] == before
    assert "generalization-2" in done.err and (run_copy / "figures/generalization-2.png").exists()
    assert (run_copy / "learning_curve-2.png").exists()


def test_evaluate_draws_beside_the_users_figure(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Figure().savefig(mine := Path("generalization.png"))
    before = mine.read_bytes()
    words = "evaluate", "--model=program", "--lengths=4", "--nestings=1", "--count=1"
    assert [command(*words).status for _ in range(2)] == [0, 0]
    assert command(*words, "--figure=generalization.png").status == 2
    assert mine.read_bytes() == before
    assert sorted(os.listdir()) == ["generalization-2.png", "generalization.png"]


@pytest.mark.parametrize("spelling", ["rows", "./in/../rows", "~/rows", "soft", "hard", "-"])
def test_predictions_never_replace_the_data(command, tmp_path, monkeypatch, spelling):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    Path("in").mkdir()
    Path("sums").write_text("1+2\n")
    words = "evaluate", "--model=program"
    assert command(*words, "--data=sums", "--predictions=rows").status == 0
    os.symlink("rows", "soft")
    os.link("rows", "hard")
    before, (data, output) = contents(tmp_path), ("rows", spelling)[:: -1 if spelling == "-" else 1]
    with open("rows") as stdin:
        monkeypatch.setattr("sys.stdin", stdin)
        done = command(*words, f"--data={data}", f"--predictions={output}")
    assert done.status == 2 and "also an input" in done.err and contents(tmp_path) == before


def test_predictions_with_a_users_column_are_the_users(command, tmp_path):
    (tmp_path / "sums").write_text("1+2\n3+4\n")
    output = tmp_path / "out"
    words = "evaluate", "--model=program", f"--data={tmp_path}/sums", f"--predictions={output}"
    command(*words)
    first, second = output.read_text().splitlines()
    output.write_text(edited := f"{first}\n{json.dumps(json.loads(second) | {'note': 'hard'})}\n")
    assert command(*words).status == 2 and output.read_text() == edited


def test_an_export_never_replaces_its_source(command, tmp_path):
    command("export", f"--output={tmp_path}/m")
    done = command("export", f"--model={tmp_path}/m", f"--output={tmp_path}/./m")
    assert done.status == 2 and "also an input" in done.err
