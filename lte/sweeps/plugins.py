"""Carries users' tasks, operations, curricula and networks to the processes that train."""

from collections.abc import Sequence

import cloudpickle

from lte.config import flatten
from lte.curriculum import STRATEGIES
from lte.model import NETWORKS
from lte.sweeps.plan import Job
from lte.tasks import TASKS
from lte.tasks.program import OPERATIONS

TABLES: dict[str, dict] = {
    "task.name": TASKS,
    "curriculum.strategy": STRATEGIES,
    "model.name": NETWORKS,
    "task.operations": OPERATIONS,
}


def pack(jobs: Sequence[Job]) -> bytes:
    """The jobs, with all that they name. Config files' code goes by value."""
    named = {(key, flatten(job.config)[key]) for job in jobs for key in TABLES}
    named |= {("task.operations", name) for job in jobs for name in job.config.task.operation_names}
    return cloudpickle.dumps(
        (jobs, [(key, name, TABLES[key][name]) for key, name in named if name in TABLES[key]])
    )


def unpack(message: bytes) -> list[Job]:
    jobs, entries = cloudpickle.loads(message)
    for key, name, entry in entries:
        TABLES[key][name] = entry
    return jobs
