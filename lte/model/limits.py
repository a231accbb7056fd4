"""What a network has room for. Most take any text, and `pushdown/limits.py` is the exception."""

from collections.abc import Iterable

import numpy as np

from lte.config import RunConfig
from lte.data.sampling import Examples
from lte.tasks import Task


class Limits:
    """The limits of a network that has none."""

    options: tuple[str, ...] = ()  # Those that set its room, and not what its weights mean.

    def check_config(self, config: RunConfig) -> None:
        """Refuses the settings that make no sense for the network."""

    def check_program(self, program: bytes) -> None:
        """Refuses a user's program that would take too long."""

    def options_for(self, programs: Iterable[bytes], tries: int | None = None) -> dict[str, int]:
        """Returns options that have room to answer any of these programs, from their text alone.

        Where the text sets no bound, a user's programs get more room after each of so many `tries`.
        A training run's checks make no such tries.
        """
        return {}

    def share_of_row(self, task: Task, examples: Examples) -> np.ndarray:
        """Returns the share of a training row that each example takes. Above one, it cannot fit."""
        return np.zeros(len(examples.program))

    def too_small(self, task: Task, examples: Examples) -> dict[str, int]:
        """Returns the options that must rise, and to what, to train on all of these examples."""
        return {}
