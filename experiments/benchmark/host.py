"""Whether the host keeps up: the real loop, beside a stand-in for a device of a given speed."""

import functools
import tempfile
import time
from collections.abc import Sequence
from typing import Any
from unittest import mock

import jax
import numpy as np
import psutil

from lte.config import RunConfig
from lte.inference import decode
from lte.training import roster
from lte.training.checks import Record
from lte.training.loop import train_stack
from lte.training.run import Run
from lte.training.step import Learner, State, Steps, Tally


class _StandIn:
    """Has the methods of `Stack`. Steps take their time and change nothing; answers are free."""

    def __init__(
        self, speed: float, learner: Learner, states: Sequence[State], width: int, devices: Any
    ) -> None:
        self.width, self._state = width, jax.device_get(states[0])
        self._step_seconds = width * learner.rows * learner.window / speed
        self._free_at = 0.0

    def load(self, steps: Sequence[Steps]) -> None:
        jax.tree.map(lambda *leaves: np.stack(leaves), *steps)

    def advance(self, block: None, start: int, stop: int) -> None:
        self._free_at = time.perf_counter() + (stop - start) * self._step_seconds

    def wait(self) -> None:
        time.sleep(max(0, self._free_at - time.perf_counter()))

    def answer(self, questions: Sequence[decode.Questions]) -> list[decode.Answers]:
        jax.tree.map(lambda *leaves: np.stack(leaves), *questions)
        wrong = np.zeros_like(questions[0].answers)
        return [decode.Answers(wrong, wrong, wrong, wrong)] * len(questions)

    def tallies(self) -> list[Tally]:
        return [self._state.tally] * self.width

    def finite(self) -> list[bool]:
        return [True] * self.width

    def state(self, index: int) -> State:
        return self._state


class _Clock(roster.Watcher):
    """Notes the time, and the processor time of all our processes, at the end of each block."""

    def __init__(self, last: Run, seconds: float) -> None:
        self._last, self.marks = last, list[tuple[float, float]]()
        super().__init__(lambda: len(self.marks) > 1 and np.ptp(self.marks, axis=0)[0] > seconds)

    def checked(self, run: Run, record: Record, state: State) -> None:
        if run is self._last:
            processes = psutil.Process(), *psutil.Process().children()
            self.marks.append((time.perf_counter(), sum(sum(p.cpu_times()[:2]) for p in processes)))


def keeping_up(configs: Sequence[RunConfig], speed: float, seconds: float) -> dict[str, float]:
    """Times whole blocks after the first, with their data, checks and saves."""
    stand_in, device = functools.partial(_StandIn, speed), mock.Mock(platform="gpu")
    with tempfile.TemporaryDirectory() as folder, mock.patch.object(roster, "Stack", stand_in):
        runs = [Run(config, f"{folder}/{index}") for index, config in enumerate(configs)]
        clock = _Clock(runs[-1], seconds)
        train_stack(runs, clock, len(runs), [device])
    learner, (wall, busy) = runs[0].learner, np.ptp(clock.marks, axis=0)
    chars = (len(clock.marks) - 1) * len(runs) * learner.check_every * learner.rows * learner.window
    return {
        "chars_per_second": chars / wall,
        "device_waits": 1 - chars / speed / wall,
        "cores_needed": busy / (chars / speed),
    }
