"""Expands a sweep's config into runs, each with a folder that follows from its settings alone."""

import collections
import contextlib
import dataclasses
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lte.config import RunConfig, flatten, resolve
from lte.config.arms import naming_arm
from lte.config.files import AXES
from lte.config.schema import ADJUSTABLE, OPTIONS, SPEED_ONLY, TaskConfig
from lte.config.values import AnyConfig, differences, fingerprint, folder_name, read_config
from lte.errors import UserError
from lte.log import log
from lte.reports.outputs import check_outputs
from lte.runs import behaviour, files, upgrade
from lte.runs.folder import ArmName, RunFolder
from lte.runs.status import Status, read_status
from lte.runs.sweep_file import ArmRecord, DataFile, SweepFile
from lte.sweeps.grid import Arm, Grid, Settings, expand
from lte.training.origin import starting_model
from lte.training.step import StepConfig
from lte.user_data.training_file import check_unchanged, training_task, with_located_data


@dataclasses.dataclass(frozen=True)
class Job:
    """One run of a sweep, its folder, and the name of its arm."""

    config: RunConfig
    path: Path
    arm: str = ""

    @property
    def folder(self) -> RunFolder:
        return RunFolder(self.path)

    @property
    def status(self) -> Status:
        return read_status(self.folder, self.config).status

    def fail(self, cause: str) -> None:
        """Records in the run's folder why it failed."""
        try:
            files.write_whole(self.folder.failure_file, cause + "\n")
        except UserError:  # The disk is full, so the log is the only place for it.
            log.error("failed: %s: %s", self.path.name, cause)


@dataclasses.dataclass(frozen=True)
class Plan:
    """A sweep's folder and its runs."""

    root: Path
    grid: Grid
    jobs: list[Job]

    def extra_axes(self, job: Job) -> str:
        """Words the job's values on the axes that its folder's name does not spell out."""
        settings = flatten(job.config)
        [arm] = (arm for arm in self.grid.arms if arm.name == job.arm)
        keys = (key for key in (*self.grid.axes, *arm.derived) if key not in AXES.values())
        return " ".join(f"{key}={settings[key]}" for key in keys)

    def _record(self, arm: Arm, data: DataFile | None) -> ArmRecord:
        """Returns an arm's settings, with the sweep's data file under its first name."""
        renamed = {"task.data": data.name} if data and self.grid.reads_data_file(arm) else {}
        return ArmRecord(arm.shared | renamed, self.grid.axes, arm.derived)

    def _task_with_data_file(self) -> TaskConfig | None:
        """Returns the task of some run that trains on the sweep's own data file."""
        arms = {arm.name for arm in self.grid.arms if self.grid.reads_data_file(arm)}
        return next((job.config.task for job in self.jobs if job.arm in arms), None)

    def _arms_with_runs(self) -> list[str]:
        """Lists the arms that have runs in the folder, in order, under their present names."""
        planned, found = {job.path: job.arm for job in self.jobs}, []
        for path in self.root.glob("runs/*/arm.json"):
            position, name = RunFolder(path.parent).arm()
            found.append((position, planned.get(path.parent) or name))
        return list(dict.fromkeys(name for _, name in sorted(found)))

    def check_folder(self) -> None:
        """Refuses a folder whose runs could not be compared with these."""
        if (self.root / "config.json").exists():
            raise UserError(f"{self.root} holds a single run: give the sweep another --workdir")
        files.check_run_path(self.root)
        check_outputs(self.root)
        for job in (job for job in self.jobs if job.config.task.data):
            if result := read_status(job.folder, job.config).result:
                check_unchanged(job.config.task, result["data_checksum"])
        stored, started = SweepFile.find(self.root), {"", *self._arms_with_runs()}
        if stored.data and (task := self._task_with_data_file()):
            check_unchanged(task, stored.data.checksum)
        for arm in self.grid.arms:
            if arm.name in started and (old := stored.arms.get(arm.name)):
                self._check_same_arm(arm.name, old, self._record(arm, stored.data))

    def _check_same_arm(self, name: str, old: ArmRecord, new: ArmRecord) -> None:
        """Refuses any change to an arm's settings, apart from its axes and its limits."""
        ignore = [*ADJUSTABLE, *old.axes, *old.derived, *new.axes, *new.derived]
        if changed := differences(old.shared, new.shared, ignore):
            what = f"arm {name!r}" if name else "sweep"
            way_out = "give the arm a new name" if name else "make them axes"
            advice = f"Restore these settings, {way_out}, or choose another --workdir."
            raise UserError("\n".join([f"{self.root} holds another {what}:", *changed, advice]))

    def check_parts(self) -> None:
        """Refuses users' parts that have changed or cannot work, and a wrong `train.init_from`."""
        for path in self.root.glob("runs/*/behaviour.json"):
            behaviour.check_same_parts(RunFolder(path.parent))
        for config in {job.config.train.optimizer: job.config for job in self.jobs}.values():
            behaviour.observe(config)
        new = (
            job.config
            for job in self.jobs
            if job.config.train.init_from and job.status == Status.NEW
        )
        for config in {(c.train.init_from, c.model, c.task.codec): c for c in new}.values():
            starting_model(config)

    def _sweep_file(self) -> SweepFile:
        """Returns what `sweep.json` should hold: the arms that have runs, and then any new ones."""
        stored, grid = SweepFile.find(self.root), self.grid
        planned = {arm.name: self._record(arm, stored.data) for arm in grid.arms}
        known = {"": ArmRecord(grid.base, grid.axes, [])} | stored.arms | planned
        order = ["", *self._arms_with_runs(), *planned]
        arms = {name: known[name] for name in order if name in known}
        if not (task := self._task_with_data_file()):
            return SweepFile(arms, stored.data)
        name = stored.data.name if stored.data else grid.base["task.data"]
        checksum = getattr(training_task(task), "checksum", None)
        return SweepFile(arms, DataFile(name, task.data, checksum))

    def lay_out(self) -> None:
        """Writes every run's config, so that a report knows of the runs that have yet to start."""
        sweep_file = self._sweep_file()
        sweep_file.write(self.root)
        named = filter(None, sweep_file.arms)
        names = {name: ArmName(position, name) for position, name in enumerate(named)}
        for job in self.jobs:
            if job.arm and job.folder.arm() != names[job.arm]:
                job.folder.write_arm(names[job.arm])
            if job.status == Status.NEW:
                job.folder.write_config(job.config, durable=False)
            with files.writing(job.path):
                job.folder.failure_file.unlink(missing_ok=True)


