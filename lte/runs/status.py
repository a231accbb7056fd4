"""How far a run has come, as anyone can tell from its folder."""

import enum
import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from lte.config import RunConfig
from lte.errors import UserError
from lte.runs import files
from lte.runs.folder import RunFolder


class Status(enum.StrEnum):
    """How far a run has come."""

    NEW = "new"
    STARTED = "started"
    FAILED = "failed"
    DONE = "done"


class RunStatus(NamedTuple):
    """A run's status, with its result if it is done, or the cause if it has failed."""

    status: Status
    result: dict[str, Any] | None = None
    failure: str | None = None


def share_used(limits: Mapping[str, float], step: Any, examples: Any, seconds: Any) -> Any:
    """Returns the largest share of any of these limits that the amounts use; 0 without limits."""
    used = {"max_steps": step, "max_examples": examples, "max_seconds": seconds}
    return functools.reduce(np.maximum, (used[name] / limits[name] for name in limits), 0.0)


def is_finished(config: RunConfig, result: dict[str, Any]) -> bool:
    """Tells whether a result is final under this config's limits, which may have been raised."""
    used = result["step"], result["examples_seen"], result["seconds"]
    return result["stop_reason"] == "min_rate" or share_used(config.train.limits, *used) >= 1


def is_cut_short(config: RunConfig, result: dict[str, Any] | None) -> bool:
    """Tells whether the time limit ended a run before its budget of steps or examples."""
    by_time = result is not None and result["stop_reason"] == "max_seconds"
    return by_time and "max_seconds" not in config.train.budget


def read_status(folder: RunFolder, config: RunConfig) -> RunStatus:
    """Reads how far the folder's run has come, under this config's limits."""
    try:
        result = folder.result()
    except UserError as error:
        return RunStatus(Status.FAILED, failure=str(error))
    if result and is_finished(config, result):
        return RunStatus(Status.DONE, result)
    if (failure := folder.failure()) is not None:
        return RunStatus(Status.FAILED, failure=failure)
    return RunStatus(Status.STARTED if files.exists(folder.metrics_file) else Status.NEW)
