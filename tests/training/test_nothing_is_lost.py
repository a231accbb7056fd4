import json
import resource
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from unittest import mock

import jax
import numpy as np
import pytest

import lte
from lte.config import resolve
from lte.errors import UserError
from lte.runs import checkpointer, checkpoints, files
from lte.runs.folder import RunFolder
from lte.runs.progress import Progress
from lte.sweeps.plan import make_plan
from lte.training.run import Run
from lte.training.train import Hooks, train_runs
from lte.workers import usable_cores
from tests.helpers import assert_same_run, contents, finish, start, wait_until

SMOKE = "--config=program:smoke"
LONG = {"train.max_steps": 300, "train.save_seconds": 0.2}
# The paper's recipe, with a rule that fires at every check and so ends by its rate.
PAPER = {"model.hidden_size": 8, "train.batch_size": 4, "train.check_every": 5, "task.length": 3}
PAPER |= {"curriculum.threshold": 0, "train.min_rate": 0.3, "eval.test_examples": 64}


def flags(overrides):
    return [f"--config.{key}={value}" for key, value in overrides.items()]


@pytest.fixture(scope="module")
def left_alone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("alone")
    lte.train(lte.load_config("program:smoke", LONG), folder)
    return folder


@pytest.mark.slow
def test_signals_and_a_kill_during_a_save_change_nothing(left_alone, tmp_path):
    folder = RunFolder(tmp_path)
    for number in (signal.SIGTERM, signal.SIGKILL, signal.SIGINT):
        logged = len(folder.metrics())
        process = start("lte.main", SMOKE, f"--workdir={tmp_path}", *flags(LONG))
        if number == signal.SIGKILL:
            wait_until(lambda: any(folder.checkpoints.glob("*/arrays*tmp*")), process)
        else:
            wait_until(lambda: len(folder.metrics()) > logged + 1, process)  # noqa: B023
        process.send_signal(number)
        _, err = finish(process, -number if number == signal.SIGKILL else 128 + number)
        if number != signal.SIGKILL:
            assert f"saved at step {checkpoints.steps(folder.checkpoints)[0]};" in err
    devices = {"JAX_NUM_CPU_DEVICES": str(len(usable_cores()))}  # More would add threads.
    finish(start("lte.main", SMOKE, f"--workdir={tmp_path}", *flags(LONG), env=devices))
    assert_same_run(tmp_path, left_alone)


def test_raising_max_steps_extends_a_run_and_streams_go_on_where_they_were(tmp_path):
    whole = lte.train(lte.load_config("program", PAPER), tmp_path / "whole")
    assert (whole["stop_reason"], whole["step"]) == ("min_rate", 25)
    for steps in (7, 10, 23, 1000):
        config = lte.load_config("program", PAPER | {"train.max_steps": steps})
        assert lte.train(config, tmp_path / "pieces")["step"] == min(steps, 25)
    assert_same_run(tmp_path / "pieces", tmp_path / "whole")


def test_the_latest_and_the_best_are_kept(left_alone):
    folder = RunFolder(left_alone)
    best = max(folder.metrics(), key=lambda record: record["validation"]["char_accuracy"])["step"]
    kept = checkpoints.steps(folder.checkpoints)
    assert {300, best} <= set(kept) and len(kept) <= 4
    assert lte.load_model(left_alone, best=True).notes["step"] == best


@pytest.mark.parametrize("damage", ["arrays", "progress"])
def test_a_damaged_checkpoint_falls_back(command, left_alone, tmp_path, damage):
    folder = shutil.copytree(left_alone, tmp_path / "run")
    (folder / "result.json").unlink()
    latest = folder / "checkpoints/300"
    if damage == "arrays":
        largest = max(contents(latest), key=lambda path: path.stat().st_size)
        largest.write_bytes(largest.read_bytes()[:100])
    else:
        stored = json.loads((latest / "progress.json").read_text())
        stored["progress"]["level"] += 1
        (latest / "progress.json").write_text(json.dumps(stored))
    with (folder / "metrics.jsonl").open("a") as file:
        file.write('{"step": 6')
    done = command("train", SMOKE, f"--workdir={folder}", *flags(LONG))
    assert done.status == 0 and "300 is damaged" in done.err and "falling back" in done.err
    assert_same_run(folder, left_alone)


