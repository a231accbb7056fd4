"""Curricula: how often training draws each difficulty. They know nothing of tasks or networks."""

from typing import Any

import numpy as np

from lte.curriculum.adaptive import Adaptive
from lte.curriculum.fixed import baseline, combined, mix, naive, only
from lte.curriculum.interface import Check, Curriculum, Stateless, Strategy
from lte.curriculum.levels import difficulty_at, level_of, num_levels
from lte.errors import UserError, unknown
from lte.tasks import Difficulty

__all__ = [
    "STRATEGIES", "Check", "Curriculum", "Strategy", "adaptive", "baseline", "combined",
    "difficulty_at", "get_curriculum", "is_adaptive", "level_of", "mix", "naive", "num_levels",
    "only", "probabilities", "register_curriculum",
]  # fmt: skip

adaptive = Adaptive()
STRATEGIES: dict[str, Strategy] = {
    "baseline": baseline,
    "naive": naive,
    "mix": mix,
    "combined": combined,
    "adaptive": adaptive,
}


def register_curriculum(name: str, strategy: Strategy) -> None:
    """Makes a plain function, or an instance of `Curriculum`, a `curriculum.strategy`."""
    if isinstance(strategy, type):
        raise UserError(f"register an instance, {strategy.__name__}(), not the class")
    STRATEGIES[name] = strategy


def get_curriculum(name: str) -> Curriculum:
    if name not in STRATEGIES:
        raise unknown("strategy", name, STRATEGIES)
    strategy = STRATEGIES[name]
    return strategy if isinstance(strategy, Curriculum) else Stateless(strategy)


def is_adaptive(name: str) -> bool:
    """Whether the named strategy picks its level by learning progress."""
    return isinstance(STRATEGIES.get(name), Adaptive)


def probabilities(
    name: str, level: Difficulty, target: Difficulty, mix_fraction: float, state: Any = None
) -> np.ndarray:
    """The named strategy's weights, checked and scaled to sum to one. No state means its first."""
    strategy = get_curriculum(name)
    state = strategy.start(target) if state is None else state
    weights = np.asarray(strategy.weights(state, level, target, mix_fraction), float)
    if weights.shape != target or (weights < 0).any() or not 0 < weights.sum() < np.inf:
        raise UserError(
            f"strategy {name!r} must return non-negative weights of shape {tuple(target)}, "
            "not all zero"
        )
    return weights / weights.sum()