def _job(settings: Settings, arm: str, grid: Grid, root: Path, data: DataFile | None) -> Job:
    """Checks a run's settings, and names its folder after them."""
    given = resolve(settings)
    config = with_located_data(given, data.path if data else "")
    StepConfig.of(config)  # Checks the network, its options and the data file.
    # Raising a limit or moving the data file must not give the run another folder.
    named = flatten(config) | {"task.data": data.name if data else given.task.data}
    ignore = [key for key in ADJUSTABLE if key not in grid.axes]
    prefix = f"{files.file_name(arm)}-" if arm else ""
    task, strategy = config.task, re.sub(r"[^\w-]", "_", config.curriculum.strategy)
    name = f"{prefix}length{task.length}-nesting{task.nesting}-{strategy}-seed{config.seed}"
    return Job(config, root / "runs" / f"{name}-{fingerprint(named, ignore)}", arm)


def _check_arms_differ(jobs: list[Job]) -> None:
    arms: dict[str, str] = {}
    for job in (job for job in jobs if job.arm):
        if (other := arms.setdefault(fingerprint(job.config, SPEED_ONLY), job.arm)) != job.arm:
            raise UserError(f"the arms {other!r} and {job.arm!r} have the same settings")


def _fingerprint_of(folder: Path) -> str:
    return folder.name.rpartition("-")[2]


def _with_earlier_folders(jobs: list[Job], root: Path) -> list[Job]:
    """Gives jobs the folders in which they trained under another arm's name, or under none."""
    arms, earlier = {job.arm for job in jobs if job.arm}, collections.defaultdict(list)
    for path in sorted(root.glob("runs/*/config.json")):
        earlier[_fingerprint_of(path.parent)].append(RunFolder(path.parent))

    def holds(folder: RunFolder, job: Job) -> bool:
        if (arm := folder.arm().name) in arms:
            return arm == job.arm
        return not differences(folder.config(), job.config, [*SPEED_ONLY, "task.data"])

    def path_for(job: Job) -> Path:
        for folder in earlier[_fingerprint_of(job.path)]:
            if holds(folder, job):
                return folder.path
        path = job.path
        while job.arm and path.exists() and RunFolder(path).arm().name not in (job.arm, ""):
            path = path.with_name(f"_{path.name}")  # Another arm once had this name.
        return path

    return [dataclasses.replace(job, path=path_for(job)) for job in jobs]


@contextlib.contextmanager
def _suggesting_arms(grid: Grid) -> Iterator[None]:
    """Adds advice to an error, where several networks are given the same options."""
    try:
        yield
    except UserError as error:
        if "model.name" in grid.axes and any(key.startswith(OPTIONS) for key in grid.base):
            raise UserError(f"{error} To give each network its own, use sweep.arms.") from error
        raise


def _default_workdir(grid: Grid) -> Path:
    base = read_config(grid.base)
    usual = folder_name(base, f"sweep-{base.task.name}")
    return upgrade.default_folder(usual, base, lambda path: SweepFile.read(path).arms[""].shared)


def make_plan(config: AnyConfig, workdir: Any = None) -> Plan:
    """Expands a sweep's config into its runs, and checks each. Nothing is written."""
    grid = expand(config)
    root = files.local_path(workdir or _default_workdir(grid))
    stored, jobs = SweepFile.find(root), []
    for arm in grid.arms:
        data = stored.data if grid.reads_data_file(arm) else None
        with naming_arm(arm.name), _suggesting_arms(grid):
            jobs += [_job(settings, arm.name, grid, root, data) for settings in arm.runs]
    _check_arms_differ(jobs)
    if any(arm.name for arm in grid.arms) or any(stored.arms):  # Some arm has a name, or had one.
        jobs = _with_earlier_folders(jobs, root)
    return Plan(root, grid, jobs)
