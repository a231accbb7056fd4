"""Carries users' tasks and curricula to the processes that train with them."""

from collections.abc import Sequence

import cloudpickle

from lte.curriculum import STRATEGIES
from lte.sweeps.plan import Job
from lte.tasks import TASKS


def pack(jobs: Sequence[Job]) -> bytes:
    """The jobs, with the tasks and strategies that they name. Config files' code goes by value."""
    tasks = {job.config.task.name for job in jobs}
    strategies = {job.config.curriculum.strategy for job in jobs}
    return cloudpickle.dumps(
        (
            jobs,
            {name: TASKS[name] for name in tasks},
            {name: STRATEGIES[name] for name in strategies},
        )
    )


def unpack(message: bytes) -> list[Job]:
    jobs, tasks, strategies = cloudpickle.loads(message)
    TASKS.update(tasks)
    STRATEGIES.update(strategies)
    return jobs
