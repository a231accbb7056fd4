"""Tasks write examples as text. They know nothing of curricula or models."""

from typing import NoReturn

from lte.errors import UserError
from lte.registry import Registry
from lte.tasks import addition, imperative, memorize, program
from lte.tasks.base import Difficulty, Request, Task, Trace, one_at_a_time
from lte.tasks.language.operations import OPERATIONS
from lte.tasks.language.reading import Reading, true_value

__all__ = [
    "TASKS", "Difficulty", "Reading", "Request", "Task", "Trace",
    "one_at_a_time", "read_as_written", "register_task", "stored_task",
]  # fmt: skip

TASKS = Registry(
    "task", {own.TASK.name: own.TASK for own in (program, addition, memorize, imperative)}
)


def register_task(task: Task) -> None:
    """Makes a task available as `task.name`."""
    if not task.alphabet.isascii() or set(task.alphabet) & set("@.\0"):
        raise UserError(f"the alphabet of task {task.name!r} must be ASCII, without '@' and '.'")
    TASKS[task.name] = task


def stored_task(name: str) -> Task:
    """The task of a stored run. If it is not registered, one that can do all but write examples."""

    def refuse(*arguments: object) -> NoReturn:
        TASKS.__missing__(name)

    return TASKS.get(name) or Task(name, "", refuse, refuse)


def read_as_written(task: Task, text: str) -> Reading:
    """Works out the true answer to any valid text of a task, whether or not a model can take it."""
    if task.name not in TASKS.built_in or TASKS.is_users(task.name):
        return task.read(text, task.limit)
    own = [OPERATIONS[name] for name in OPERATIONS if OPERATIONS.is_users(name)]
    return Reading(text, str(true_value(text, own)), [])
