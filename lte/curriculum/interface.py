"""What a strategy is: a plain function of the level, or a `Curriculum` that keeps state."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from lte.tasks import Difficulty

# (level, target, mix_fraction) -> a weight for each difficulty, indexed [length - 1, nesting - 1].
Strategy = Callable[[Difficulty, Difficulty, float], np.ndarray]


@dataclasses.dataclass(frozen=True)
class Check:
    """What a curriculum learns at a check.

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

    keeps_state = True
    probes = 0  # Training-split examples of each difficulty that every check scores for `skills`.

    def start(self, target: Difficulty) -> Any:
        """The state before the first check."""
        return None

    def weights(
        self, state: Any, level: Difficulty, target: Difficulty, mix_fraction: float
    ) -> np.ndarray:
        """The weight of each difficulty until the next check, indexed [length - 1, nesting - 1]."""
        raise NotImplementedError("a Curriculum must define weights()")

    def update(self, state: Any, check: Check) -> Any:
        """The state after a check."""
        return state

    def __call__(self, level: Difficulty, target: Difficulty, mix_fraction: float) -> np.ndarray:
        return self.weights(self.start(target), level, target, mix_fraction)


@dataclasses.dataclass(frozen=True)
class Stateless(Curriculum):
    """A plain function as a `Curriculum`."""

    function: Strategy
    keeps_state = False

    def weights(
        self, state: Any, level: Difficulty, target: Difficulty, mix_fraction: float
    ) -> np.ndarray:
        return self.function(level, target, mix_fraction)
