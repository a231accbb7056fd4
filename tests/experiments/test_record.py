import shutil

import pytest

from experiments import draw, record, reproduce
from lte.reports.gather import gather
from tests import helpers


def test_a_recorded_sweep_keeps_its_scores_and_the_end_of_its_curves(smoke_run, tmp_path):
    shutil.copytree(smoke_run, tmp_path / "sweep/run")
    record.record(tmp_path / "sweep", tmp_path / "study")
    record.unpack(tmp_path / "study", tmp_path / "copy")
    [whole], [copy] = (gather(tmp_path / name) for name in ("sweep", "copy"))
    assert (copy.config, copy.result["test"]) == (whole.config, whole.result["test"])
    assert copy.folder.metrics()[-1]["step"] == 40 and not copy.folder.checkpoints.exists()
    assert helpers.results(tmp_path / "study")[0]["status"] == "finished"


@pytest.mark.parametrize("name", ["grid", "scramble"])
def test_a_study_that_is_unpacked_and_recorded_again_loses_nothing(name, tmp_path):
    record.unpack(record.RESULTS / name, tmp_path / "runs")
    record.record(tmp_path / "runs", tmp_path / "study")
    for recorded in (record.RESULTS / name).iterdir():
        assert (tmp_path / "study" / recorded.name).read_text() == recorded.read_text()


@pytest.mark.parametrize("module", [draw, reproduce])
def test_an_unknown_name_is_a_short_error(command, module):
    done = command(module, "scramblee")
    assert done.status == 2 and "Did you mean 'scramble'" in done.err


def test_runs_of_other_settings_are_never_mixed_into_a_study(command, tmp_path):
    shutil.copytree(record.RESULTS / "refresh_400_cells", tmp_path / "scramble")
    before = helpers.contents(tmp_path)
    words = ["scramble", f"--results={tmp_path}", f"--workdir={tmp_path}/runs"]
    done = command(reproduce, *words)
    assert done.status == 2 and "2 runs that are not of this study" in done.err
    assert helpers.contents(tmp_path) == before