def refused(command, folder, *words):
    before = contents(folder)
    done = command("train", SMOKE, f"--workdir={folder}", "--config.train.max_steps=50", *words)
    assert done.status == 2 and contents(folder) == before
    return done.err


@pytest.mark.parametrize("lost", ["*/arrays", "*/arrays/*", "*"])
def test_a_run_whose_checkpoints_are_lost_does_not_start_again(command, run_copy, lost):
    (run_copy / "result.json").unlink()
    for path in list((run_copy / "checkpoints").glob(lost)):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    if lost == "*":  # Then only its log shows that it ran for long enough to have saved.
        lines = ({"step": step, "seconds": 100 * step} for step in (10, 20, 30, 40))
        (run_copy / "timing.jsonl").write_text("".join(json.dumps(own) + "\n" for own in lines))
    assert "checkpoint" in refused(command, run_copy)


def test_a_run_that_was_killed_during_its_first_save_starts_again_and_says_so(
    command, smoke_run, run_copy
):
    (run_copy / "result.json").unlink()
    for arrays in (run_copy / "checkpoints").glob("*/arrays"):
        arrays.rename(arrays.with_suffix(".orbax-checkpoint-tmp"))
    done = command("train", SMOKE, f"--workdir={run_copy}")
    assert done.status == 0 and "starts again from step 1" in done.err
    assert_same_run(run_copy, smoke_run)


def test_another_config_is_refused_with_the_difference(command, run_copy):
    assert "seed: 0 in the folder, 1 now" in refused(command, run_copy, "--config.seed=1")


def test_a_second_process_is_refused(command, run_copy):
    with files.lock(run_copy):
        assert "in use by another process" in refused(command, run_copy)


@pytest.mark.parametrize("name", ["config.json", "checkpoints/40/progress.json"])
def test_a_newer_format_is_refused(command, run_copy, name):
    path = run_copy / name
    path.write_text(path.read_text().replace('"format_version": 1', '"format_version": 2'))
    assert "upgrade lte" in refused(command, run_copy)


def test_a_folder_that_cannot_be_written_is_refused(command, tmp_path):
    (tmp_path / "file").touch()
    done = command("train", SMOKE, f"--workdir={tmp_path}/file/run")
    assert done.status == 2 and "cannot write" in done.err


def test_a_failed_save_keeps_the_checkpoints_and_the_run_goes_on_later(command, run_copy):
    """A limit on file sizes makes writes fail as a full disk does."""
    before = contents(run_copy / "checkpoints")
    words = [SMOKE, f"--workdir={run_copy}", "--config.train.max_steps=50"]
    limit = f"import resource; resource.setrlimit({resource.RLIMIT_FSIZE}, (20000, 20000))"
    # Orbax leaves a second failed write behind only now and then, so here one always is.
    abandon = "lambda: asyncio.new_event_loop().create_future().set_exception(ValueError())"
    limit += f"; import asyncio, atexit; atexit.register({abandon})"
    script = f"{limit}; import runpy; runpy.run_module('lte.main', run_name='__main__')"
    done = subprocess.run([sys.executable, "-c", script, *words], capture_output=True, text=True)
    assert done.returncode == 2 and "cannot write" in done.stderr and "Traceback" not in done.stderr
    assert "never retrieved" not in done.stderr
    after = contents(run_copy / "checkpoints")
    assert before.items() <= after.items() and checkpoints.steps(run_copy / "checkpoints")[0] == 40
    assert command("train", *words).status == 0
    assert [record["step"] for record in RunFolder(run_copy).metrics()] == [10, 20, 30, 40, 50]
    assert not list(run_copy.glob("checkpoints/*/*tmp*"))


