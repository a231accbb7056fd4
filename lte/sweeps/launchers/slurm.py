"""Trains jobs as a Slurm job array, through submitit."""

import contextlib
import math
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from lte.errors import UserError
from lte.log import log
from lte.process import set_up_process
from lte.runs import files
from lte.runs.status import Status
from lte.sweeps import plugins
from lte.sweeps.launchers import slurm_options
from lte.sweeps.launchers.in_process import train_stacked
from lte.sweeps.plan import Job
from lte.training import signals
from lte.training.devices import describe_device

_BEAT_SECONDS, _ANSWER_SECONDS = 2.0, 30.0
_MAX_POLL_SECONDS = 60.0  # Slurm's manual forbids asking the controller often.
_ORPHANED_SECONDS = 120.0  # Without a heartbeat from the launcher, a task saves and ends.
_MAX_TASKS = 1000  # Slurm's default limit on an array.
_USERS_DEFAULTS = ("SBATCH_", "SLURM_CONF", "SLURM_CLUSTERS", "SLURM_JWT")


class _ArrayTask:
    """What Slurm runs. submitit requeues it on SIGUSR2, which comes before the time limit."""

    def __call__(self, message: bytes, heartbeat: Path) -> None:
        set_up_process()
        log.info("Device: %s", describe_device())
        beat, seen = b"", time.monotonic()

        def should_stop() -> bool:
            nonlocal beat, seen
            with contextlib.suppress(OSError):  # Over NFS, a read can fail while it is replaced.
                if (latest := heartbeat.read_bytes()) != beat:  # No hosts' clocks are compared.
                    beat, seen = latest, time.monotonic()
            return bool(received) or time.monotonic() - seen > _ORPHANED_SECONDS

        with signals.deferred([signal.SIGTERM, signal.SIGUSR2]) as received:
            train_stacked(plugins.unpack(message), should_stop)
        if signal.SIGUSR2 in received:  # Everything is saved; now submitit's handler may have it.
            signal.raise_signal(signal.SIGUSR2)

    def checkpoint(self, *arguments: Any) -> Any:
        return _submitit().helpers.DelayedSubmission(self, *arguments)


def _submitit() -> Any:
    try:
        import submitit
    except ImportError:
        raise UserError('the slurm launcher needs submitit: pip install ".[slurm]"') from None
    return submitit


def check_available(options: Mapping[str, str]) -> None:
    """Refuses mistaken options, and a machine that cannot submit jobs."""
    slurm_options.parameters(options)
    _submitit()
    if not shutil.which("sbatch"):
        raise UserError("the slurm launcher needs Slurm's sbatch on the PATH")


def _ask(*command: str) -> subprocess.CompletedProcess | None:
    """Runs a Slurm command, without the user's default filters, which could hide our jobs."""
    env = {k: v for k, v in os.environ.items() if not k.startswith(("SQUEUE_", "SCANCEL_"))}
    try:
        return subprocess.run(
            command, capture_output=True, text=True, timeout=_ANSWER_SECONDS, env=env
        )
    except subprocess.TimeoutExpired:
        return None


def _in_queue(array: str) -> bool:
    """Asks the controller, since `sacct` needs accounting. No answer is taken to mean yes."""
    reply = _ask("squeue", "--all", "--noheader", f"--jobs={array}")
    if reply is None or (reply.returncode and "Invalid job" not in reply.stderr):
        return True
    return bool(reply.stdout.strip())


def _wait(array: str, give_up: Callable[[], bool]) -> None:
    """Waits until the array has left the queue. The longer that takes, the less often it asks."""
    began = next_poll = time.monotonic()
    while not give_up():
        if (now := time.monotonic()) >= next_poll:
            if not _in_queue(array):
                return
            next_poll = now + min(max((now - began) / 4, _BEAT_SECONDS), _MAX_POLL_SECONDS)
        time.sleep(_BEAT_SECONDS)


def _cancel(array: str) -> None:
    """Returns once the tasks have saved and ended, or after a while if Slurm does not say."""
    _ask("scancel", "--quiet", array)
    deadline = time.monotonic() + _ORPHANED_SECONDS
    _wait(array, lambda: time.monotonic() > deadline)


def _cancel_orphans(folder: Path) -> None:
    """A launcher that was killed leaves its array behind. It is known by its script's folder."""
    reply = _ask("squeue", "--all", "--me", "--noheader", "--Format=ArrayJobID:32,Command:4096")
    rows = (line.split(maxsplit=1) for line in (reply.stdout.splitlines() if reply else []))
    for array in {row[0] for row in rows if row[-1].startswith(f"{folder}/")}:
        _cancel(array)


def _submit(root: Path, shares: Sequence[Sequence[Job]], options: Mapping[str, str]) -> list[Any]:
    submitit = _submitit()
    executor = submitit.SlurmExecutor(root / "slurm", max_num_timeout=1_000_000)
    try:
        executor.update_parameters(**slurm_options.parameters(options))
        messages = [plugins.pack(share) for share in shares]
        heartbeats = [root / "slurm/heartbeat"] * len(shares)
        # Inside an allocation, the tasks would inherit its cores and memory. Defaults may pass.
        kept = {k: v for k, v in os.environ.items() if k.startswith(_USERS_DEFAULTS)}
        with submitit.helpers.clean_env():
            os.environ.update(kept)
            return executor.map_array(_ArrayTask(), messages, heartbeats)
    except (ValueError, submitit.core.utils.FailedJobError) as error:
        raise UserError(f"Slurm did not take the jobs: {str(error).strip()[:600]}") from error


def share_out(jobs: Sequence[Job], runs_per_task: int) -> list[Sequence[Job]]:
    """Divides the jobs among an array's tasks."""
    size = max(runs_per_task, math.ceil(len(jobs) / _MAX_TASKS))
    return [jobs[start : start + size] for start in range(0, len(jobs), size)]


def train_on_slurm(
    root: Path,
    jobs: Sequence[Job],
    should_stop: Callable[[], bool],
    runs_per_task: int,
    options: Mapping[str, str],
) -> None:
    """Submits the jobs and waits until they have left the queue. Stopping cancels them."""

    def beat() -> bool:
        files.write_whole(root / "slurm/heartbeat", os.urandom(8).hex(), durable=False)
        return should_stop()

    shares = share_out(jobs, runs_per_task)
    _cancel_orphans(root / "slurm")
    beat()
    tasks = _submit(root, shares, options)
    array = tasks[0].job_id.partition("_")[0]
    log.info("Submitted Slurm job %s; its logs are in %s", array, root / "slurm")
    try:
        _wait(array, beat)
    finally:
        _cancel(array)
    for task, share in zip(tasks, shares, strict=True):
        for job in share:
            if job.status in (Status.NEW, Status.STARTED) and not should_stop():
                job.fail(
                    f"Slurm job {task.job_id} ended before the run did; see slurm/ for its log"
                )
