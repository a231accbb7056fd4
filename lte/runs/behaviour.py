"""Notices that the code behind a user's task, operation, strategy, network or optimizer changed.

A run's folder names its parts and never holds their code. It keeps how each behaved in a trial,
so a new comment, a moved file or another Python changes nothing.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from lte.config import RunConfig, flatten
from lte.config.values import fingerprint
from lte.curriculum import STRATEGIES
from lte.errors import UserError
from lte.model import NETWORKS
from lte.optimizers import OPTIMIZERS
from lte.registry import Registry
from lte.runs import checkpoints, files, trials
from lte.runs.folder import RunFolder
from lte.tasks import TASKS
from lte.tasks.language.operations import OPERATIONS

# For each of a user's parts: the `summary` of its trial, and a name for the `settings` of that.
Behaviour = dict[str, dict[str, Any]]

_EXAMPLE_KEYS = "task.", "curriculum.variety"
# By the key that names it: a part's table, its trial, and the other keys that the trial follows.
KINDS: dict[str, tuple[Registry, Any, tuple[str, ...]]] = {
    "task.operations": (OPERATIONS, trials.try_operation, _EXAMPLE_KEYS),
    "task.name": (TASKS, trials.try_task, _EXAMPLE_KEYS),
    "curriculum.strategy": (STRATEGIES, trials.try_strategy, ("task.", "curriculum.", "eval.")),
    "model.name": (NETWORKS, trials.try_network, ("task.", "model.")),
    "train.optimizer": (OPTIMIZERS, trials.try_optimizer, ("task.", "model.")),
}


def parts(config: RunConfig) -> Iterator[tuple[str, str]]:
    """Yields the key and the name of each part of a run."""
    yield from (("task.operations", name) for name in config.task.operation_names)
    yield from ((key, flatten(config)[key]) for key in KINDS if key != "task.operations")


def observe(config: RunConfig) -> Behaviour:
    """Tries those parts of a run that a user has registered."""
    behaviour = {}
    for key, name in parts(config):
        table, trial, sections = KINDS[key]
        if table.is_users(name):
            settings = {k: v for k, v in flatten(config).items() if k.startswith(sections)}
            summary = trial(config, name)
            if isinstance(summary, int) and summary != trial(config, name):
                summary = 0  # It has randomness of its own, so nothing can be told.
            record = {"settings": fingerprint(settings), "summary": summary}
            behaviour[f"{table.kind} {name!r}"] = record
    return behaviour


def _differ(one: trials.Summary, other: trials.Summary) -> bool:
    if isinstance(one, int) or np.shape(one) != np.shape(other):
        return one != other
    return not np.allclose(one, other, rtol=0, atol=2e-3, equal_nan=True)


def _stored(folder: RunFolder) -> Behaviour | None:
    """Reads how a run's parts behaved, if it kept that and has trained with them."""
    has_trained = folder.result_file.exists() or checkpoints.steps(folder.checkpoints)
    if has_trained and folder.behaviour_file.exists():
        return files.read_json(folder.behaviour_file)["parts"]
    return None


def check_same_parts(folder: RunFolder) -> None:
    """Refuses to go on with a run, or beside it, if one of its parts now behaves otherwise."""
    if (before := _stored(folder)) is None:
        return
    config = folder.config()
    if any(name not in KINDS[key][0] for key, name in parts(config)):
        return  # It is in a sweep that has since dropped that part, and so cannot train it.
    now = observe(config)
    for part in before | now:
        if _differ(*(own.get(part, {}).get("summary", -1) for own in (before, now))):
            raise UserError(
                f"{part} behaves differently than when {folder.path} trained. Restore it, or "
                "start the new experiment in another --workdir. If the change cannot matter, "
                f"delete {folder.behaviour_file.name} from each run that has one"
            )


def check_comparable(folders: Iterable[RunFolder]) -> None:
    """Refuses to put runs in one report if a part of the same name behaved differently in them."""
    first: dict[tuple[str, str], tuple[RunFolder, trials.Summary]] = {}
    for folder in folders:
        for part, own in (_stored(folder) or {}).items():
            other, summary = first.setdefault((part, own["settings"]), (folder, own["summary"]))
            if _differ(summary, own["summary"]):
                raise UserError(
                    f"{part} behaved differently in {other.path} and in {folder.path}, so they "
                    "are different experiments: move one of them to another folder"
                )
