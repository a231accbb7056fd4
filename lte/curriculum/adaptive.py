"""`combined`, at the level where the model is changing fastest.

Every check scores the same probes. The difference between two checks is then the model's doing, not
the sample's, so a few probes of each difficulty are enough.
"""

from typing import Any

import numpy as np

from lte.curriculum.fixed import combined
from lte.curriculum.interface import Check, Curriculum
from lte.curriculum.levels import difficulty_at
from lte.tasks import Difficulty

SMOOTHING = 0.7  # The share of a slope that a check keeps.


class Adaptive(Curriculum):
    """Its state has, for each level, the latest skill and a moving average of its change."""

    probes = 32

    def update(self, state: Any, check: Check) -> Any:
        skills = np.ravel(np.asarray(check.skills), order="F")  # In the order of the levels.
        before = state or {"skills": skills, "slopes": 0}
        change = skills - before["skills"]
        slopes = SMOOTHING * np.array(before["slopes"]) + (1 - SMOOTHING) * change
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
