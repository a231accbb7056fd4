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
from lte.sweeps.grid import Arm, Grid, expand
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
        """The job's values on the axes that its folder's name does not spell out."""
        settings = flatten(job.config)
        [arm] = (arm for arm in self.grid.arms if arm.name == job.arm)
        keys = (key for key in (*self.grid.axes, *arm.derived) if key not in AXES.values())
        return " ".join(f"{key}={settings[key]}" for key in keys)

    def _shared(self, arm: Arm, stored: dict[str, Any]) -> dict[str, Any]:
        """An arm's shared settings, with the sweep's data file under the name that it first had."""
        has_it = stored.get("data") and _reads_sweeps_file(self.grid, arm)
        return arm.shared | {"task.data": stored["data"]["name"]} if has_it else arm.shared

    def _task_with_file(self) -> TaskConfig | None:
        """The task of some run that trains on the sweep's own data file."""
        arms = {arm.name for arm in self.grid.arms if _reads_sweeps_file(self.grid, arm)}
        return next((job.config.task for job in self.jobs if job.arm in arms), None)

    def _stored_arms(self) -> dict[str, Any]:
        """What `sweep.json` says of those arms that have runs, under their present names."""
        renamed = {job.path: job.arm for job in self.jobs if job.arm}
        folders = (path.parent for path in self.root.glob("runs/*/arm.json"))
        names = {renamed.get(path) or RunFolder(path).arm().name for path in folders}
        return {k: own for k, own in _sweep_file(self.root).get("arms", {}).items() if k in names}

    def check_folder(self) -> None:
        """Refuses a folder whose runs could not be compared with these."""
        if (self.root / "config.json").exists():
            raise UserError(f"{self.root} holds a single run: give the sweep another --workdir")
        files.check_run_path(self.root)
        check_outputs(self.root)
        for job in (job for job in self.jobs if job.config.task.data):
            if result := read_status(job.folder, job.config).result:
                check_unchanged(job.config.task, result["data_checksum"])
        if not (stored := _sweep_file(self.root)):
            return
        if stored.get("data") and (task := self._task_with_file()):
            check_unchanged(task, stored["data"]["checksum"])
        earlier = self._stored_arms() | {"": stored}
        for arm in (arm for arm in self.grid.arms if arm.name in earlier):
            old = earlier[arm.name]
            ignore = [*ADJUSTABLE, *self.grid.axes, *old["axes"]]
            ignore += [*arm.derived, *old.get("derived", ())]
            if changed := differences(old["shared"], self._shared(arm, stored), ignore):
                what = f"arm {arm.name!r}" if arm.name else "sweep"
                advice = "give the arm a new name" if arm.name else "make them axes"
                advice = f"Restore these settings, {advice}, or choose another --workdir."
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

    def lay_out(self) -> None:
        """Writes every run's config, so that a report knows of the runs that have yet to start."""
        stored, grid, arms = _sweep_file(self.root), self.grid, self._stored_arms()
        content = {"shared": grid.base, "axes": grid.axes, "derived": []} | stored
        for arm in grid.arms:
            shared = self._shared(arm, stored)
            record = {"shared": shared, "axes": grid.axes, "derived": arm.derived}
            if arm.name:
                arms[arm.name] = record
            else:
                content |= record
        if task := self._task_with_file():
            name = stored.get("data", {}).get("name", grid.base["task.data"])
            checksum = getattr(training_task(task), "checksum", None)
            content["data"] = {"name": name, "path": task.data, "checksum": checksum}
        files.write_json(self.root / "sweep.json", content | {"arms": arms} if arms else content)
        names = {name: ArmName(position, name) for position, name in enumerate(arms)}
        for job in self.jobs:
            if job.arm and job.folder.arm() != names[job.arm]:
                job.folder.write_arm(names[job.arm])
            if job.status == Status.NEW:
                job.folder.write_config(job.config, durable=False)
            with files.writing(job.path):
                job.folder.failure_file.unlink(missing_ok=True)


