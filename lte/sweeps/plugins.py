"""Carries users' tasks, operations, curricula, networks and optimizers to workers."""

import sys
from collections.abc import Sequence

import cloudpickle

from lte.config import flatten
from lte.curriculum import STRATEGIES
from lte.model import NETWORKS
from lte.optimizers import OPTIMIZERS
from lte.sweeps.plan import Job
from lte.tasks import TASKS
from lte.tasks.program import OPERATIONS

TABLES: dict[str, dict] = {
    "task.name": TASKS,
    "curriculum.strategy": STRATEGIES,
    "model.name": NETWORKS,
    "train.optimizer": OPTIMIZERS,
    "task.operations": OPERATIONS,
}


def pack(jobs: Sequence[Job]) -> bytes:
    """Pickles the jobs, with all that they name. Config files' code goes by value."""
    named = {(key, flatten(job.config)[key]) for job in jobs for key in TABLES}
    named |= {("task.operations", name) for job in jobs for name in job.config.task.operation_names}
    entries = [(key, name, TABLES[key][name]) for key, name in named if name in TABLES[key]]
    return cloudpickle.dumps((sys.path, cloudpickle.dumps((jobs, entries))))


def unpack(message: bytes) -> list[Job]:
    """Registers what `pack` packed, and returns the jobs."""
    path, content = cloudpickle.loads(message)
    sys.path += [folder for folder in path if folder not in sys.path]  # For config files' imports.
    jobs, entries = cloudpickle.loads(content)
    for key, name, entry in entries:
        TABLES[key][name] = entry
    return jobs
