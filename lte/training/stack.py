"""Runs side by side in one compiled program. A single run is a stack of one."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from lte.inference import decode
from lte.training.step import Learner, State, Steps, Tally

_RUNS = PartitionSpec("runs")


def _each_run(function: Callable, *stacked: Any) -> Any:
    """`vmap`, except that a lone run keeps plain matrix products, which are faster."""
    if len(jax.tree.leaves(stacked)[0]) > 1:
        return jax.vmap(function)(*stacked)
    return jax.tree.map(lambda x: x[None], function(*jax.tree.map(lambda x: x[0], stacked)))


def _on_devices(function: Callable, mesh: Mesh, *specs: PartitionSpec) -> Callable:
    """Gives each device its share of the runs. They never communicate."""
    if mesh.size == 1:
        return function
    return jax.shard_map(function, mesh=mesh, in_specs=specs, out_specs=_RUNS, check_vma=False)


class Loaded(NamedTuple):
    """A block of steps for every run, ready to be taken."""

    steps: Steps  # On the devices.
    active: np.ndarray  # [run, step], on the host.
    places: int | None  # For `Learner.loss`.


@functools.partial(jax.jit, static_argnums=(0, 1, 2), donate_argnums=3)
def advance_all(
    learner: Learner, mesh: Mesh, places: int | None, states: State, data: Steps, span: Array
) -> State:
    """Takes every run through the steps [span[0], span[1]) of the block."""

    def advance(states: State, data: Steps, span: Array) -> State:
        def step(position: Array, states: State) -> State:
            batch, knobs, _ = jax.tree.map(lambda x: x[:, position], data)
            one = functools.partial(learner.step, position=position, places=places)
            return _each_run(one, states, batch, knobs)

        return lax.fori_loop(span[0], span[1], step, states)

    return _on_devices(advance, mesh, _RUNS, _RUNS, PartitionSpec())(states, data, span)


@jax.jit
def _copy(states: State) -> State:
    return jax.tree.map(jnp.copy, states)


@functools.partial(jax.jit, donate_argnums=1)
def _where(active: Array, new: State, old: State) -> State:
    return jax.tree.map(lambda a, b: jax.vmap(jnp.where)(active, a, b), new, old)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _answer(learner: Learner, mesh: Mesh, weights: dict, questions: decode.Questions) -> Any:
    answer = functools.partial(_each_run, functools.partial(decode.answer, learner.network))
    return _on_devices(answer, mesh, _RUNS, _RUNS)(weights, questions)


@jax.jit
def _finite(states: State) -> Array:
    leaves = [*jax.tree.leaves(states.params), states.tally.loss]
    return jnp.stack([jnp.isfinite(x).reshape(len(x), -1).all(axis=1) for x in leaves]).all(axis=0)


@jax.jit
def _pick(states: State, index: Array) -> State:
    return jax.tree.map(lambda x: x[index], states)


def _unstack(tree: Any, count: int) -> list:
    tree = jax.device_get(tree)
    return [jax.tree.map(lambda x, i=index: x[i], tree) for index in range(count)]


class Stack:
    """The states of several runs on the devices. Places without a run repeat the last one."""

    def __init__(
        self, learner: Learner, states: Sequence[State], width: int, devices: Sequence[jax.Device]
    ) -> None:
        self._learner, self._count, self.width = learner, len(states), width
        self._mesh = Mesh(np.array(devices), ("runs",))
        # Results must come back placed as they went in, or the second call would compile again.
        self._placement = NamedSharding(self._mesh, _RUNS) if len(devices) > 1 else devices[0]
        self._states = self.put(jax.device_get(states))

    def put(self, trees: Sequence[Any]) -> Any:
        """Stacks a tree of host arrays for each run, and spreads the result over the devices."""
        padded = [*trees, *[trees[-1]] * (self.width - len(trees))]
        stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *padded)
        return jax.device_put(stacked, self._placement)

    def load(self, steps: Sequence[Steps]) -> Loaded:
        scored = max(int(own.batch.scored.sum(axis=(1, 2)).max()) for own in steps)
        on_devices = self.put(steps)
        return Loaded(on_devices, np.asarray(on_devices.active), self._learner.places_for(scored))

    def advance(self, block: Loaded, start: int, stop: int) -> None:
        """Starts the steps [start, stop), and does not wait for them.

        A run is seldom inactive, so it takes the steps too and then gets its old state back.
        """
        changes = np.flatnonzero(np.diff(block.active[:, start:stop]).any(axis=0)) + start + 1
        for span in itertools.pairwise([start, *changes, stop]):
            active = block.active[:, span[0]]
            old = None if active.all() else _copy(self._states)
            fixed = self._learner, self._mesh, block.places
            self._states = advance_all(*fixed, self._states, block.steps, np.array(span, np.int32))
            if old is not None:
                self._states = _where(jax.device_put(active, self._placement), self._states, old)

    def wait(self) -> None:
        jax.block_until_ready(self._states.tally)

    def answer(self, questions: Sequence[decode.Questions]) -> list[decode.Answers]:
        answers = _answer(self._learner, self._mesh, self._states.weights, self.put(questions))
        return _unstack(answers, self._count)

    def tallies(self) -> list[Tally]:
        return _unstack(self._states.tally, self._count)

    def finite(self) -> list[bool]:
        """Whether each run's loss and parameters are all finite."""
        return np.asarray(_finite(self._states))[: self._count].tolist()

    def state(self, index: int) -> State:
        """A copy of one run's state on that run's device, which later steps leave alone."""
        place, local = divmod(index, self.width // self._mesh.size)
        device = self._mesh.devices[place]

        def shard(array: Array) -> Array:
            return next(part.data for part in array.addressable_shards if part.device == device)

        return _pick(jax.tree.map(shard, self._states), np.int32(local))
