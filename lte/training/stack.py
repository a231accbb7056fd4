"""Runs side by side in one compiled program, under `vmap`. A single run is a stack of one."""

import contextlib
import functools
import itertools
import math
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from lte.data.batching import Batch
from lte.inference import decode
from lte.training.step import Hyperparameters, StepConfig, TrainState, train_step

_RUNS = PartitionSpec("runs")


class Steps(NamedTuple):
    """One run's steps from one check to the next. Every array has the step as its first axis."""

    batch: Batch
    hyper: Hyperparameters
    active: Any  # Whether the run takes the step.


def _vmap_runs(function: Callable, *stacked: Any) -> Any:
    """`vmap`, except that a lone run keeps plain matrix products, which are faster."""
    if len(jax.tree.leaves(stacked)[0]) > 1:
        return jax.vmap(function)(*stacked)
    return jax.tree.map(lambda x: x[None], function(*jax.tree.map(lambda x: x[0], stacked)))


def _shard_runs(function: Callable, mesh: Mesh, *specs: PartitionSpec) -> Callable:
    """Gives each device its share of the runs. They never communicate."""
    if mesh.size == 1:
        return function
    return jax.shard_map(function, mesh=mesh, in_specs=specs, out_specs=_RUNS, check_vma=False)


@jax.jit(static_argnums=(0, 1, 2), donate_argnums=3)
def train_steps(
    config: StepConfig, mesh: Mesh, max_scored: int | None,
    states: TrainState, steps: Steps, span: Array,
) -> TrainState:  # fmt: skip
    """Calls `train_step` for the steps [span[0], span[1]). Arrays have the run as first axis."""

    def loop(states: TrainState, steps: Steps, span: Array) -> TrainState:
        def body(position: Array, states: TrainState) -> TrainState:
            batch, hyper, _ = jax.tree.map(lambda x: x[:, position], steps)
            step = functools.partial(train_step, config, position=position, max_scored=max_scored)
            return _vmap_runs(step, states, batch, hyper)

        return lax.fori_loop(span[0], span[1], body, states)

    return _shard_runs(loop, mesh, _RUNS, _RUNS, PartitionSpec())(states, steps, span)


def scored_bound(steps: Sequence[Steps]) -> int | None:
    """Bounds the answer characters in any one batch, by one of few sizes, as each is compiled."""
    most = max(int(own.batch.scored.sum(axis=(1, 2)).max()) for own in steps)
    sizes = (steps[0].batch.scored[0].size // parts for parts in (4, 2))
    return next((size for size in sizes if most <= size), None)


@jax.jit(static_argnums=(0, 1, 2))
def _answer(config: StepConfig, mesh: Mesh, trace_only: bool, weights: dict, questions: Any) -> Any:
    answer_one = functools.partial(decode.answer, config.network, trace_only)
    answer = functools.partial(_vmap_runs, answer_one)
    return _shard_runs(answer, mesh, _RUNS, _RUNS)(weights, questions)


@jax.jit(donate_argnums=1)
def _where(active: Array, new: TrainState, old: TrainState) -> TrainState:
    return jax.tree.map(lambda a, b: jax.vmap(jnp.where)(active, a, b), new, old)


_copy = jax.jit(lambda states: jax.tree.map(jnp.copy, states))
_index = jax.jit(lambda states, index: jax.tree.map(lambda x: x[index], states))


class Stack:
    """Several runs' states on the devices, padded to `width` with copies of the last one."""

    def __init__(
        self,
        config: StepConfig,
        states: Sequence[TrainState],
        devices: Sequence[jax.Device],
        old_width: int = 0,
    ) -> None:
        # A new width means compiling again, so a stack that loses runs shrinks only by halves.
        width = old_width if old_width >= len(states) > old_width / 2 else len(states)
        devices = devices[:width]
        self.width = math.ceil(width / len(devices)) * len(devices)
        self._config, self._count = config.on(devices[0].platform), len(states)
        self._mesh = Mesh(np.array(devices), ("runs",))
        # Results must come back placed as they went in, or the second call would compile again.
        self._sharding = NamedSharding(self._mesh, _RUNS) if len(devices) > 1 else devices[0]
        self._states = self._to_devices(jax.device_get(states))
        self._called: set[Any] = set()
        self.compile_seconds = 0.0  # Of all the first calls, which compile.

    @contextlib.contextmanager
    def _timing_first(self, call: Any) -> Iterator[None]:
        began = time.monotonic()
        yield
        self.compile_seconds += 0 if call in self._called else time.monotonic() - began
        self._called.add(call)

    def _to_devices(self, trees: Sequence[Any]) -> Any:
        padded = [*trees, *[trees[-1]] * (self.width - len(trees))]
        stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *padded)
        return jax.device_put(stacked, self._sharding)

    def load(self, steps: Sequence[Steps]) -> None:
        """Puts each run's block of steps on the devices."""
        self._steps, self._max_scored = self._to_devices(steps), scored_bound(steps)
        self._active = np.asarray(self._steps.active)

    def train(self, start: int, stop: int) -> None:
        """Takes the steps [start, stop) of the block, and waits for them.

        A run is seldom inactive, so it takes the steps too and then gets its old state back.
        """
        changes = np.flatnonzero(np.diff(self._active[:, start:stop]).any(axis=0)) + start + 1
        for span in itertools.pairwise([start, *changes, stop]):
            active = self._active[:, span[0]]
            old = None if active.all() else _copy(self._states)
            static = self._config, self._mesh, self._max_scored
            with self._timing_first(self._max_scored):
                self._states = train_steps(
                    *static, self._states, self._steps, np.array(span, np.int32)
                )
            if old is not None:
                self._states = _where(jax.device_put(active, self._sharding), self._states, old)
        jax.block_until_ready(self._states.tally)

    def answer(
        self, questions: Sequence[decode.Questions], trace_only: bool
    ) -> list[decode.Answers]:
        """Has each run's model answer its own questions: see `decode.answer`."""
        inputs = trace_only, self._states.weights, self._to_devices(questions)
        with self._timing_first("answer"):
            on_devices = _answer(self._config, self._mesh, *inputs)
        answers = jax.device_get(on_devices)
        return [jax.tree.map(lambda x, i=index: x[i], answers) for index in range(self._count)]

    def state(self, index: int) -> TrainState:
        """Copies one run's state, on that run's device. Later steps leave the copy alone."""
        shard, local_index = divmod(index, self.width // self._mesh.size)
        device = self._mesh.devices[shard]

        def on_device(array: Array) -> Array:
            return next(part.data for part in array.addressable_shards if part.device == device)

        return _index(jax.tree.map(on_device, self._states), np.int32(local_index))
