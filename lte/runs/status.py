"""How far a run has come, as anyone can tell from its folder."""

import enum
from typing import Any, NamedTuple

from lte.config import RunConfig
from lte.config.schema import TrainConfig
from lte.errors import UserError
from lte.runs import files
from lte.runs.folder import RunFolder

STALE = "scored from the zero state, which can be far too low; lte evaluate gives true scores"


class Status(enum.StrEnum):
    NEW = "new"
    STARTED = "started"
    FAILED = "failed"
    DONE = "done"

    @property
    def outcome(self) -> str:
        """The word for it in reports."""
        return {Status.DONE: "finished", Status.FAILED: "failed"}.get(self, "unfinished")


class Standing(NamedTuple):
    status: Status
    result: dict[str, Any] | None = None  # If it is done.
    failure: str | None = None  # If it has failed.


def limit_shares(train: TrainConfig, step: int, examples: int, seconds: float) -> dict[str, float]:
    """For each limit that is set, the share of it that is used."""
    used = {"max_steps": step, "max_examples": examples, "max_seconds": seconds}
    return {name: used[name] / limit for name in used if (limit := getattr(train, name))}


def share_used(train: TrainConfig, step: int, examples: int, seconds: float) -> float:
    """How far a run is towards its nearest limit; 0 if it has none."""
    return min(1.0, max(limit_shares(train, step, examples, seconds).values(), default=0.0))


def is_finished(config: RunConfig, result: dict | None) -> bool:
    """Whether a result is final under this config's limits, which may since have been raised."""
    if result is None:
        return False
    used = result["step"], result["examples_seen"], result["seconds"]
    return result["stop_reason"] == "min_rate" or share_used(config.train, *used) == 1


def standing(folder: RunFolder, config: RunConfig) -> Standing:
    """Where the folder's run stands under this config's limits."""
    try:
        result = folder.result()
    except UserError as error:
        return Standing(Status.FAILED, failure=str(error))
    if is_finished(config, result):
        return Standing(Status.DONE, result)
    if (failure := folder.failure()) is not None:
        return Standing(Status.FAILED, failure=failure)
    return Standing(Status.STARTED if files.exists(folder.metrics_file) else Status.NEW)


def stale_scores(config: RunConfig, result: dict[str, Any] | None) -> bool:
    """Whether the first release scored this stream-trained run from the zero state."""
    return config.train.layout == "streams" and bool(result) and "init_from" not in (result or {})
