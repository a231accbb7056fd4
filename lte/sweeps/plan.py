"""Expands a sweep's config into runs, each with a folder that follows from its settings alone."""

import dataclasses
import itertools
import math
import re
from pathlib import Path
from typing import Any

from lte.config import RunConfig, flatten, resolve
from lte.config.files import AXES, assign, axis_key, axis_values, editable_copy
from lte.config.schema import ADJUSTABLE
from lte.config.values import AnyConfig, differences, fingerprint, folder_name, read_config
from lte.errors import UserError
from lte.log import log
from lte.reports.outputs import check_outputs
from lte.runs import behaviour, files, upgrade
from lte.runs.folder import RunFolder
from lte.runs.status import Status, read_status
from lte.training.origin import starting_model
from lte.training.step import StepConfig
from lte.user_data.training_file import check_unchanged, training_task, with_located_data

MAX_RUNS = 100_000


@dataclasses.dataclass(frozen=True)
class Job:
    """One run of a sweep, and its folder."""

    config: RunConfig
    path: Path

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
    shared: dict[str, Any]  # The run keys that all runs have in common.
    axes: dict[str, tuple]
    derived: list[str]  # The keys that follow an axis, through a `FieldReference`.
    jobs: list[Job]

    def extra_axes(self, job: Job) -> str:
        """The job's values on the axes that its folder's name does not spell out."""
        settings = flatten(job.config)
        keys = (key for key in (*self.axes, *self.derived) if key not in AXES.values())
        return " ".join(f"{key}={settings[key]}" for key in keys)

    def check_folder(self) -> None:
        """Refuses a folder whose runs could not be compared with these."""
        if (self.root / "config.json").exists():
            raise UserError(f"{self.root} holds a single run: give the sweep another --workdir")
        files.check_run_path(self.root)
        check_outputs(self.root)
        for job in (job for job in self.jobs if job.config.task.data):
            if result := read_status(job.folder, job.config).result:
                check_unchanged(job.config.task, result["data_checksum"])
        if (self.root / "sweep.json").exists():
            stored = _sweep_file(self.root)
            if stored.get("data") and self.shared.get("task.data"):
                check_unchanged(self.jobs[0].config.task, stored["data"]["checksum"])
            ignore = [*ADJUSTABLE, *self.axes, *stored["axes"]]
            ignore += [*self.derived, *stored.get("derived", ())]
            if changed := differences(stored["shared"], self.shared, ignore):
                advice = "Restore these settings, make them axes, or choose another --workdir."
                raise UserError("\n".join([f"{self.root} holds another sweep:", *changed, advice]))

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
        content: dict = {"shared": self.shared, "axes": self.axes, "derived": self.derived}
        if self.shared.get("task.data"):
            task = self.jobs[0].config.task
            checksum = getattr(training_task(task), "checksum", None)
            content["data"] = {
                "name": self.shared["task.data"],
                "path": task.data,
                "checksum": checksum,
            }
        files.write_json(self.root / "sweep.json", content)
        for job in self.jobs:
            if job.status == Status.NEW:
                job.folder.write_config(job.config, durable=False)
            with files.writing(job.path):
                job.folder.failure_file.unlink(missing_ok=True)


def _sweep_file(root: Path) -> dict[str, Any]:
    return files.read_json(root / "sweep.json")


def _name(config: RunConfig, fingerprint: str) -> str:
    task, strategy = config.task, re.sub(r"[^\w-]", "_", config.curriculum.strategy)
    cell = f"length{task.length}-nesting{task.nesting}-{strategy}-seed{config.seed}"
    return f"{cell}-{fingerprint}"


def make_plan(config: AnyConfig, workdir: Any = None) -> Plan:
    """Expands a sweep's config into its runs, and checks each. Nothing is written."""
    flat = flatten(config)
    axes = {axis_key(k): axis_values(k, v) for k, v in flat.items() if k.startswith("sweep.")}
    if not axes:
        raise UserError(
            "this config describes one run: train it with `lte train`, or give it an axis, "
            "such as --config.sweep.seeds=0,1,2"
        )
    if (count := math.prod(map(len, axes.values()))) > MAX_RUNS:
        raise UserError(f"the grid has {count:,} runs; the limit is {MAX_RUNS:,}")
    shared = {k: v for k, v in flat.items() if not k.startswith("sweep.") and k not in axes}
    base = read_config(shared)
    usual = folder_name(base, f"sweep-{base.task.name}")
    default = upgrade.default_folder(usual, base, lambda path: _sweep_file(path)["shared"])
    root = files.local_path(workdir or default)
    data = (
        _sweep_file(root).get("data") if base.task.data and (root / "sweep.json").exists() else None
    )
    # The sweep knows its one file by a checksum. Its folders keep the name that it first had.
    first_data = {"task.data": data["name"]} if data else {}
    ignore = [key for key in ADJUSTABLE if key not in axes]
    point, jobs, derived = editable_copy(config), [], dict[str, None]()
    del point["sweep"]  # Every assignment would go through all the axes' values.
    for values in itertools.product(*axes.values()):
        for key, value in zip(axes, values, strict=True):
            assign(point, key, value)
        settings = flatten(point)
        derived |= {key: None for key in shared if settings[key] != shared[key]}
        checked = resolve(settings)
        run = with_located_data(checked, data["path"] if data else "")
        StepConfig.of(run)  # Checks the network, its options and the data file.
        named = flatten(run) | {"task.data": checked.task.data} | first_data
        jobs.append(Job(run, root / "runs" / _name(run, fingerprint(named, ignore))))
    shared = {key: value for key, value in shared.items() if key not in derived} | first_data
    return Plan(root, shared, axes, list(derived), jobs)
