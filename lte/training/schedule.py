"""The decisions around the steps: the rate, the level, and when to stop. No arrays on devices."""

import dataclasses

import numpy as np

from lte.config.schema import EvalConfig, RunConfig, TrainConfig
from lte.curriculum import levels
from lte.runs.progress import Progress
from lte.runs.status import limit_shares


def budget_used(train: TrainConfig, step: np.ndarray, examples: np.ndarray) -> np.ndarray:
    """The share of the step or example budget that is spent, whichever is larger."""
    return np.maximum(step / (train.max_steps or np.inf), examples / (train.max_examples or np.inf))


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
    """Applies the level rule."""
    rule = config.curriculum
    last = levels.num_levels(config.task.target, rule.order) - 1
    rung = levels.Rung(progress.level, progress.decays, progress.history)
    mastered = level_accuracy > rule.threshold
    if rule.rule == "mastery":
        used = budget_used(config.train, np.array(progress.step), np.array(progress.examples))
        due = int(last * used / rule.deadline) if rule.deadline else 0
        rung = levels.mastery_rule(rung, last, mastered, due)
    else:
        rung = levels.paper_rule(rung, last, mastered, train_accuracy)
    return dataclasses.replace(progress, **rung._asdict())


def milestone_is_due(config: EvalConfig, progress: Progress) -> bool:
    return progress.milestone is None and (
        0 < config.milestone_examples <= progress.examples
        or 0 < config.milestone_steps <= progress.step
    )


def stop_reason(train: TrainConfig, progress: Progress) -> str | None:
    if progress.decays and base_rate(train, progress) < train.min_rate:
        return "min_rate"
    shares = limit_shares(train, progress.step, progress.examples, progress.seconds)
    return next((limit for limit, share in shares.items() if share >= 1), None)
