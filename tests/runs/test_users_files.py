"""Files that we did not write are never replaced."""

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


@pytest.mark.parametrize("name", ["results.csv", "report.html", "figures/curves.png"])
@pytest.mark.parametrize("words", ["report", "sweep --config=figure4:smoke"])
def test_report_and_sweep(command, run_copy, words, name):
    (run_copy.parent / "figures").mkdir()
    (run_copy.parent / name).write_text("mine")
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


def test_a_figure_of_the_users_beside_our_report(command, run_copy):
    assert command("report", f"--workdir={run_copy}").status == 0
    Figure().savefig(mine := run_copy / "figures/generalization.pdf")
    before = mine.read_bytes()
    assert command("report", f"--workdir={run_copy}").status == 2 and mine.read_bytes() == before
