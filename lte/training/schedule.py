"""The decisions around the steps: the level, the rate, and when to stop. No arrays on devices."""

import dataclasses
from typing import Any

import numpy as np

from lte import curriculum
from lte.config.schema import EvalConfig, RunConfig, TrainConfig

PLATEAU_CHECKS = 5


@dataclasses.dataclass(frozen=True)
class Progress:
    """How far a run has come."""

    step: int = 0
    examples: int = 0
    seconds: float = 0.0
    level: int = 0
    decays: int = 0  # How often the rate has been multiplied by `rate_decay`.
    history: tuple[float, ...] = ()  # Training accuracy at the checks since one last fired.
    best_step: int = 0
    best_accuracy: float = -1.0
    milestone: dict | None = None  # The test at the milestone, once taken.
    budget_changed_at: int | None = None  # The step at which the schedule was last stretched.
    primer: tuple[str, ...] = ()  # Under streams, what the last check was scored after.
    # Under `adaptive`, for each level: its skill at the last check, and the trend of that.
    skills: tuple[float, ...] = ()
    slopes: tuple[float, ...] = ()

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Progress":
        fields: dict = {k: tuple(v) if isinstance(v, list) else v for k, v in stored.items()}
        return cls(**fields)


def budget_used(train: TrainConfig, step: np.ndarray, examples: np.ndarray) -> np.ndarray:
    """The share of the step or example budget that is spent, whichever is larger."""
    return np.maximum(step / (train.max_steps or np.inf), examples / (train.max_examples or np.inf))


def share_used(train: TrainConfig, step: int, examples: int, seconds: float) -> float:
    """How far a run is towards its nearest limit; 0 if it has none."""
    limits = (step, train.max_steps), (examples, train.max_examples), (seconds, train.max_seconds)
    return min(1.0, max((used / limit for used, limit in limits if limit), default=0.0))


def base_rate(train: TrainConfig, progress: Progress) -> float:
    return train.learning_rate * train.rate_decay**progress.decays


def rates(
    train: TrainConfig, progress: Progress, step: np.ndarray, examples: np.ndarray
) -> np.ndarray:
    """The rate of the steps that start with these counts of steps and examples behind them."""
    rate = base_rate(train, progress) * np.minimum(1, (step + 1) / max(train.warmup_steps, 1))
    if train.cooldown:
        rate = rate * np.clip((1 - budget_used(train, step, examples)) / train.cooldown, 0, 1)
    return rate.astype(np.float32)


def after_check(
    config: RunConfig, progress: Progress, train_accuracy: float, level_accuracy: float
) -> Progress:
    """Applies the level rule. A tie is a plateau, or a steady 100% would never fire."""
    rule, last = config.curriculum, curriculum.num_levels(config.task.target) - 1
    fires = level_accuracy > rule.threshold
    if rule.rule == "mastery":
        used = budget_used(config.train, np.array(progress.step), np.array(progress.examples))
        due = int(last * used / rule.deadline) if rule.deadline else 0
        return dataclasses.replace(progress, level=min(last, max(progress.level + fires, due)))
    history = progress.history
    if not (fires or (len(history) == PLATEAU_CHECKS and train_accuracy <= history[0])):
        return dataclasses.replace(progress, history=(*history, train_accuracy)[-PLATEAU_CHECKS:])
    if progress.level < last:
        return dataclasses.replace(progress, level=progress.level + 1, history=())
    return dataclasses.replace(progress, decays=progress.decays + 1, history=())


def milestone_is_due(config: EvalConfig, progress: Progress) -> bool:
    return progress.milestone is None and (
        0 < config.milestone_examples <= progress.examples
        or 0 < config.milestone_steps <= progress.step
    )


def limit_reached(train: TrainConfig, step: int, examples: int, seconds: float) -> str | None:
    """The name of the limit that is used up, if any."""
    for name, used in (("max_steps", step), ("max_examples", examples), ("max_seconds", seconds)):
        if 0 < getattr(train, name) <= used:
            return name
    return None


def stop_reason(train: TrainConfig, progress: Progress) -> str | None:
    if progress.decays and base_rate(train, progress) < train.min_rate:
        return "min_rate"
    return limit_reached(train, progress.step, progress.examples, progress.seconds)


def is_finished(config: RunConfig, result: dict | None) -> bool:
    """Whether a result is final under this config's limits, which may since have been raised."""
    if result is None:
        return False
    used = result["step"], result["examples_seen"], result["seconds"]
    return result["stop_reason"] == "min_rate" or bool(limit_reached(config.train, *used))
