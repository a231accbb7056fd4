"""Whether the host keeps up: the real loop, beside a stand-in for a device of a given speed."""

import functools
import tempfile
import time
from collections.abc import Callable, Sequence
from typing import Any
from unittest import mock

import jax
import numpy as np

from lte import curriculum
from lte.config import RunConfig
from lte.data.loader import BlockData, DataSource
from lte.inference.decode import Answers
from lte.training import train, turns
from lte.training.run import Run
from lte.training.stack import Stack
from lte.training.step import StepConfig, Tally, TrainState

_TAKES_TURNS = turns.takes_turns


class _StandIn(Stack):
    """A stack whose steps only take their time. Its answers are all wrong, and cost nothing.

    The host's share of the work is real: it pads, stacks and copies every input.
    """

    def __init__(
        self, speed: float, busy: list, config: StepConfig, states: Sequence[TrainState], *rest: Any
    ) -> None:
        super().__init__(
            config, [own._replace(params={}, optimizer=(), average=None) for own in states], *rest
        )
        self._first_states, self._busy = states, busy
        self._step_seconds = self.width * config.rows * config.window / speed

    def train(self, start: int, stop: int) -> None:
        seconds = (stop - start) * self._step_seconds
        self._busy.append((time.perf_counter(), seconds))
        time.sleep(seconds)

    def tallies(self) -> list[Tally]:
        """Accuracy keeps rising, so that no level changes and the data can be made beforehand."""
        return [Tally(*np.array([1, len(self._busy), 10**6]))] * self._count

    def answer(self, primers: Any, sets: Sequence[tuple]) -> list[Any]:
        return [Answers(*[np.zeros(own.targets.shape, np.int32)] * 4) for _, own in sets]

    def state(self, index: int) -> TrainState:
        return self._first_states[index]


def _once_for_each_run(make_block: Callable) -> Callable:
    """Returns a `make_block` that makes a run's first block, and then gives that again."""
    made: dict[int, BlockData] = {}

    def again(source: DataSource, *request: Any) -> BlockData:
        if id(source) not in made:
            made[id(source)] = make_block(source, *request)
        return made[id(source)]

    return again


def keeping_up(configs: Sequence[RunConfig], seconds: float, speed: float) -> dict[str, float]:
    """Measures how long the device waits for loading, checks, logs and saves, after two blocks."""
    busy: list[tuple[float, float]] = []  # When each call to the device began, and its seconds.
    warm: list[int] = []  # The first call that counts.

    def should_stop() -> bool:
        if not warm and all(run.progress.step >= 2 * step.check_every for run in runs):
            warm.append(len(busy))
        return bool(warm) and len(busy) > warm[0] and busy[-1][0] - busy[warm[0]][0] > seconds

    def as_on_a_gpu(count: int, devices: Sequence[jax.Device]) -> bool:
        return _TAKES_TURNS(count, [mock.Mock(platform="gpu")])

    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.object(turns, "Stack", functools.partial(_StandIn, speed, busy)),
        mock.patch.object(turns, "takes_turns", as_on_a_gpu),
        mock.patch.object(DataSource, "make_block", _once_for_each_run(DataSource.make_block)),
    ):
        runs = [Run(config, f"{folder}/{index}") for index, config in enumerate(configs)]
        step = runs[0].step_config
        train.train_runs(runs, train.Hooks(should_stop), len(runs))
    began, took = np.transpose(busy[warm[0] :])
    share = took[:-1].sum() / (began[-1] - began[0])
    return {"chars_per_second": share * speed, "device_waits": 1 - share}


def data_cores(configs: Sequence[RunConfig], seconds: float, speed: float) -> dict[str, float]:
    """Measures the cores that would make these runs' data at this speed, at their last levels."""
    chars, spent = 0, 0.0
    for config in configs:
        run = Run(config, "unused")
        rule, target = config.curriculum, config.task.target
        shares = curriculum.probabilities(rule.strategy, target, target, rule.mix_fraction)
        began = time.process_time()
        chars += run.source.make_block(0, target, shares, run.leftover).block.batches.inputs.size
        spent += time.process_time() - began
    return {"chars_per_second": chars / spent, "cores_needed": speed * spent / chars}
