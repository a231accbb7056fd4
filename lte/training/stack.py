"""Runs side by side in one compiled program. A single run is a stack of one."""

import dataclasses
import functools
import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from lte.data.batching import Batch
from lte.inference.answering.way import Way
from lte.inference.decode import Questions, primed_state
from lte.model import Carry, Network
from lte.model.numerics import jit_for
from lte.optimizers import soap
from lte.training.chips import Chip
from lte.training.step import Hyperparameters, StepConfig, Tally, TrainState, train_step


class BlockInputs(NamedTuple):
    """One run's steps from one check to the next. Every array has the step as its first axis."""

    batch: Batch
    hyper: Hyperparameters
    active: Any  # Whether the run takes the step.

    def with_rows_padded(self, multiple: int) -> "BlockInputs":
        """Adds rows that are not scored, and so add nothing to the gradient."""
        return self._replace(batch=Batch(*(_pad(x, 2, multiple) for x in self.batch)))


# The mesh has two axes, of which one is longer than 1: `runs` for a stack, `rows` for a lone run.
_RUNS = PartitionSpec("runs")
_STATES = TrainState(_RUNS, _RUNS, _RUNS, PartitionSpec("runs", "rows"), _RUNS)  # type: ignore[arg-type]
_STEPS = BlockInputs(PartitionSpec("runs", None, None, "rows"), _RUNS, _RUNS)  # type: ignore[arg-type]


def _vmap_runs(function: Callable, *stacked: Any) -> Any:
    """`vmap`, except that a lone run keeps plain matrix products, which are faster."""
    if any(len(leaf) > 1 for leaf in jax.tree.leaves(stacked)):
        return jax.vmap(function)(*stacked)
    return jax.tree.map(lambda x: x[None], function(*jax.tree.map(lambda x: x[0], stacked)))


def _shard(function: Callable, mesh: Mesh, in_specs: tuple, out_specs: Any) -> Callable:
    """Gives each device its share of the runs, or of a lone run's rows."""
    if mesh.size == 1:
        return function
    return jax.shard_map(
        function, mesh=mesh, in_specs=in_specs, out_specs=out_specs, check_vma=False
    )


def train_steps(
    config: StepConfig, mesh: Mesh, max_scored: int | None,
    states: TrainState, steps: BlockInputs, span: Array,
) -> TrainState:  # fmt: skip
    """Calls `train_step` for the steps [span[0], span[1]). Arrays have the run as first axis."""
    axis = config.rows_axis

    def loop(states: TrainState, steps: BlockInputs, span: Array) -> TrainState:
        def body(position: Array, states: TrainState) -> TrainState:
            batch, hyper, _ = jax.tree.map(lambda x: x[:, position], steps)
            step = functools.partial(train_step, config, position=position, max_scored=max_scored)
            return _vmap_runs(step, states, batch, hyper)

        if not axis:
            return lax.fori_loop(span[0], span[1], body, states)
        # Between calls every device has the whole state, so a checkpoint is the same on any number.
        whole = states.optimizer
        states = states._replace(
            optimizer=_vmap_runs(lambda own: soap.share_state(own, axis), whole)
        )
        states = lax.fori_loop(span[0], span[1], body, states)
        collect = functools.partial(soap.collect_state, axis_name=axis)
        return states._replace(optimizer=_vmap_runs(collect, states.optimizer, whole))

    return _shard(loop, mesh, (_STATES, _STEPS, PartitionSpec()), _STATES)(states, steps, span)


