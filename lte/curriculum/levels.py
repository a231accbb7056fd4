"""The order of the levels, and the two rules for moving through them."""

from typing import NamedTuple

import numpy as np

from lte.tasks import Difficulty

PLATEAU_CHECKS = 5


class Rung(NamedTuple):
    """Where a run stands under its level rule."""

    level: int = 0
    decays: int = 0  # How often the rule has fired at the last level, and so lowered the rate.
    history: tuple[float, ...] = ()  # Training accuracy at the checks since it last fired.


def num_levels(target: Difficulty, order: str = "paper") -> int:
    return target.length * (target.nesting if order == "paper" else 1)


def difficulty_at(level: int, target: Difficulty, order: str = "paper") -> Difficulty:
    """Length rises from 1 to the target's, and returns to 1 each time that nesting rises.

    In the `length` order, nesting is the target's from the start.
    """
    if order == "length":
        return Difficulty(level + 1, target.nesting)
    nesting, length = divmod(level, target.length)
    return Difficulty(length + 1, nesting + 1)


def level_of(length: np.ndarray, nesting: np.ndarray, target: Difficulty) -> np.ndarray:
    """The inverse of `difficulty_at`, for many difficulties at once."""
    return (nesting - 1) * target.length + length - 1


def paper_rule(rung: Rung, last: int, mastered: bool, train_accuracy: float) -> Rung:
    """Fires on mastery or on a plateau. A tie is a plateau, or a steady 100% would never fire."""
    plateau = len(rung.history) == PLATEAU_CHECKS and train_accuracy <= rung.history[0]
    if not (mastered or plateau):
        return rung._replace(history=(*rung.history, train_accuracy)[-PLATEAU_CHECKS:])
    if rung.level < last:
        return Rung(rung.level + 1, rung.decays)
    return Rung(last, rung.decays + 1)


def mastery_rule(rung: Rung, last: int, mastered: bool, due: int) -> Rung:
    """Rises on mastery alone, or to the level that is due by now. The rate never decays."""
    return rung._replace(level=min(last, max(rung.level + mastered, due)))