def test_a_failed_save_gives_its_space_back(tmp_path, monkeypatch):
    def full(path):
        raise OSError("No space left on device")

    monkeypatch.setattr(files, "sync", full)
    with pytest.raises(UserError, match="No space left"):
        checkpoints.save(tmp_path, {"weights": np.ones(3)}, {"step": 1})
    assert not list(tmp_path.iterdir())


def test_training_goes_on_during_a_slow_save_and_the_next_waits_longer(tmp_path, monkeypatch):
    run = Run(resolve(lte.load_config("program:smoke")), tmp_path)
    saved, save, clock = [], checkpoints.save, SimpleNamespace(monotonic=lambda: run.progress.step)

    def slow(folder, arrays, progress, read_back):
        wait_until(lambda: run.progress.step >= 20, seconds=60)
        save(folder, arrays, progress)
        saved.append(progress["step"])

    monkeypatch.setattr(checkpoints, "save", slow)
    monkeypatch.setattr(
        checkpointer, "time", clock
    )  # A save takes ten steps; the next waits forty.
    run.checkpointer = checkpointer.Checkpointer(run.folder, save_seconds=1)
    train_runs(
        [run], Hooks(on_check=lambda _, line: line["step"] == 20 and run.checkpointer.wait())
    )
    assert sorted(saved) == sorted({10, run.progress.best_step, 40})


def test_a_stopped_stack_saves_every_latest_state_first_and_in_parallel(tmp_path, monkeypatch):
    config = lte.load_config("program:smoke", {"sweep.seeds": "0,1,2,3"})
    runs = [Run(job.config, job.path) for job in make_plan(config, tmp_path).jobs]
    begun, save, pairs = [], checkpoints.save, threading.Barrier(2, timeout=60)

    def two_at_once(folder, arrays, progress, read_back):
        begun.append(progress["step"])
        pairs.wait()
        save(folder, arrays, progress, read_back)

    monkeypatch.setattr(checkpoints, "save", two_at_once)
    monkeypatch.setattr(checkpointer, "_WRITERS", ThreadPoolExecutor(2))
    monkeypatch.setattr("lte.training.team._CALL_SECONDS", 0)
    train_runs(runs, Hooks(lambda: runs[0].progress.step == 13), width=4)
    assert begun == [13] * 4 + [10] * 4
    assert all(checkpoints.steps(run.folder.checkpoints) == [13, 10] for run in runs)


@pytest.mark.parametrize("stored", [(35, 0.99), (10, 0.0)], ids=["never saved", "not the best"])
def test_the_best_checkpoint_is_the_best_that_is_there(run_copy, stored):
    folder = RunFolder(run_copy)
    progress = Progress(step=40, best_step=stored[0], best_accuracy=stored[1])
    scores = {line["step"]: line["validation"]["char_accuracy"] for line in folder.metrics()}
    best = max(checkpoints.steps(folder.checkpoints), key=scores.get)
    assert folder.best_checkpoint(progress) == (best, scores[best])


@pytest.mark.parametrize("name", ["lr[1]", "proj [2026]/a*b?", "50% #1 é {x}"])
def test_ordinary_folder_names_work(smoke_run, tmp_path, name):
    lte.train(lte.load_config("program:smoke"), tmp_path / name)
    assert_same_run(tmp_path / name, smoke_run)
    assert (
        lte.load_model(tmp_path / name, best=True).step
        == RunFolder(smoke_run).result()["best_step"]
    )


def test_a_save_that_cannot_be_read_back_fails_at_once(command, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints.upgrade, "arrays", mock.Mock(side_effect=ValueError))
    done = command("train", SMOKE, f"--workdir={tmp_path}", "--config.train.save_seconds=0")
    assert done.status == 2 and "cannot be read back" in done.err
    assert len(RunFolder(tmp_path).metrics()) == 2


