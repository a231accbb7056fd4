"""Notices that the code behind a user's task, operation, strategy, network or optimizer changed.

A run's folder names its parts and never holds their code. It keeps how each behaved in a trial,
so a new comment, a moved file or another Python changes nothing.
"""

import contextlib
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from lte.config import RunConfig, flatten
from lte.config.values import fingerprint
from lte.curriculum import STRATEGIES
from lte.errors import UserError
from lte.inference.trained import Model
from lte.model import NETWORKS
from lte.optimizers import OPTIMIZERS
from lte.registry import Registry
from lte.runs import checkpoints, files, trials
from lte.runs.folder import RunFolder
from lte.tasks import TASKS
from lte.tasks.language.operations import OPERATIONS

# For each of a user's parts: what each of its trials gave, and a name for the `settings` of those.
Behaviour = dict[str, dict[str, Any]]

_EXAMPLE_KEYS = "task.", "curriculum.variety"
_CURRICULUM_KEYS = "task.", "curriculum.", "eval."
_CURRICULUM_TRIALS = {"summary": trials.try_strategy, "runs": trials.try_curriculum}
# By the key that names it: a part's table, its trials, and the other keys that they follow.
# A trial never changes. A better one is added under a new name, which older folders lack.
KINDS: dict[str, tuple[Registry, dict[str, Any], tuple[str, ...]]] = {
    "task.operations": (OPERATIONS, {"summary": trials.try_operation}, _EXAMPLE_KEYS),
    "task.name": (TASKS, {"summary": trials.try_task}, _EXAMPLE_KEYS),
    "curriculum.strategy": (STRATEGIES, _CURRICULUM_TRIALS, _CURRICULUM_KEYS),
    "model.name": (NETWORKS, {"summary": trials.try_network}, ("task.", "model.")),
    "train.optimizer": (OPTIMIZERS, {"summary": trials.try_optimizer}, ("task.", "model.")),
}


def parts(config: RunConfig) -> Iterator[tuple[str, str]]:
    """Yields the key and the name of each part of a run."""
    yield from (("task.operations", name) for name in config.task.operation_names)
    yield from ((key, flatten(config)[key]) for key in KINDS if key != "task.operations")


def observe(config: RunConfig, keys: Collection[str] = KINDS) -> Behaviour:
    """Tries those parts of a run that a user has registered, and that these keys name."""
    behaviour = {}
    for key, name in parts(config):
        table, own_trials, sections = KINDS[key]
        if key in keys and table.is_users(name):
            settings = {k: v for k, v in flatten(config).items() if k.startswith(sections)}
            record: dict[str, Any] = {"settings": fingerprint(settings)}
            for label, trial in own_trials.items():
                record[label] = summary = trial(config, name)
                if isinstance(summary, int) and summary != trial(config, name):
                    record[label] = 0  # It has randomness of its own, so nothing can be told.
            behaviour[f"{table.kind} {name!r}"] = record
    return behaviour


def _differ(one: trials.Summary, other: trials.Summary) -> bool:
    if isinstance(one, int) or np.shape(one) != np.shape(other):
        return one != other
    return not np.allclose(one, other, rtol=0, atol=2e-3, equal_nan=True)


def _summaries(record: dict[str, Any]) -> dict[str, trials.Summary]:
    return {label: summary for label, summary in record.items() if label != "settings"}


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
    _compare(folder, before, now, before | now)


def check_run_model(folder: RunFolder, model: Model) -> None:
    """Refuses a run's model if its network, or the task that it was scored on, has changed."""
    if (before := _stored(folder)) is None:
        return
    config, now = model.config, Behaviour()
    with contextlib.suppress(UserError):  # A model can be used without its task.
        now = observe(config, ("task.name", "task.operations"))
    network = f"{NETWORKS.kind} {config.model.name!r}"
    if NETWORKS.is_users(name := config.model.name):
        now[network] = {"summary": trials.try_network(config, name, model.codec.vocabulary)}
    _compare(folder, before, now, [network, *now])


def _compare(folder: RunFolder, before: Behaviour, now: Behaviour, names: Iterable[str]) -> None:
    """Refuses a part for which any trial that was made both then and now came out otherwise."""
    ours = {"summary": -1}  # A built-in part has no record, and differs from any user's.
    for part in names:
        old, new = (_summaries(own.get(part, ours)) for own in (before, now))
        if any(_differ(old[label], new[label]) for label in old.keys() & new.keys()):
            raise UserError(
                f"{part} behaves differently than when {folder.path} trained. Restore it, or "
                "start the new experiment in another --workdir. If the change cannot matter, "
                f"delete {folder.behaviour_file.name} from each run that has one"
            )


def observe_model(model: Model) -> trials.Summary | None:
    """Tries a model that is being exported, if its network is a user's."""
    return trials.try_model(model) if NETWORKS.is_users(model.config.model.name) else None


def check_exported_model(path: Path, model: Model, before: trials.Summary | None) -> None:
    """Refuses an exported model whose weights now give other logits than `observe_model` saw."""
    if before is not None and _differ(before, trials.try_model(model)):
        raise UserError(
            f"network {model.config.model.name!r} behaves differently than when {path} was "
            "exported, so its answers would be wrong. Register the network as it was then"
        )


def check_comparable(folders: Iterable[RunFolder]) -> None:
    """Refuses to put runs in one report if a part of the same name behaved differently in them."""
    first: dict[tuple[str, str, str], tuple[RunFolder, trials.Summary]] = {}
    for folder in folders:
        for part, own in (_stored(folder) or {}).items():
            for label, summary in _summaries(own).items():
                other, theirs = first.setdefault((part, own["settings"], label), (folder, summary))
                if _differ(theirs, summary):
                    raise UserError(
                        f"{part} behaved differently in {other.path} and in {folder.path}, so they "
                        "are different experiments: move one of them to another folder"
                    )
