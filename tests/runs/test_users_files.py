"""Files that we did not write are never replaced."""

import json
import os
from pathlib import Path

import pytest
from matplotlib.figure import Figure

import lte
from lte.reports.csv_files import write_table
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


@pytest.mark.parametrize("is_new", [True, False])
def test_predictions_are_written_through_a_link(command, tmp_path, is_new):
    words = "evaluate", "--model=program", f"--data={tmp_path}/sums"
    if not is_new:
        (tmp_path / "sums").write_text("1+2\n")
        command(*words, f"--predictions={tmp_path}/kept")
    (tmp_path / "sums").write_text("3+4\n")
    (tmp_path / "latest").symlink_to("kept")
    assert command(*words, f"--predictions={tmp_path}/latest").status == 0
    assert (tmp_path / "latest").is_symlink()
    assert json.loads((tmp_path / "kept").read_text())["target"] == "7"


def test_a_report_keeps_the_users_columns_and_not_its_own_stale_ones(command, run_copy):
    words, note = ("report", f"--workdir={run_copy}"), '"=A2, café"'.encode("cp1252")
    command(*words, "--threshold=0")
    for name in ("results.csv", "curves.csv"):
        header, *rows, last = (run_copy / name).read_bytes().splitlines()
        lines = [header + b",train_notes", last + b"," + note, *rows]  # Sorted another way.
        (run_copy / name).write_bytes(b"\r\n".join(lines))
    assert command(*words).status == 0
    for name in ("results.csv", "curves.csv"):
        text = (run_copy / name).read_bytes()
        assert b",train_notes\n" in text and text.endswith(note + b"\n") and text.count(note) == 1
        assert b"examples_to_threshold" not in text


@pytest.mark.parametrize(
    "edited",
    [
        "seed,folder\n0,.\nmean,\n",
        "seed,folder\n0,.,a note with no header\n",
        "seed,folder,note\n0,runs/deleted,diverged\n",
        "seed,folder,note\n0,.,one\n0,.,two\n",
        "seed,folder,,\n0,.,one,two\n",
    ],
)
def test_cells_that_a_new_table_has_no_place_for_are_not_lost(tmp_path, edited):
    (tmp_path / "table").write_text(edited)
    with pytest.raises(lte.UserError, match="would be lost"):
        write_table(tmp_path / "table", "seed,folder\n0,.\n", ["folder"])
    assert (tmp_path / "table").read_text() == edited
