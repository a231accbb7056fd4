"""The decisions around the steps: the learning rate, the level, and when to stop."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from lte import curriculum
from lte.config.schema import EvalConfig, RunConfig, TrainConfig
from lte.runs.progress import Progress
from lte.runs.status import share_used

# In the paper's grid, a decay comes every 7 checks or so, and a level lasts as long as 3 decays.
_CHECKS_PER_DECAY, _DECAYS_PER_LEVEL = 7, 3
_TRUST = 30  # That pace counts as much as so many decays at a run's own.


def base_rate(train: TrainConfig, progress: Progress) -> float:
    """Returns the learning rate after the level rule's decays, without warm-up or cooldown."""
    return train.learning_rate * train.rate_decay**progress.decays


def rates(train: TrainConfig, progress: Progress, step: Any, examples: Any) -> np.ndarray:
    """Returns the learning rate of each step that starts after so many steps and examples."""
    rate = base_rate(train, progress) * np.minimum(1, (step + 1) / max(train.warmup_steps, 1))
    if train.cooldown:
        seconds = progress.seconds * step / max(progress.step, 1)  # At the pace so far.
        used = share_used(train.budget, step, examples, seconds)
        rate = rate * np.clip((1 - used) / train.cooldown, 0, 1)
    return rate.astype(np.float32)


def after_check(
    config: RunConfig, progress: Progress, train_accuracy: float, level_accuracy: float
) -> Progress:
    """Applies the level rule to a check's character accuracies."""
    rule = config.curriculum
    last = curriculum.num_levels(config.task.target, rule.order) - 1
    state = curriculum.LevelState(progress.level, progress.decays, progress.history)
    mastered = level_accuracy > rule.threshold
    if rule.rule == "mastery":
        used = share_used(config.train.budget, *progress.used)
        due = int(last * used / rule.deadline) if rule.deadline else 0
        state = curriculum.mastery_rule(state, last, mastered, due)
    else:
        state = curriculum.paper_rule(state, last, mastered, train_accuracy)
    return dataclasses.replace(progress, **state._asdict())


def milestone_is_due(config: EvalConfig, progress: Progress) -> bool:
    """Tells whether the run has passed its milestone, and has yet to be tested there."""
    return progress.milestone is None and (
        0 < config.milestone_examples <= progress.examples
        or 0 < config.milestone_steps <= progress.step
    )


def stop_reason(train: TrainConfig, progress: Progress) -> str | None:
    """Names what ends the run now, if anything does."""
    if progress.decays and base_rate(train, progress) < train.min_rate:
        return "min_rate"
    limits = train.limits.items()
    return next((name for name, n in limits if share_used({name: n}, *progress.used) >= 1), None)


def _checks_left(config: RunConfig, progress: Progress, checks: float) -> float:
    """Estimates the checks until the rate has decayed to its end, after so many have been made."""
    train = config.train
    levels = curriculum.num_levels(config.task.target, config.curriculum.order) - 1
    decays = int(math.log(train.min_rate / train.learning_rate, train.rate_decay)) + 1
    passed = _DECAYS_PER_LEVEL * progress.level + progress.decays
    pace = (checks + _TRUST * _CHECKS_PER_DECAY) / (passed + _TRUST)
    return pace * (_DECAYS_PER_LEVEL * levels + decays - passed)


def share_done(config: RunConfig, progress: Progress) -> float:
    """Estimates how much of a run is done, by its limits or by the levels and decays left."""
    done = share_used(config.train.limits, *progress.used)
    if config.ends_by_decay:
        checks = progress.step / config.train.check_every
        left = _checks_left(config, progress, checks)
        done = max(done, checks / (checks + left) if left > 0 else 1)
    return min(1.0, done)


def progress_at(config: RunConfig, metrics: Mapping[str, Any]) -> Progress:
    """Reads what `share_done` needs off a line of metrics, for a run in another process."""
    train, target, order = config.train, config.task.target, config.curriculum.order
    count = curriculum.num_levels(target, order)
    levels = [curriculum.difficulty_at(level, target, order)._asdict() for level in range(count)]
    level, rate = levels.index(metrics["level"]), metrics["learning_rate"] / train.learning_rate
    may_decay = config.ends_by_decay and level == count - 1 and metrics["step"] > train.warmup_steps
    decays = round(math.log(rate, train.rate_decay)) if may_decay and rate else 0
    return Progress(metrics["step"], metrics["examples_seen"], level=level, decays=decays)