def scored_bound(steps: Sequence[BlockInputs], shards: int = 1) -> int | None:
    """Bounds the answer characters in a device's batch, by one of few sizes: each is compiled."""
    parts = [part for own in steps for part in np.split(own.batch.scored, shards, axis=2)]
    most = max(int(part.sum(axis=(1, 2)).max()) for part in parts)
    chars = parts[0][0].size
    return next((size for size in (chars // 4, chars // 2) if most <= size), None)


def prime(network: Network, mesh: Mesh, weights: dict, primers: Questions) -> Carry:
    """Returns the state in which each run's primer leaves its model."""
    for_all = functools.partial(_vmap_runs, functools.partial(primed_state, network))
    return _shard(for_all, mesh, (_RUNS, _RUNS), _RUNS)(weights, primers)


def decode(way: Way, mesh: Mesh, weights: dict, questions: Questions) -> Any:
    """Has each run's model answer its own questions."""
    for_all = functools.partial(_vmap_runs, way.decode)
    return _shard(for_all, mesh, (_RUNS, _RUNS), _RUNS)(weights, questions)


def _put(tree: Any, specs: Any, mesh: Mesh) -> Any:
    """Puts arrays on the devices as results come back, or the second call would compile again."""
    if mesh.size == 1:
        return jax.device_put(tree, mesh.devices.item())
    return jax.device_put(tree, jax.tree.map(lambda spec: NamedSharding(mesh, spec), specs))


def _pad(array: Any, axis: int, multiple: int) -> np.ndarray:
    """Adds zeros along an axis, up to a multiple."""
    widths = [(0, -size % multiple * (index == axis)) for index, size in enumerate(array.shape)]
    return np.pad(array, widths)


@jax.jit(donate_argnums=1)
def _where(active: Array, new: TrainState, old: TrainState) -> TrainState:
    return jax.tree.map(lambda a, b: jax.vmap(jnp.where)(active, a, b), new, old)


@jax.jit
def _are_finite(states: TrainState) -> Array:
    leaves = jax.tree.leaves((states.params, states.tally.loss))
    return jnp.stack([jnp.isfinite(x).reshape(len(x), -1).all(axis=1) for x in leaves]).all(axis=0)


_copy = jax.jit(lambda states: jax.tree.map(jnp.copy, states))


@jax.jit(static_argnums=0)
def _index(rows: int, states: TrainState, index: Array) -> TrainState:
    """Takes one run's state out of a stack, without the rows that pad it."""
    state = jax.tree.map(lambda x: x[index], states)
    return state._replace(carry=jax.tree.map(lambda x: x[:rows], state.carry))


class Stack:
    """Several runs' states on the devices, padded to `width` with copies of the last one.

    Args:
      config: The runs' step.
      states: Each run's state.
      devices: They share the runs out; or with `split_rows`, a lone run's rows.
      width: At least the number of states. Each width is compiled anew.
      split_rows: Whether this is a lone run.

    Rows are padded to suit the devices, with rows that are not scored.
    """

    def __init__(
        self,
        config: StepConfig,
        states: Sequence[TrainState],
        devices: Sequence[jax.Device],
        width: int = 0,
        split_rows: bool = False,
    ) -> None:
        width, self._chip = max(width, len(states)), Chip.of(devices[0])
        grid = np.array(devices)[None] if split_rows else np.array(devices)[:width, None]
        self.width, self._shards = math.ceil(width / len(grid)) * len(grid), grid.shape[1]
        self._mesh, self._check_mesh = (Mesh(own, ("runs", "rows")) for own in (grid, grid[:, :1]))
        self._config, self._count = config.on(self._chip, self.width // len(grid)), len(states)
        if self._shards > 1:
            self._config = dataclasses.replace(self._config, rows_axis="rows")
        self._row_multiple = self._shards * self._chip.row_multiple(config.network)
        pad_rows = functools.partial(jax.tree.map, lambda x: _pad(x, 0, self._row_multiple))
        states = [state._replace(carry=pad_rows(state.carry)) for state in jax.device_get(states)]
        self._states = self._to_devices(states, _STATES, self._mesh)
        self.max_scored: int | None = None  # Of the block. Each value is compiled anew.

    def _to_devices(self, trees: Sequence[Any], specs: Any, mesh: Mesh) -> Any:
        padded = [*trees, *[trees[-1]] * (self.width - len(trees))]
        return _put(jax.tree.map(lambda *leaves: np.stack(leaves), *padded), specs, mesh)

    def load(self, steps: Sequence[BlockInputs]) -> None:
        """Puts each run's block of steps on the devices."""
        steps = [own.with_rows_padded(self._row_multiple) for own in steps]
        self._steps = self._to_devices(steps, _STEPS, self._mesh)
        self._active = np.stack([own.active for own in steps])
        if self._config.network.skips_logits:
            self.max_scored = scored_bound(steps, self._shards)

    def train(self, start: int, stop: int) -> None:
        """Takes the steps [start, stop) of the block, and waits for them.

        A run is seldom inactive, so it takes the steps too and then gets its old state back.
        """
        compiled = jit_for(self._chip.platform, train_steps, (0, 1, 2), (3,))
        changes = np.flatnonzero(np.diff(self._active[:, start:stop]).any(axis=0)) + start + 1
        for span in itertools.pairwise([start, *changes, stop]):
            active = self._active[:, span[0]]
            old = None if active.all() else _copy(self._states)
            static = self._config, self._mesh, self.max_scored
            self._states = compiled(*static, self._states, self._steps, np.array(span, np.int32))
            if old is not None:
                active = self._to_devices(list(active), _RUNS, self._mesh)
                self._states = _where(active, self._states, old)
        jax.block_until_ready(self._states.tally)

    def tallies(self) -> list[Tally]:
        """Returns each run's sums since its last check."""
        return self.each(self._states.tally)

    def are_finite(self) -> Array:
        """Tells, for each run, whether its weights and its loss are all finite."""
        return _are_finite(self._states)

    def put(self, trees: Sequence[Any]) -> Any:
        """Puts each run's questions or primer on the devices, for `answer`."""
        return self._to_devices(trees, _RUNS, self._check_mesh)

    def answer(self, primers: Any, sets: Sequence[tuple[Way, Questions]]) -> list[Any]:
        """Starts every model on its own sets of questions. Any primer is read once for them all."""
        platform, mesh = self._chip.platform, self._check_mesh
        weights, start, decoded = _put(self._states.weights, _RUNS, mesh), None, []
        if primers is not None:
            network = self._chip.adapt(sets[0][0].network)
            start = jit_for(platform, prime, (0, 1))(network, mesh, weights, primers)
        for way, questions in sets:
            way = dataclasses.replace(way, network=self._chip.adapt(way.network))
            primed = questions._replace(start=start)
            decoded.append(jit_for(platform, decode, (0, 1))(way, mesh, weights, primed))
        return decoded

    def each(self, stacked: Any) -> list[Any]:
        """Waits for arrays that have the run as first axis, and returns each run's part."""
        stacked = jax.device_get(stacked)
        return [jax.tree.map(operator.itemgetter(index), stacked) for index in range(self._count)]

    def state(self, index: int) -> TrainState:
        """Copies one run's state, on that run's device. Later steps leave the copy alone."""
        shard, local_index = divmod(index, self.width // self._check_mesh.size)
        device, states = self._mesh.devices[shard, 0], self._states

        def on_device(array: Array) -> Array:
            return next(part.data for part in array.addressable_shards if part.device == device)

        if self._mesh.size > 1:
            states = jax.tree.map(on_device, states)
        if self._shards > 1:  # Only the carry is in parts.
            states = states._replace(carry=jax.device_get(self._states.carry))
        return _index(self._config.rows, states, np.int32(local_index))
