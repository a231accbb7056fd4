"""Runs a sweep from its config to its report."""

import dataclasses
import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, nullcontext
from pathlib import Path

import jax

from lte.config.values import AnyConfig
from lte.errors import UserError, unknown
from lte.log import log
from lte.model import Network
from lte.reports.report import write_report
from lte.runs import files
from lte.runs.bucket import bucket_url, open_workdir
from lte.runs.status import Status
from lte.runs.workdir import Workdir
from lte.sweeps import progress
from lte.sweeps.launchers import slurm
from lte.sweeps.launchers.hosts import Hosts
from lte.sweeps.launchers.in_process import train_stacked
from lte.sweeps.launchers.processes import train_in_workers
from lte.sweeps.plan import Job, Plan, make_plan
from lte.training import signals
from lte.training.devices import SLOW_ON_CPU, check_gpu_is_used, describe_cpu, describe_device
from lte.wording import counted

LAUNCHERS = ("auto", "stack", "workers", "slurm")


@dataclasses.dataclass(frozen=True)
class Launch:
    """Where and how a sweep runs. None of it changes the runs' settings.

    Attributes:
      launcher: One of `LAUNCHERS`; `auto` is `workers` on a CPU and `stack` on an accelerator.
      width: Runs at once: in the stack, in workers, or in each Slurm task. 0 picks a number.
      max_minutes: Save everything and stop after this long; 0 for no limit.
      distributed: Divide the runs among the hosts of `jax.distributed`.
      slurm: Options for `sbatch` or submitit, such as `{"partition": "gpu"}`.
    """

    launcher: str = "auto"
    width: int = 0
    max_minutes: float = 0.0
    distributed: bool = False
    slurm: Mapping[str, str] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.launcher not in LAUNCHERS:
            raise unknown("launcher", self.launcher, LAUNCHERS)
        if self.width < 0 or not self.max_minutes >= 0:
            raise UserError("--width and --max_minutes must be 0 or more")
        if self.slurm and self.launcher != "slurm":
            raise UserError("--slurm options need --launcher=slurm")
        if self.distributed and self.launcher == "slurm":
            raise UserError(
                "--distributed and --launcher=slurm are two ways to divide the runs: choose one"
            )

    @property
    def chosen(self) -> str:
        """The launcher to use. That for Slurm does not start JAX, and so stays off any GPU."""
        if self.launcher in ("auto", "stack"):
            check_gpu_is_used()
        if self.launcher != "auto":
            return self.launcher
        return "workers" if jax.default_backend() == "cpu" else "stack"


@dataclasses.dataclass(frozen=True)
class Outcome:
    """How a sweep ended: its report, and its runs' folders."""

    report: Path
    done: list[Path]
    failed: dict[Path, str]  # With the cause.
    unfinished: list[Path]


def _warn_of_large_models(jobs: Sequence[Job]) -> None:
    """Tells someone without an accelerator if the sweep's widest model is too large for a CPU."""
    config = max((job.config for job in jobs), key=lambda own: own.model.hidden_size)
    if Network.of(config.model, config.task.codec.vocabulary).size() > SLOW_ON_CPU:
        log.warning(
            "Each run of this size takes hours on a CPU, and --dry_run estimates the total. For "
            "smaller models, add the preset :cpu, as in --config=figure4:cpu"
        )


def _train(
    root: Path, jobs: Sequence[Job], launch: Launch, is_over: Callable[[], bool]
) -> list[int]:
    """Trains until the jobs or the time are over, or until signals come, which it returns."""

    def should_stop() -> bool:
        return bool(received) or is_over()

    launcher = launch.chosen
    if launcher != "slurm":  # Each of Slurm's tasks names its own.
        log.info("Device: %s", describe_cpu() if launcher == "workers" else describe_device())
    if (launch.launcher, launcher) == ("auto", "workers"):
        _warn_of_large_models(jobs)
    with signals.deferred() as received:
        if launcher == "slurm":
            slurm.train_on_slurm(root, jobs, should_stop, launch.width or 1, launch.slurm)
        elif launcher == "workers":
            train_in_workers(jobs, should_stop, launch.width)
        else:
            train_stacked(jobs, should_stop, launch.width)
    return received


