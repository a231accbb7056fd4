"""Curricula: how often training draws each difficulty, and when the level rises.

The *target* is the difficulty that a run is tested on, and the *level* is the one that it has
reached on its way there. Nothing here knows of tasks or networks.
"""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from lte.errors import UserError
from lte.registry import Registry
from lte.tasks import Difficulty

PLATEAU_CHECKS = 5

# (level, target, mix_fraction) -> a weight for each difficulty, indexed [length - 1, nesting - 1].
Strategy = Callable[[Difficulty, Difficulty, float], np.ndarray]


def only(difficulty: Difficulty, target: Difficulty | None = None) -> np.ndarray:
    """Returns weights, as large as the target, that draw nothing but one difficulty."""
    weights = np.zeros(target or difficulty)
    weights[difficulty.length - 1, difficulty.nesting - 1] = 1
    return weights


def baseline(level: Difficulty, target: Difficulty, mix_fraction: float) -> np.ndarray:
    """Draws every example at the target."""
    return only(target)


def naive(level: Difficulty, target: Difficulty, mix_fraction: float) -> np.ndarray:
    """Draws every example at the level."""
    return only(level, target)


def mix(level: Difficulty, target: Difficulty, mix_fraction: float) -> np.ndarray:
    """Draws every difficulty up to the target equally often."""
    return np.full(target, 1 / (target.length * target.nesting))


def combined(level: Difficulty, target: Difficulty, mix_fraction: float) -> np.ndarray:
    """Draws as `mix` with probability `mix_fraction`, and otherwise as `naive`."""
    arguments = level, target, mix_fraction
    return mix_fraction * mix(*arguments) + (1 - mix_fraction) * naive(*arguments)


def num_levels(target: Difficulty, order: str = "paper") -> int:
    """Counts the levels up to the target, under `curriculum.order`."""
    return target.length * (target.nesting if order == "paper" else 1)


def difficulty_at(level: int, target: Difficulty, order: str = "paper") -> Difficulty:
    """Returns the difficulty of a level, which is counted from zero.

    Length rises from 1 to the target's, and returns to 1 each time that nesting rises. In the
    `length` order, nesting is the target's from the start.
    """
    if order == "length":
        return Difficulty(level + 1, target.nesting)
    nesting, length = divmod(level, target.length)
    return Difficulty(length + 1, nesting + 1)


class LevelState(NamedTuple):
    """What the paper's level rule remembers from one check to the next."""

    level: int = 0
    decays: int = 0  # How often the rule has fired at the last level, and so lowered the rate.
    history: tuple[float, ...] = ()  # Training accuracy at the checks since it last fired.


def paper_rule(state: LevelState, last: int, mastered: bool, train_accuracy: float) -> LevelState:
    """Raises the level on mastery or on a plateau; at the `last` level, counts a decay instead.

    A tie is a plateau, or a steady 100% would never fire.
    """
    plateau = len(state.history) == PLATEAU_CHECKS and train_accuracy <= state.history[0]
    if not (mastered or plateau):
        return state._replace(history=(*state.history, train_accuracy)[-PLATEAU_CHECKS:])
    if state.level < last:
        return LevelState(state.level + 1, state.decays)
    return LevelState(last, state.decays + 1)


def mastery_rule(state: LevelState, last: int, mastered: bool, due: int) -> LevelState:
    """Raises the level on mastery, or to the level that is `due` by now. The rate never decays."""
    return state._replace(level=min(last, max(state.level + mastered, due)))


@dataclasses.dataclass(frozen=True)
class Check:
    """What a `Curriculum` learns at a check.

    Attributes:
      step: The steps taken so far.
      target: The difficulty that the run is tested on.
      metrics: The line of `metrics.jsonl` that this check wrote.
      skills: If it asks for probes, the mean probability of a true answer character at each
        difficulty, indexed like the weights.
    """

    step: int
    target: Difficulty
    metrics: Mapping[str, Any]
    skills: np.ndarray | None = None


class Curriculum:
    """A strategy with a memory. One instance serves every run, so it keeps nothing in `self`.

    Each run's state is passed in and returned. It is anything that JSON can hold, and is saved and
    restored with the run.
    """

    probes = 0  # Training-split examples of each difficulty that every check scores for `skills`.

    def start(self, target: Difficulty) -> Any:
        """Returns the state before the first check."""
        return None

    def weights(
        self, state: Any, level: Difficulty, target: Difficulty, mix_fraction: float
    ) -> np.ndarray:
        """Returns each difficulty's weight until the next check, as [length - 1, nesting - 1]."""
        raise NotImplementedError("a Curriculum must define weights()")

    def update(self, state: Any, check: Check) -> Any:
        """Returns the state after a check."""
        return state


class Adaptive(Curriculum):
    """`combined`, at the level where the model is changing fastest.

    Its state has, for each level, the latest skill and a moving average of its change. Every check
    scores the same probes, so a change is the model's doing, and a few probes are enough.
    """

    probes = 32
    smoothing = 0.7  # The share of a slope that a check keeps.

    def update(self, state: Any, check: Check) -> Any:
        skills = np.ravel(np.asarray(check.skills), order="F")  # In the order of the levels.
        before = state or {"skills": skills, "slopes": 0}
        change = skills - before["skills"]
        slopes = self.smoothing * np.array(before["slopes"]) + (1 - self.smoothing) * change
        return {"skills": skills.tolist(), "slopes": slopes.tolist()}

    def weights(
        self, state: Any, level: Difficulty, target: Difficulty, mix_fraction: float
    ) -> np.ndarray:
        if state:
            # A fall counts like a rise, so what is being forgotten comes back. Weighting by what
            # is left to learn drops a mastered level at once, long before its slope has faded.
            promise = np.abs(state["slopes"]) * (1 - np.array(state["skills"]))
            level = difficulty_at(int(promise.argmax()), target)
        return combined(level, target, mix_fraction)


_THE_PAPERS = {"baseline": baseline, "naive": naive, "mix": mix, "combined": combined}
STRATEGIES = Registry[Strategy | Curriculum]("strategy", {**_THE_PAPERS, "adaptive": Adaptive()})


def register_curriculum(name: str, strategy: Strategy | Curriculum) -> None:
    """Makes a plain function, or an instance of `Curriculum`, a `curriculum.strategy`."""
    if isinstance(strategy, type):
        raise UserError(f"register an instance, {strategy.__name__}(), not the class")
    STRATEGIES[name] = strategy


def probabilities(
    name: str, level: Difficulty, target: Difficulty, mix_fraction: float, state: Any = None
) -> np.ndarray:
    """Returns the named strategy's weights, scaled to sum to one. No `state` means its first."""
    if isinstance(strategy := STRATEGIES[name], Curriculum):
        state = strategy.start(target) if state is None else state
        weights = np.asarray(strategy.weights(state, level, target, mix_fraction), float)
    else:
        weights = np.asarray(strategy(level, target, mix_fraction), float)
    if weights.shape != target or (weights < 0).any() or not 0 < weights.sum() < np.inf:
        raise UserError(
            f"strategy {name!r} must return non-negative weights of shape {tuple(target)}, "
            "not all zero"
        )
    return weights / weights.sum()
