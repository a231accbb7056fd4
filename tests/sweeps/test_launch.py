import os
import signal
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

import lte
from lte.runs.folder import RunFolder
from tests.helpers import (
    contents,
    download,
    final_arrays,
    finish,
    free_port,
    results,
    start,
    wait_until,
)

SMOKE = "--config=figure4:smoke"
ONE_CELL = (
    "--config.task.length=2",
    "--config.task.nesting=1",
    "--config.sweep.strategies=naive,mix",
)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    finish(start("lte.sweep", SMOKE, f"--workdir={folder}"))
    return folder


def finished(folder):
    return list(folder.glob("runs/*/result.json"))


def test_from_nothing_to_a_report(whole, command):
    assert [row["status"] for row in results(whole)] == ["finished"] * 16
    assert len({(r["length"], r["nesting"], r["constant_guess"]) for r in results(whole)}) == 4
    names = {path.name for path in (whole / "figures").iterdir()}
    assert {"figure4.png", "figure4.pdf", "figure5.png", "figure4_exact.png", "curves.png"} <= names
    listed = command("sweep", SMOKE, f"--workdir={whole}", "--dry_run", "--config.sweep.seeds=0,1")
    assert "16 done, 16 new" in listed.err


@pytest.mark.slow
def test_a_killed_sweep_leaves_no_worker_and_finishes_the_same(whole, tmp_path):
    process = start("lte.sweep", SMOKE, f"--workdir={tmp_path}", "--config.sweep.lengths=2")
    wait_until(lambda: len(finished(tmp_path)) >= 3, process)
    workers = psutil.Process(process.pid).children()
    process.kill()
    finish(process, -signal.SIGKILL)  # The workers hold its pipes, so this waits for them too.
    assert workers
    wait_until(
        lambda: all(not w.is_running() or w.status() == "zombie" for w in workers), seconds=10
    )
    done = finished(tmp_path)[0].parent
    before = contents(done)
    finish(start("lte.sweep", SMOKE, f"--workdir={tmp_path}"))
    assert results(tmp_path) == results(whole) and contents(done) == before


def test_the_time_limit_saves_and_a_failed_run_is_named(command, tmp_path, monkeypatch):
    def monotonic():  # The time runs out once one run has failed and the other has trained.
        logged = (path.stat().st_size for path in tmp_path.glob("runs/*/metrics.jsonl"))
        return 100 * (any(tmp_path.glob("runs/*/failure.txt")) and any(logged))

    monkeypatch.setattr("lte.sweeps.launch.time", SimpleNamespace(monotonic=monotonic))
    words = [*ONE_CELL[:2], "--config.sweep.strategies=mix", "--config.train.max_steps=1e7"]
    words += ["--config.sweep.train.learning_rate=1e30,0.004", "--launcher=workers", "--width=1"]
    done = command("sweep", SMOKE, f"--workdir={tmp_path}", *words, "--max_minutes=1")
    assert done.status == 1 and "1 failed, 1 unfinished" in done.out
    assert "failed: length2-nesting1-mix" in done.out and "NaN" in done.out
    assert sorted(row["status"] for row in results(tmp_path)) == ["failed", "unfinished"]
    assert len(list(tmp_path.glob("runs/*/checkpoints"))) == 1


@pytest.mark.slow
def test_two_hosts_that_share_only_a_bucket_divide_the_runs(whole, store, bucket, tmp_path):
    address = f"127.0.0.1:{free_port()}"
    shared = {"JAX_COORDINATOR_ADDRESS": address, "JAX_COORDINATOR_BIND_ADDRESS": address}
    shared |= {"JAX_NUM_PROCESSES": "2"}
    words = [f"--workdir={bucket}", "--distributed", "--launcher=stack", "--width=1"]
    words += ["--config.sweep.lengths=2", "--config.sweep.nestings=1"]
    hosts = [
        start("lte.sweep", SMOKE, *words, env=shared | {"JAX_PROCESS_ID": index}) for index in "01"
    ]
    logs = [finish(host)[1] for host in hosts]
    assert ["host 1 of 2: 2 runs" in logs[0], "host 2 of 2: 2 runs" in logs[1]] == [True, True]
    assert results(download(store, bucket, tmp_path / "copy")) == [
        r for r in results(whole) if (r["length"], r["nesting"]) == ("2", "1")
    ]
    copies = list(tmp_path.glob("copy/runs/*"))
    assert len(copies) == 4
    for run in copies:  # Those of the second host too.
        ours, theirs = final_arrays(run), final_arrays(whole / "runs" / run.name)
        np.testing.assert_allclose(ours["params-output"], theirs["params-output"], atol=1e-3)


def test_running_out_of_time_is_status_3(command, tmp_path):
    done = command(
        "sweep", SMOKE, f"--workdir={tmp_path}/../{tmp_path.name}", *ONE_CELL, "--max_minutes=1e-9"
    )
    assert done.status == 3 and "0 failed, 2 unfinished" in done.out


def test_a_dead_worker_is_replaced_and_the_callback_gets_the_other_runs_lines(tmp_path):
    def fatal(level, target, mix_fraction):
        if os.getpid() != launcher:
            os._exit(7)
        return np.ones(target)

    launcher, lines = os.getpid(), []
    lte.register_curriculum("fatal", fatal)
    grid = {"sweep.lengths": 2, "sweep.nestings": 1, "sweep.strategies": "fatal,mix"}
    config = lte.load_config("figure4:smoke", grid)
    outcome = lte.run_sweep(config, tmp_path, lte.Launch("workers", 1), lines.append)
    [done] = outcome.done
    assert list(outcome.failed.values()) == ["its worker died: EXIT(7)"]
    assert lines == [line | {"run": done.name} for line in RunFolder(done).metrics()] != []
