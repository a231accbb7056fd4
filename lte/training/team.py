"""Trains the runs of one stack through a block, and counts each one's steps and seconds."""

import contextlib
import dataclasses
import time
from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np

from lte.model.numerics import standard_numerics
from lte.training.checks import Answered, Exam
from lte.training.hooks import Hooks
from lte.training.run import Run
from lte.training.stack import Stack

_CALL_SECONDS = 2.0  # Of one call to the device. A request to stop waits this long.


class Trained(NamedTuple):
    """A run after a block, with what its check needs to know."""

    run: Run
    is_finite: bool  # Whether its weights and its loss are.
    answered: dict[str, Answered]  # Empty unless a check is due.


@dataclasses.dataclass
class Compiling:
    """The time spent on compiling. Teams share one, since each waits while another compiles."""

    seconds: float = 0.0


class Team:
    """Runs that share a stack, for as long as none of them ends.

    Each block takes three calls: `load`, `train` and `results`. The second keeps the devices busy,
    and may run in a thread while the host loads or scores another team.
    """

    def __init__(self, runs: list[Run], stack: Stack, hooks: Hooks, compiling: Compiling) -> None:
        self.runs, self._stack, self._hooks, self._compiling = runs, stack, hooks, compiling
        self.is_abandoned = False  # Once this is set, `train` returns as soon as it can.
        self._steps_per_call, self._compiled = 1, set[Hashable]()
        # The two clocks, as they stood when the runs' seconds were last counted.
        self._counted_until, self._counted_compiling = time.monotonic(), compiling.seconds

    def load(self) -> None:
        """Puts the runs' current blocks on the devices, with the questions of the next check."""
        steps = [run.steps() for run in self.runs]
        self._stack.load(steps)
        self._active = np.stack([own.active for own in steps])  # [run, step]
        self._exam = Exam(self._stack, self.runs)

    @standard_numerics()
    def train(self) -> None:
        """Takes the runs to their next check, unless a limit or a request to stop comes first."""
        to_take = np.flatnonzero(self._active.any(axis=0)).tolist()
        while to_take and not (self.is_abandoned or self._hooks.should_stop()):
            steps, to_take = to_take[: self._steps_per_call], to_take[self._steps_per_call :]
            self._take_steps(steps[0], steps[-1] + 1)
            if any(run.stop_reason == "max_seconds" for run in self.runs):
                break
        if not self.is_abandoned and any(run.check_is_due for run in self.runs):
            with self._compiling_once("check"):
                self._exam.start()
        # These are asked for now, or they would have to wait for the other team's block.
        self._tallies, self._are_finite = self._stack.tallies(), self._stack.are_finite()

    def results(self) -> list[Trained]:
        """Gives each run its new state, and waits for its answers."""
        answered = self._exam.answers()
        for index, run in enumerate(self.runs):
            run.state = self._stack.state(index)._replace(tally=self._tallies[index])
        each = zip(self.runs, self._stack.each(self._are_finite), strict=True)
        return [Trained(run, is_finite, answered[run]) for run, is_finite in each]

    def _take_steps(self, start: int, stop: int) -> None:
        """Takes the block's steps [start, stop) in one call, and counts them for each run."""
        began = time.monotonic()
        with self._compiling_once(self._stack.max_scored):
            self._stack.train(start, stop)
        now = time.monotonic()
        self._steps_per_call = max(1, int(_CALL_SECONDS * (stop - start) / (now - began)))

        seconds = now - self._counted_until
        compiling = self._compiling.seconds - self._counted_compiling
        self._counted_until, self._counted_compiling = now, self._compiling.seconds
        counts = self._active[:, start:stop].sum(axis=1).tolist()
        for run, taken, tally in zip(self.runs, counts, self._stack.tallies(), strict=True):
            run.loss = float(tally.loss) / max(int(tally.scored), 1)
            # Where time is the budget, a run that has to compile must not get less of it.
            is_timed = "max_seconds" in run.config.scheduled_budget
            run.count(taken, max(0.0, seconds - compiling) if is_timed else seconds)
            self._hooks.on_steps(run)

    @contextlib.contextmanager
    def _compiling_once(self, kind: Hashable) -> Iterator[None]:
        """Counts the stack's first call of each kind as time spent on compiling."""
        began = time.monotonic()
        yield
        if kind not in self._compiled:
            self._compiled.add(kind)
            self._compiling.seconds += time.monotonic() - began
