"""Against a real one-node Slurm. The test runs this file as a script beside the daemons."""

import errno
import itertools
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import lte
from lte.runs import checkpoints
from lte.runs.folder import RunFolder
from lte.sweeps import plugins
from lte.sweeps.launchers import slurm
from lte.sweeps.plan import make_plan
from tests.helpers import ROOT, finish, results, start, wait_until

ARMS = "lstm", "gru"


def scenario(folder):
    words = ["lte.sweep", "--config=figure4:smoke", f"--workdir={folder}", "--launcher=slurm"]
    words += ["--config.sweep.lengths=2", "--config.sweep.nestings=1", "--slurm=time=0:30:00"]
    words += ["--slurm=setup=echo ready", "--slurm=hint=multithread"]
    words += ["--config.sweep.strategies=mix", "--config.train.max_steps=1500"]
    words += [f"--config.sweep.arms.{arm}.model.name={arm}" for arm in ARMS]
    words += ["--config.train.check_every=100", "--config.train.optimizer=adam"]

    def queue(field):
        listing = subprocess.check_output(
            ["squeue", "-h", "-r", "--sort=i", "-o", field], text=True
        )
        return listing.splitlines()

    def runs():
        return [RunFolder(path) for arm in ARMS for path in folder.glob(f"runs/{arm}-*")]

    signals = {0: [], 1: ["--signal=USR2"]}  # Cancel one task, and warn the other of preemption.

    def signal_those_that_train():
        for index, run in enumerate(runs() if len(runs()) == 2 else []):
            if index in signals and run.metrics():
                subprocess.run(["scancel", *signals.pop(index), f"1_{index}"], check=True)
        return not signals

    launcher = start(*words, env={"SQUEUE_STATES": "FAILED", "SLURM_CPUS_PER_TASK": "64"})
    wait_until(signal_those_that_train, launcher)
    out, _ = finish(launcher, 1)
    cancelled, requeued = runs()
    assert f"failed: {cancelled.path.name}: Slurm job" in out and not queue("%i")
    assert 0 < checkpoints.steps(cancelled.checkpoints)[0] < 1500
    assert len(list(requeued.path.glob("events.out.*"))) == 2 and requeued.result()

    finish(start(*words))
    found = [(row["arm"], row["model.name"], row["status"]) for row in results(folder)]
    assert found == [(arm, arm, "finished") for arm in ARMS]
    for run in runs():
        assert [record["step"] for record in run.metrics()] == list(range(100, 1501, 100))


@pytest.mark.skipif(
    os.geteuid() != 0 or not shutil.which("slurmctld"), reason="needs Slurm, and root"
)
@pytest.mark.slow
def test_cancel_requeue_and_resume(tmp_path):
    command = [ROOT / ".ci/with-slurm", sys.executable, "-m", "tests.sweeps.test_slurm", tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=400)
    assert done.returncode == 0, done.stderr


def test_a_task_saves_and_ends_when_the_heartbeat_stops(tmp_path, monkeypatch):
    overrides = {"sweep.seeds": 0, "train.max_steps": 10**6}
    [job] = make_plan(lte.load_config("program:smoke", overrides), tmp_path).jobs
    beats = itertools.count()

    def read_bytes():  # The launcher dies once the run has logged a check.
        if (beat := next(beats)) < 2:
            raise OSError(errno.ESTALE, "Stale file handle")
        return b"last" if job.folder.metrics() else b"%d" % beat

    clock = itertools.count(step=slurm._ORPHANED_SECONDS / 5)  # It moves on when it is read.
    monkeypatch.setattr(slurm, "time", SimpleNamespace(monotonic=clock.__next__))
    heartbeat = SimpleNamespace(read_bytes=read_bytes)
    slurm._ArrayTask()(plugins.pack([job]), heartbeat)
    assert job.status == "started" and checkpoints.steps(job.folder.checkpoints)[0] >= 10


if __name__ == "__main__":
    scenario(Path(sys.argv[1]))
