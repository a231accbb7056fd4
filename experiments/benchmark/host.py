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
from lte.training import train
from lte.training.run import Run
from lte.training.stack import BlockInputs
from lte.training.step import StepConfig, TrainState


class _StandIn:
    """Has the methods of `Stack`. Steps take their time and change nothing; answers are free."""

    def __init__(
        self, speed: float, config: StepConfig, states: Sequence[TrainState], *others: Any
    ) -> None:
        self.width, self._state = len(states), states[0]
        self.compile_seconds = 0.0
        self._step_seconds = self.width * config.rows * config.window / speed

    def load(self, steps: Sequence[BlockInputs]) -> None:
        jax.tree.map(lambda *leaves: np.stack(leaves), *steps)

    def train(self, start: int, stop: int) -> None:
        time.sleep((stop - start) * self._step_seconds)

    def losses(self) -> list[float]:
        return [0.0] * self.width

    def decode(self, way: Any, questions: Sequence[decode.Questions]) -> list[decode.Answers]:
        jax.tree.map(lambda *leaves: np.stack(leaves), *questions)
        wrong = np.zeros_like(questions[0].targets)
        return [decode.Answers(wrong, wrong, wrong, wrong)] * len(questions)

    def state(self, index: int) -> TrainState:
        return self._state


def keeping_up(configs: Sequence[RunConfig], seconds: float, speed: float) -> dict[str, float]:
    """Times whole blocks after the first, with their data, checks and saves."""
    marks: list[tuple[float, float]] = []  # The time, and all our processes' processor time.

    def on_check(run: Run, metrics: dict) -> None:
        if run is runs[-1]:
            processes = psutil.Process(), *psutil.Process().children()
            marks.append((time.perf_counter(), sum(sum(p.cpu_times()[:2]) for p in processes)))

    def should_stop() -> bool:
        return len(marks) > 1 and marks[-1][0] - marks[0][0] > seconds

    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.object(train, "Stack", functools.partial(_StandIn, speed)),
        mock.patch.object(train, "_all_finite", lambda tree: True),  # The device's work.
    ):
        runs = [Run(config, f"{folder}/{index}") for index, config in enumerate(configs)]
        hooks = train.Hooks(should_stop, on_check=on_check)
        train.train_runs(runs, hooks, len(runs), [mock.Mock(platform="gpu")])
    step, (wall, busy) = runs[0].step_config, np.ptp(marks, axis=0)
    chars = (len(marks) - 1) * len(runs) * step.check_every * step.rows * step.window
    return {
        "chars_per_second": chars / wall,
        "device_waits": 1 - chars / speed / wall,
        "cores_needed": busy / (chars / speed),
    }
