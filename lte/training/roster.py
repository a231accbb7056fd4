"""Which runs are in the stack. One that ends or fails gives its place to the next."""

import concurrent.futures
import math
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import jax

from lte.data import helpers
from lte.training.checks import Record
from lte.training.devices import usable_cores
from lte.training.run import Run
from lte.training.stack import Stack
from lte.training.step import State

_T = TypeVar("_T")


class Watcher:
    """What the loop tells its caller, and asks of it. By default a failure is raised."""

    def __init__(self, should_stop: Callable[[], bool] = lambda: False) -> None:
        self.should_stop = should_stop

    def started(self, run: Run) -> None:
        """The run has its folder, and the state to go on from."""

    def advanced(self, run: Run, chars: int) -> None:
        """The run has trained on this many more characters."""

    def checked(self, run: Run, record: Record, state: State) -> None:
        """The run has logged this line of metrics."""

    def failed(self, run: Run, error: Exception) -> None:
        """The run has left the stack. If this returns, the others go on."""
        raise error


class Roster:
    stack: Stack

    def __init__(
        self, waiting: Iterable[Run], watcher: Watcher, width: int, devices: Sequence[jax.Device]
    ) -> None:
        self._waiting, self._width, self._devices = iter(waiting), width, devices
        self.watcher = watcher
        cores = min(width, len(usable_cores()))
        self.pool = concurrent.futures.ThreadPoolExecutor(cores)
        self._helpers = helpers.start(cores) if cores > 1 and devices[0].platform != "cpu" else None
        self.runs: list[Run] = []  # In the order of the stack.
        self.gone: set[Run] = set()  # Those of them that have ended or failed.
        self.stride = 1  # The steps that one call to the device takes.
        self.clock = time.monotonic()  # Time up to here has been charged to the runs.

    def attempt(self, run: Run, action: Callable[..., _T], *arguments: Any) -> _T | None:
        """`action(run, *arguments)`, whose failure must not harm the others. None if it fails."""
        if run in self.gone:
            return None
        try:
            return action(run, *arguments)
        except Exception as error:
            self.gone.add(run)
            self.watcher.failed(run, error)
            return None

    def each(self, action: Callable[..., _T], *arguments: Any) -> list[_T]:
        """Attempts this for all runs in parallel. If any has left, there are no results."""
        results = list(self.pool.map(lambda run: self.attempt(run, action, *arguments), self.runs))
        return [] if self.gone else [result for result in results if result is not None]

    def refill(self) -> bool:
        """Gives free places to waiting runs, and returns whether any run is left to train."""
        if self.runs and not self.gone:
            return True
        before = self.stack.width if self.runs else 0
        states = [self.stack.state(i) for i, run in enumerate(self.runs) if run not in self.gone]
        for run in self.gone:
            run.close()
        self.runs = [run for run in self.runs if run not in self.gone]
        while len(self.runs) < self._width and not self.watcher.should_stop():
            if (new := next(self._waiting, None)) is None:
                break
            self.runs.append(new)
            new.feed.helpers = None if new.config.task.data else self._helpers
            if (state := self.attempt(new, Run.open)) is None:
                self.runs.pop().close()
            else:
                states.append(state)
                self.watcher.started(new)
        self.gone.clear()
        if states:
            # A new width means compiling again, so the stack shrinks only by halves.
            places = before if before >= len(states) > before / 2 else len(states)
            devices = self._devices[:places]
            places = math.ceil(places / len(devices)) * len(devices)
            self.stack = Stack(self.runs[0].learner, states, places, devices)
        return bool(states)

    def close(self) -> None:
        self.pool.shutdown()
        if self._helpers:
            self._helpers.shutdown()
        for run in self.runs:
            run.close()
