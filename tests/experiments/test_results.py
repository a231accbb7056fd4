import shutil

import pytest

import lte
from experiments import controls, draw, record, reproduce
from experiments.studies import STUDIES
from lte.commands.launcher import exit_status
from lte.reports import results
from lte.sweeps.plan import make_plan
from tests import helpers


@pytest.mark.parametrize("name", STUDIES)
def test_the_recorded_runs_are_those_that_the_study_describes(name):
    plans = (make_plan(lte.load_config(*sweep), "unused") for sweep in STUDIES[name])
    entries = draw.recorded(name)
    assert {entry.config for entry in entries} == {job.config for p in plans for job in p.jobs}
    assert all(entry.result for entry in entries)
    table = record.RESULTS / name / "results.csv"
    assert table.read_text() == results.to_csv(entries, entries[0].folder.path.parent)


def test_every_figure_is_redrawn_from_the_recorded_results():
    drawn = {stem for drawing in draw.DRAWINGS.values() for stem, _ in drawing()}
    assert drawn == {path.stem for path in record.RESULTS.with_name("figures").iterdir()}


def test_the_docs_give_the_controls_as_they_are_recorded():
    page = (record.RESULTS.parents[1] / "docs/results.md").read_text().replace("−", "-")
    rows = controls.table(draw.recorded("controls")).rows
    assert len(rows) == 9
    assert all(f"| {scores} | {gain}" in page for _, _, _, scores, gain, *_ in rows)


def test_a_recorded_sweep_keeps_its_scores_and_the_end_of_its_curves(smoke_run, tmp_path):
    shutil.copytree(smoke_run, tmp_path / "sweep/run")
    record.record(tmp_path / "sweep", tmp_path / "study")
    record.unpack(tmp_path / "study", tmp_path / "copy")
    [whole], [copy] = (results.gather(tmp_path / name) for name in ("sweep", "copy"))
    assert (copy.config, copy.result["test"]) == (whole.config, whole.result["test"])
    assert copy.folder.metrics()[-1]["step"] == 40 and not copy.folder.checkpoints.exists()
    assert helpers.results(tmp_path / "study")[0]["status"] == "finished"


@pytest.mark.parametrize("module", [draw, reproduce])
def test_an_unknown_name_is_a_short_error(module, capsys):
    assert exit_status(lambda: module.main(["figure44"])) == 2
    assert "figure4" in capsys.readouterr().err.replace("figure44", "")


def test_runs_of_other_settings_are_never_mixed_into_a_study(tmp_path, capsys):
    shutil.copytree(record.RESULTS / "paper_recipe", tmp_path / "scramble")
    before = helpers.contents(tmp_path)
    words = ["scramble", f"--results={tmp_path}", f"--workdir={tmp_path}/runs"]
    assert exit_status(lambda: reproduce.main(words)) == 2
    assert "2 runs that are not of this study" in capsys.readouterr().err
    assert helpers.contents(tmp_path) == before
