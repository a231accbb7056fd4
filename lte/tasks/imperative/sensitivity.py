"""Whether a program's answer depends on its control flow, or could be had without following it."""

import random

from lte.errors import UserError
from lte.tasks.language.running import Run
from lte.tasks.language.statements import Block


class _Overruled(Run):
    """A run in which one `if` takes its other branch, or one loop takes a turn too many."""

    def __init__(self, program: Block, decision: int, max_steps: int) -> None:
        self._decision = decision
        super().__init__(program, max_steps)

    def is_overruled(self, decision: str) -> bool:
        super().is_overruled(decision)
        return len(self.decisions) == self._decision + 1


def ignores(program: Block, run: Run, decision: int) -> bool:
    """Tells whether a program prints the same when one of its run's decisions is overruled."""
    try:
        return _Overruled(program, decision, 4 * run.steps + 1000).printed == run.printed
    except UserError:  # It then fails, or goes on and on.
        return False


def heeds_a_sample(rng: random.Random, program: Block, run: Run) -> bool:
    """Overrules one loop and one branch at random, and tells whether each changes the answer."""
    for kind in ("loop", "branch"):
        own = [index for index, decision in enumerate(run.decisions) if decision == kind]
        if own and ignores(program, run, rng.choice(own)):
            return False
    return True
