"""Whether a program's answer depends on its control flow, or could be had without following it."""

from lte.errors import UserError
from lte.tasks.language.running import Run
from lte.tasks.language.statements import Block


class _Overruled(Run):
    """A run in which one `if` takes its other branch, or one loop takes a turn too many."""

    def __init__(self, program: Block, decision: int, max_steps: int) -> None:
        self._decision = decision
        super().__init__(program, max_steps)

    def is_overruled(self) -> bool:
        self.decisions += 1
        return self.decisions == self._decision + 1


def ignores(program: Block, run: Run, decision: int) -> bool:
    """Tells whether a program prints the same when one of its run's decisions is overruled."""
    try:
        return _Overruled(program, decision, 4 * run.steps + 1000).printed == run.printed
    except UserError:  # It then fails, or goes on and on.
        return False
