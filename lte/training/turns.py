"""Gives the devices one block after another, so that they never wait for the host.

A run's next block depends on the check after this one: on its level, its rate and its end. So on an
accelerator, many runs form two teams, which take turns. One trains in a thread, while the host
scores the other's check and loads its next block. Few runs, or runs on a CPU, form one team.
"""

import concurrent.futures
import math
from collections.abc import Callable, Sequence

import jax

from lte.training.hooks import Hooks
from lte.training.run import Run
from lte.training.stack import Stack
from lte.training.team import Compiling, Team, Trained

_RUNS_FOR_TURNS = 8  # On each device. With fewer, narrow stacks lose more than the host takes.
_SHRINK = 0.75  # Each width is compiled anew, so a stack shrinks only to this share of its width.


def takes_turns(runs: int, devices: Sequence[jax.Device]) -> bool:
    """Tells whether so many runs train sooner as two stacks. A CPU is its own host."""
    return devices[0].platform != "cpu" and runs >= _RUNS_FOR_TURNS * len(devices)


def narrowed(width: int, runs: int) -> int:
    """Returns the width of a stack for so many runs, on the way down from this width."""
    while runs <= int(_SHRINK * width):
        width = int(_SHRINK * width)
    return width


class Turns:
    """The devices' queue of blocks. Between `give` and `collect`, a run must be left alone.

    Args:
      devices: They share a stack's runs out; or if `width` is 1, a run's rows.
      width: The most runs that train at once.
      hooks: Are asked whether to stop, and told of the steps.
    """

    def __init__(self, devices: Sequence[jax.Device], width: int, hooks: Hooks) -> None:
        self._devices, self._width, self._hooks = devices, width, hooks
        self._thread = concurrent.futures.ThreadPoolExecutor(1, "device")
        self._queue: dict[Team, Callable[[], None]] = {}  # Each with a call that sees it trained.
        self._resting: Team | None = None  # The last to be collected, which usually goes on.
        self._widest, self._compiling = 0, Compiling()

    @property
    def is_busy(self) -> bool:
        """Whether there is a block to collect."""
        return bool(self._queue)

    def next_runs(self, training: list[Run]) -> list[Run]:
        """Picks the runs to `give` now. There are none if a block must be collected first."""
        teams = 2 if takes_turns(len(training), self._devices) else 1
        if len(self._queue) >= teams:
            return []
        given = {run for team in self._queue for run in team.runs}
        return [run for run in training if run not in given][: math.ceil(len(training) / teams)]

    def give(self, runs: list[Run]) -> None:
        """Queues these runs' current blocks."""
        team = self._team_of(runs)
        team.load()
        if takes_turns(self._width, self._devices):
            self._queue[team] = self._thread.submit(team.train).result
        else:  # It trains when it is collected: in this thread, where a signal can interrupt it.
            self._queue[team] = team.train

    def collect(self) -> list[Trained]:
        """Waits for the oldest block, and returns its runs."""
        team, see_trained = next(iter(self._queue.items()))
        see_trained()
        del self._queue[team]
        self._resting = team
        return team.results()

    def close(self) -> None:
        """Drops the blocks that have not begun, and waits for the current call to end."""
        for team in self._queue:
            team.is_abandoned = True
        self._thread.shutdown(cancel_futures=True)

    def _team_of(self, runs: list[Run]) -> Team:
        """Returns the resting team if it has just these runs, and otherwise stacks them anew."""
        if self._resting and self._resting.runs == runs:
            return self._resting
        self._resting = None  # This frees the old stack's memory for the new one.
        self._widest = max(self._widest, len(runs))
        states, width = [run.state for run in runs], narrowed(self._widest, len(runs))
        stack = Stack(runs[0].step_config, states, self._devices, width, self._width == 1)
        return Team(runs, stack, self._hooks, self._compiling)