def run_sweep(
    config: AnyConfig,
    workdir: str | os.PathLike | None = None,
    launch: Launch = Launch(),  # noqa: B008
    callback: progress.Callback | None = None,
) -> Outcome:
    """Trains the runs of a grid that are not done, and writes the report.

    Args:
      config: From `load_config`, with at least one `sweep.` key.
      workdir: The sweep's folder, on a disk or at `gs://...`; by default one under `runs/`.
      launch: Where and how the runs train.
      callback: Gets each new line of every run's `metrics.jsonl`, with its folder's name as
        `run`. It is called in one thread of this process, wherever the runs train.

    Raises:
      UserError: The config or the folder cannot be used. A run that fails is only recorded.
      KeyboardInterrupt: After saving, on Ctrl-C or SIGTERM.
    """
    deadline = time.monotonic() + 60 * (launch.max_minutes or float("inf"))

    if launch.launcher == "slurm":
        if bucket_url(workdir):
            raise UserError(
                "the slurm launcher needs a --workdir that the nodes share, not a bucket"
            )
        slurm.check_available(launch.slurm)
    with open_workdir(workdir) as storage:
        storage.pull()
        plan = make_plan(config, storage.folder)
        _sweep(plan, storage, launch, deadline, callback)
        return _outcome(plan, storage)


def _sweep(
    plan: Plan,
    storage: Workdir,
    launch: Launch,
    deadline: float,
    callback: progress.Callback | None,
) -> None:
    """The first host lays the folder out and writes the report. Every host trains its share."""

    def is_over() -> bool:
        return time.monotonic() > deadline or has_failed() or storage.lost

    plan.check_folder()
    hosts = Hosts.join() if launch.distributed else Hosts()
    plan.check_parts()
    leads = hosts.index == 0
    with ExitStack() as held:
        if leads:
            held.enter_context(storage.locked())
            held.enter_context(files.lock(plan.root))
            storage.pull()
            plan.check_folder()  # Again, now that nobody else can change it.
            plan.lay_out()
            storage.push()
        log.info("Sweep folder: %s", storage.outside(plan.root))
        hosts.meet("planned")
        storage.pull()
        if not files.exists_with_folders(plan.jobs[0].folder.config_file):
            raise UserError(
                f"host {hosts.index} cannot see {plan.root}: hosts must share a folder or a bucket"
            )
        todo = [job for job in plan.jobs if job.status != Status.DONE]
        mine = todo[hosts.index :: hosts.count]
        storage.pull(checkpoints_of=[job.path for job in mine])
        hosts.meet("listed")  # Every host has the same list before any run can finish.
        if hosts.count > 1:
            share = counted(len(mine), "run")
            log.info("This is host %d of %d: %s", hosts.index + 1, hosts.count, share)
        unwatched = nullcontext(lambda: False)
        with progress.following(plan.jobs, callback) if leads else unwatched as has_failed:
            with storage.pushing():
                received = _train(plan.root, mine, launch, is_over) if mine else []
            hosts.meet("trained")
            storage.pull()
        if leads and not received:
            write_report(plan.root)
            storage.push()
        hosts.meet("reported")
    if received:
        raise signals.Interrupted("stopped and saved; the same command resumes", received[0])


def _outcome(plan: Plan, storage: Workdir) -> Outcome:
    outcome = Outcome(storage.outside(plan.root / "report.html"), [], {}, [])
    for job in plan.jobs:
        status, path = job.status, storage.outside(job.path)
        if status == Status.FAILED:
            outcome.failed[path] = job.folder.failure() or ""
        else:
            (outcome.done if status == Status.DONE else outcome.unfinished).append(path)
    return outcome