def _sweep_file(root: Path) -> dict[str, Any]:
    return files.read_json(root / "sweep.json") if (root / "sweep.json").exists() else {}


def _reads_sweeps_file(grid: Grid, arm: Arm) -> bool:
    """Tells whether all of an arm's runs train on the file that the config itself names."""
    return bool(name := grid.base.get("task.data")) and arm.shared.get("task.data") == name


def _name(config: RunConfig, fingerprint: str) -> str:
    task, strategy = config.task, re.sub(r"[^\w-]", "_", config.curriculum.strategy)
    cell = f"length{task.length}-nesting{task.nesting}-{strategy}-seed{config.seed}"
    return f"{cell}-{fingerprint}"


def _check_arms_differ(jobs: list[Job]) -> None:
    arms: dict[str, str] = {}
    for job in (job for job in jobs if job.arm):
        if (other := arms.setdefault(fingerprint(job.config, SPEED_ONLY), job.arm)) != job.arm:
            raise UserError(f"the arms {other!r} and {job.arm!r} have the same settings")


def _with_earlier_folders(jobs: list[Job], root: Path) -> list[Job]:
    """Finds the runs that trained before their arm had its name, so that none trains again."""
    arms, by_fingerprint = {job.arm for job in jobs if job.arm}, collections.defaultdict(list)
    for path in sorted(root.glob("runs/*/config.json")):
        by_fingerprint[path.parent.name[-8:]].append(RunFolder(path.parent))

    def is_its_own(folder: RunFolder, job: Job) -> bool:
        if (arm := folder.arm().name) in arms:
            return arm == job.arm
        return not differences(folder.config(), job.config, [*SPEED_ONLY, "task.data"])

    def located(job: Job) -> Job:
        alike, path = by_fingerprint[job.path.name[-8:]], job.path
        while job.arm and path.exists() and RunFolder(path).arm().name not in (job.arm, ""):
            path = path.with_name(f"_{path.name}")  # Another arm once had this name.
        path = next((folder.path for folder in alike if is_its_own(folder, job)), path)
        return dataclasses.replace(job, path=path)

    return [located(job) for job in jobs] if arms or "arms" in _sweep_file(root) else jobs


@contextlib.contextmanager
def _suggesting_arms(grid: Grid) -> Iterator[None]:
    """Adds advice to an error, where several networks are given the same options."""
    try:
        yield
    except UserError as error:
        if "model.name" in grid.axes and any(key.startswith(OPTIONS) for key in grid.base):
            raise UserError(f"{error} To give each network its own, use sweep.arms.") from error
        raise


def make_plan(config: AnyConfig, workdir: Any = None) -> Plan:
    """Expands a sweep's config into its runs, and checks each. Nothing is written."""
    grid = expand(config)
    base = read_config(grid.base)
    usual = folder_name(base, f"sweep-{base.task.name}")
    default = upgrade.default_folder(
        usual, base, lambda path: files.read_json(path / "sweep.json")["shared"]
    )
    root = files.local_path(workdir or default)
    ignore, jobs = [key for key in ADJUSTABLE if key not in grid.axes], []
    for arm in grid.arms:
        # The sweep knows its one file by a checksum. Its folders keep the name that it first had.
        data = _sweep_file(root).get("data") if _reads_sweeps_file(grid, arm) else None
        prefix = f"{files.file_name(arm.name)}-" if arm.name else ""
        with naming_arm(arm.name), _suggesting_arms(grid):
            for checked in map(resolve, arm.runs):
                run = with_located_data(checked, data["path"] if data else "")
                StepConfig.of(run)  # Checks the network, its options and the data file.
                named = flatten(run) | {"task.data": data["name"] if data else checked.task.data}
                name = prefix + _name(run, fingerprint(named, ignore))
                jobs.append(Job(run, root / "runs" / name, arm.name))
    _check_arms_differ(jobs)
    return Plan(root, grid, _with_earlier_folders(jobs, root))
