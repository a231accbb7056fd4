"""Gives the devices one block after another, so that they never wait for the host.

A run's next block depends on the check after this one: on its level, its rate and its end. So on an
accelerator, many runs form two stacks, which take turns. One trains in a thread, while the host
scores the other's check and loads its next block. Neither has to guess anything.
"""

import collections
import concurrent.futures
import contextlib
import dataclasses
import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from lte.model.numerics import standard_numerics
from lte.training.checks import Answered, Exam
from lte.training.run import Run
from lte.training.stack import Stack
from lte.training.step import Tally

_CALL_SECONDS = 2.0  # Of one call to the device. A request to stop waits this long.
_RUNS_FOR_TURNS = 8  # On each device. With fewer, narrow stacks lose more than the host takes.
_SHRINK = 0.75  # Each width is compiled anew, so a stack shrinks only to this share of its width.


class Trained(NamedTuple):
    """What a block leaves of a run, besides its new `state`."""

    run: Run
    is_finite: bool  # Whether its weights and its loss are.
    answered: dict[str, Answered]  # Empty unless a check is due.


@dataclasses.dataclass
class _Team:
    """Runs that share a stack, for as long as none of them ends."""

    runs: list[Run]
    stack: Stack
    charged_until: float  # The time that its runs' `seconds` have been counted up to.
    charged_compiling: float  # All stacks' seconds of compiling, up to then.
    steps_per_call: int = 1
    called: set = dataclasses.field(default_factory=set)  # What it has no need to compile again.


class Immediately(concurrent.futures.Executor):
    """Does its work in the caller's thread, where a signal can interrupt it."""

    def submit(self, function: Callable, /, *args: Any, **kwargs: Any) -> concurrent.futures.Future:
        future: concurrent.futures.Future = concurrent.futures.Future()
        try:
            future.set_result(function(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future


def takes_turns(runs: int, devices: Sequence[jax.Device]) -> bool:
    """Tells whether so many runs train sooner as two stacks. A CPU is its own host."""
    return devices[0].platform != "cpu" and runs >= _RUNS_FOR_TURNS * len(devices)


def narrowed(width: int, runs: int) -> int:
    """Returns the width of a stack for so many runs, on the way down from this width."""
    while runs <= int(_SHRINK * width):
        width = int(_SHRINK * width)
    return width


class Turns:
    """The blocks that the devices have been given. Their runs are the devices' until `collect`.

    Args:
      devices: They share a stack's runs out; or if `width` is 1, a run's rows.
      width: The most runs that train at once.
      should_stop: Asked between calls to the devices.
      on_steps: Told of each run after such a call.
    """

    def __init__(
        self,
        devices: Sequence[jax.Device],
        width: int,
        should_stop: Callable[[], bool],
        on_steps: Callable[[Run], object],
    ) -> None:
        self._devices, self._split_rows = devices, width == 1
        self._should_stop, self._on_steps = should_stop, on_steps
        self._thread: concurrent.futures.Executor = Immediately()
        if takes_turns(width, devices):
            self._thread = concurrent.futures.ThreadPoolExecutor(1, "device")
        self._given = collections.deque[tuple[_Team, Exam, concurrent.futures.Future]]()
        self._resting: _Team | None = None  # The last to be collected.
        self._widest, self._compile_seconds, self._closed = 0, 0.0, threading.Event()

    @property
    def runs(self) -> list[Run]:
        """The runs that the devices have."""
        return [run for team, *_ in self._given for run in team.runs]

    def wanted(self, ready: int) -> int:
        """Returns how many of so many runs to `give` now. None, if the devices have enough."""
        total = ready + len(self.runs)
        stacks = 2 if takes_turns(total, self._devices) else 1
        return min(ready, math.ceil(total / stacks)) if len(self._given) < stacks else 0

    def give(self, runs: list[Run]) -> None:
        """Loads the runs' current blocks and their check, and queues them for the devices."""
        team, self._resting = self._resting, None
        if team is None or team.runs != runs:
            team, self._widest = (
                None,
                max(self._widest, len(runs)),
            )  # The old stack's memory is free.
            width, states = narrowed(self._widest, len(runs)), [run.state for run in runs]
            stack = Stack(runs[0].step_config, states, self._devices, width, self._split_rows)
            team = _Team(runs, stack, time.monotonic(), self._compile_seconds)
        steps = [run.steps() for run in runs]
        team.stack.load(steps)
        exam, active = Exam(team.stack, runs), np.stack([own.active for own in steps])
        self._given.append((team, exam, self._thread.submit(self._train, team, active, exam)))

    def collect(self) -> list[Trained]:
        """Waits for the oldest block, and takes its runs back."""
        team, exam, future = self._given[0]
        tallies, finite = future.result()
        self._resting, answered = team, exam.answers()
        self._given.popleft()
        for index, (run, tally) in enumerate(zip(team.runs, tallies, strict=True)):
            run.state = team.stack.state(index)._replace(tally=tally)
        each = zip(team.runs, team.stack.each(finite), strict=True)
        return [Trained(run, is_finite, answered[run]) for run, is_finite in each]

    def close(self) -> None:
        """Drops the blocks that have not begun, and waits for the current call to end."""
        self._closed.set()
        self._thread.shutdown(cancel_futures=True)

    @contextlib.contextmanager
    def _compiling(self, team: _Team, call: object) -> Iterator[None]:
        """Counts a stack's first call of each kind as time spent on compiling."""
        began = time.monotonic()
        yield
        self._compile_seconds += 0 if call in team.called else time.monotonic() - began
        team.called.add(call)

    @standard_numerics()
    def _train(self, team: _Team, active: np.ndarray, exam: Exam) -> tuple[list[Tally], jax.Array]:
        """Takes a team to its next check, unless a limit or a request to stop comes first.

        `active` tells, as [run, step], which of the block's steps each run takes.
        """
        to_take, tallies = np.flatnonzero(active.any(axis=0)).tolist(), None
        while to_take and not (self._closed.is_set() or self._should_stop()):
            start, stop = to_take[0], to_take[: team.steps_per_call][-1] + 1
            began = time.monotonic()
            with self._compiling(team, team.stack.max_scored):
                team.stack.train(start, stop)
            now, tallies = time.monotonic(), team.stack.tallies()
            self._count(team, active[:, start:stop].sum(axis=1).tolist(), tallies, now)
            to_take = to_take[team.steps_per_call :]
            team.steps_per_call = max(1, int(_CALL_SECONDS * (stop - start) / (now - began)))
            if any(run.stop_reason == "max_seconds" for run in team.runs):
                break
        if not self._closed.is_set() and any(run.check_is_due for run in team.runs):
            with self._compiling(team, "check"):
                exam.sit()
        return tallies or team.stack.tallies(), team.stack.are_finite()

    def _count(self, team: _Team, steps: list[int], tallies: list[Tally], now: float) -> None:
        """Counts so many more steps for each run, and the time since its last ones."""
        compiling = self._compile_seconds - team.charged_compiling
        for run, taken, tally in zip(team.runs, steps, tallies, strict=True):
            run.loss = float(tally.loss) / max(int(tally.scored), 1)
            # Where time is the budget, a run that has to compile must not get less of it.
            uncharged = compiling if "max_seconds" in run.config.scheduled_budget else 0
            run.count(taken, max(0.0, now - team.charged_until - uncharged))
            self._on_steps(run)
        team.charged_until, team.charged_compiling = now, self._compile_seconds
