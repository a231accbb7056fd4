"""All that a checkpoint holds besides arrays."""

import dataclasses
from typing import Any


@dataclasses.dataclass(frozen=True)
class Progress:
    """How far a run has come."""

    step: int = 0
    examples: int = 0
    seconds: float = 0.0
    # These three are the level rule's `LevelState`.
    level: int = 0
    decays: int = 0
    history: tuple[float, ...] = ()
    curriculum: Any = None  # The strategy's own state, once it has seen a check.
    primer: tuple[str, ...] = ()  # Under streams, what the last check was scored after.
    best_step: int = 0
    best_accuracy: float = -1.0
    milestone: dict | None = None  # The test at the milestone, once taken.
    budget_changed_at: int | None = None  # The step at which the schedule was last stretched.
    init_from: dict | None = None  # Whose weights it started from.
    data_checksum: int | None = None  # Of the examples in `task.data`.
    max_trace: int = 0  # The most tokens in a training example's trace.
    shown: dict = dataclasses.field(default_factory=dict)  # With `task.data`: `Model.experience`.
    drawn: int = 0  # Training examples, whether or not they were used.
    skipped: int = 0  # Those of them that fit in no row.

    @property
    def used(self) -> tuple[int, int, float]:
        """The amounts that limits apply to."""
        return self.step, self.examples, self.seconds

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Progress":
        """Reads the `progress` of a checkpoint."""
        lists: dict = {
            name: tuple(stored[name]) for name in ("history", "primer") if name in stored
        }
        return cls(**stored | lists)
