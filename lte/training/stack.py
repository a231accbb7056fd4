"""Runs side by side in one compiled program. A single run is a stack of one."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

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


@functools.partial(jax.jit, static_argnums=(0, 1), donate_argnums=2)
def _advance(learner: Learner, mesh: Mesh, states: State, data: Steps, span: Array) -> State:
    def advance(states: State, data: Steps, span: Array) -> State:
        def step(position: Array, old: State) -> State:
            batch, knobs, active = jax.tree.map(lambda x: x[:, position], data)
            new = _each_run(functools.partial(learner.step, position=position), old, batch, knobs)
            if mesh.size == len(active) == 1:  # A lone run is never asked for an inactive step.
                return new
            return jax.tree.map(lambda a, b: jax.vmap(jnp.where)(active, a, b), new, old)

        return lax.fori_loop(span[0], span[1], step, states)

    return _on_devices(advance, mesh, _RUNS, _RUNS, PartitionSpec())(states, data, span)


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

    def advance(self, data: Steps, start: int, stop: int) -> None:
        """Starts the steps [start, stop) of what `put` returned, and does not wait for them."""
        span = np.array([start, stop], np.int32)
        self._states = _advance(self._learner, self._mesh, self._states, data, span)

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
