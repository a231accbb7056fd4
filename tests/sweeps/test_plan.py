import cProfile
import pstats

import pytest

import lte
from lte.sweeps.launchers.in_process import stack_width
from lte.sweeps.plan import make_plan
from lte.training import cost
from lte.training.run import Run
from lte.training.train import stack_key


def plan(folder, overrides=None):
    return make_plan(lte.load_config("figure4:smoke", overrides), folder)


def test_a_runs_folder_and_config_do_not_depend_on_the_grid(tmp_path):
    small = plan(tmp_path, {"sweep.lengths": "2", "sweep.strategies": "mix"})
    large = plan(tmp_path, {"sweep.seeds": "1,0", "sweep.model.hidden_size": "8,16"})
    assert set(small.jobs) < set(large.jobs)
    assert len({job.path for job in large.jobs}) == len(large.jobs) == 64


def test_other_shared_settings_are_refused_but_a_new_axis_is_not(tmp_path):
    plan(tmp_path).lay_out()
    plan(tmp_path, {"sweep.model.hidden_size": "8,16", "train.max_steps": 80}).check_folder()
    with pytest.raises(lte.UserError, match=r"model\.hidden_size: 16 in the folder, 8 now"):
        plan(tmp_path, {"model.hidden_size": 8}).check_folder()


def test_a_sweep_file_without_its_settings_is_called_damaged(tmp_path):
    (tmp_path / "sweep.json").write_text('{"format_version": 1, "axes": {}}')
    with pytest.raises(lte.UserError, match=r"sweep\.json is damaged.*shared"):
        make_plan(lte.load_config("figure4:smoke"), tmp_path)


def test_a_dry_run_lists_the_runs(command, tmp_path, monkeypatch):
    monkeypatch.setattr(cost, "time_steps", lambda *_: cost.Pace(1.0, 1.0, 1.0))
    done = command("sweep", "--config=figure7", f"--workdir={tmp_path}/sweep", "--dry_run")
    assert len(done.out.splitlines()) == 112 and "task.reverse=True" in done.out


@pytest.mark.parametrize(
    "word, message",
    [
        ("--workdir=s3://bucket/sweep", "is a URL"),
        ("--config.sweep.strategies=naive,mixx", "Did you mean 'mix'"),
        ("--config.sweep.lenghts=4", "Did you mean 'sweep.lengths'"),
        ("--config.sweep.lengths=4,x", "must be an integer"),
        ("--config.sweep.seeds=", "at least one value"),
        ("--config.train.init_from=progam", "Did you mean 'program'"),
        ("--launcher=slurn", "Did you mean 'slurm'"),
    ],
)
def test_mistakes(command, word, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = command("sweep", "--config=figure4:smoke", word)
    assert done.status == 2 and message in done.err and not list(tmp_path.iterdir())


@pytest.mark.parametrize("spec", ["figure4", "figure4:fast", "figure6:fast", "figure7:fast"])
def test_accelerator_grids_are_one_stack(spec):
    jobs = make_plan(lte.load_config(spec)).jobs
    assert len({stack_key(Run(job.config, job.path)) for job in jobs}) == 1


def test_the_stack_fits_the_memory():
    assert stack_width(run_bytes=10, runs=36, memory=1000, devices=1) == 36
    assert stack_width(run_bytes=10, runs=36, memory=400, devices=1) == 18
    assert stack_width(run_bytes=10, runs=36, memory=5, devices=4) == 4


def test_planning_does_not_go_through_the_axes_for_every_run(tmp_path):
    def calls(runs):
        config = lte.load_config("program:smoke", {"sweep.seeds": range(runs)})
        with cProfile.Profile() as profile:
            make_plan(config, tmp_path)
        return pstats.Stats(profile).total_calls

    calls(1)
    assert calls(400) < 4.1 * calls(100)