@pytest.mark.parametrize("words", [["predict", "-c", "1+2"], ["report"], ["train", SMOKE]])
def test_a_busy_accelerator_is_not_taken_for_damage(run_copy, words):
    """No TPU can start here, as none can while another process has it."""
    before, status = contents(run_copy / "checkpoints"), 2 if words[0] == "train" else 0
    process = start("lte", *words, f"--workdir={run_copy}", env={"JAX_PLATFORMS": "tpu"})
    out, err = finish(process, status)
    assert "busy or missing" in err and "damaged" not in err
    assert contents(run_copy / "checkpoints") == before
    if words == ["report"]:
        assert 'alt="generalization"' in (run_copy / "report.html").read_text()
    assert words[0] != "predict" or "true value 3" in out


@pytest.mark.parametrize("error", [RuntimeError("the TPU is in use"), MemoryError()])
def test_only_faulty_files_are_damage(run_copy, monkeypatch, error):
    monkeypatch.setattr(checkpoints.upgrade, "arrays", mock.Mock(side_effect=error))
    with pytest.raises(type(error)):
        lte.load_model(run_copy)


def test_a_save_that_fails_in_the_background_stops_the_run(command, tmp_path, monkeypatch):
    def full(*arguments, **options):
        raise UserError("the disk is full")

    monkeypatch.setattr(checkpoints, "save", full)
    done = command("train", SMOKE, f"--workdir={tmp_path}", "--config.train.save_seconds=0")
    assert done.status == 2 and "disk is full" in done.err
    assert len(RunFolder(tmp_path).metrics()) == 2


def test_a_stretched_schedule_is_pointed_out(command, run_copy):
    done = command("train", SMOKE, f"--workdir={run_copy}", "--config.train.max_steps=50")
    assert "another budget until step 40" in done.err
    assert RunFolder(run_copy).result()["budget_changed_at"] == 40


def test_a_damaged_result_is_made_again(command, run_copy, smoke_run):
    (run_copy / "result.json").write_text("{")
    assert "is damaged" in command("train", SMOKE, f"--workdir={run_copy}").err
    assert RunFolder(run_copy).result()["test"] == RunFolder(smoke_run).result()["test"]


def test_nan_stops_the_run_and_is_never_saved(command, tmp_path):
    done = command("train", SMOKE, f"--workdir={tmp_path}", "--config.train.learning_rate=1e30")
    assert done.status == 2 and "NaN" in done.err
    assert not checkpoints.steps(tmp_path / "checkpoints") and not RunFolder(tmp_path).result()


def test_a_stop_between_checks_resumes_exactly(smoke_run, tmp_path, monkeypatch):
    monkeypatch.setattr("lte.training.team._CALL_SECONDS", 0)  # One step at a time.
    config = resolve(lte.load_config("program:smoke"))
    run = Run(config, tmp_path)
    train_runs([run], Hooks(lambda: run.progress.step == 13))
    assert checkpoints.steps(tmp_path / "checkpoints")[0] == 13
    lte.train(config, tmp_path)
    assert_same_run(tmp_path, smoke_run)


def test_a_shortened_log_is_pointed_out(command, run_copy):
    log = run_copy / "metrics.jsonl"
    log.write_text(log.read_text().splitlines(keepends=True)[0])
    done = command("train", SMOKE, f"--workdir={run_copy}", "--config.train.max_steps=50")
    assert done.status == 0 and "lacks 3 checks, from step 20 to 40" in done.err


def test_jaxs_global_settings_change_nothing(smoke_run, tmp_path):
    with jax.enable_x64(True), jax.numpy_rank_promotion("raise"):
        lte.train(lte.load_config("program:smoke"), tmp_path)
        [answer] = lte.predict_programs(lte.load_model("program"), "print(1234+4321)")
    assert answer.correct
    assert_same_run(tmp_path, smoke_run)


@pytest.mark.parametrize(
    "spec, message",
    [("program:quick", "hidden_size: 120 there, 64 here"), ("memorize:fast", "alphabet")],
)
def test_weights_that_do_not_fit_are_refused(tmp_path, spec, message):
    with pytest.raises(UserError, match=message):
        lte.train(lte.load_config(spec, {"train.init_from": "program"}), tmp_path)
    assert not list(tmp_path.iterdir())
