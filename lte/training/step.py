"""One training step, as pure functions of a state and a batch."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from lte import optimizers
from lte.config import RunConfig
from lte.data.batching import Batch
from lte.errors import UserError
from lte.model import Carry, Network
from lte.model.base import select
from lte.model.contract import check_shapes
from lte.model.fused import Fused
from lte.model.network import Params
from lte.training.chips import Chip
from lte.training.room import with_room_for_file
from lte.user_data.training_file import training_task

MAX_EXAMPLE_CHARS, MAX_BLOCK_CHARS = 30_000, 200_000_000


class Tally(NamedTuple):
    """Sums over the answer characters since the last check."""

    loss: Array
    correct: Array
    scored: Array


class TrainState(NamedTuple):
    """All of a run's arrays. Checkpoints store them under these names."""

    params: Params
    optimizer: Any
    average: Params | None  # The moving average of the parameters, if one is kept.
    carry: Carry | None  # What streams carry from one window to the next.
    tally: Tally

    @property
    def weights(self) -> Params:
        """The parameters that are evaluated and exported."""
        return self.params if self.average is None else self.average


class Hyperparameters(NamedTuple):
    """A step's settings that are arrays, so that they can change, and differ within a stack."""

    rate: Any
    clip_norm: Any
    weight_decay: Any
    average_decay: Any
    dropout_key: Any  # As raw data: the seed and the step.


@dataclasses.dataclass(frozen=True)
class StepConfig:
    """A step's settings that are compiled into it. Runs with equal ones can be stacked."""

    network: Network
    optimizer: optimizers.Builder
    refresh: str
    averages: bool
    layout: str
    rows: int
    window: int
    check_every: int
    unroll: int  # As `train.unroll` asks. `on` passes it to the network.
    rows_axis: str | None = None  # The mesh's axis that the rows are split over, if they are.

    @classmethod
    def of(cls, config: RunConfig) -> "StepConfig":
        """Takes the settings from a run's config, and checks its network and its sizes."""
        train, longest = config.train, sum(config.task.max_sizes(training_task(config.task)))
        if longest > MAX_EXAMPLE_CHARS:
            raise UserError(
                f"examples reach {longest:,} characters; the limit is {MAX_EXAMPLE_CHARS:,}"
            )
        if train.check_every * train.batch_size * max(train.window, longest) > MAX_BLOCK_CHARS:
            raise UserError(
                "train.check_every x train.batch_size x the characters of a row must be at most "
                f"{MAX_BLOCK_CHARS:,}"
            )
        # A packed row holds the longest example, whose last character is never an input.
        widens = train.layout == "packed" and not config.skips_long
        window = max(train.window, longest - 1) if widens else train.window
        network = Network.of(config.model, config.task.codec.vocabulary, Fused())
        network = with_room_for_file(network, training_task(config.task)).clone(training=True)
        network.limits.check_config(config)
        check_shapes(network, train.layout == "streams")
        return cls(
            network, optimizers.OPTIMIZERS[train.optimizer], train.refresh, train.average > 0,
            train.layout, train.batch_size, window, train.check_every, train.unroll,
        )  # fmt: skip

    def on(self, chip: Chip, runs: int = 1) -> "StepConfig":
        """Adapts the settings to a device that has so many runs."""
        unroll = self.unroll or chip.unroll(self.window, runs)
        return dataclasses.replace(self, network=chip.adapt(self.network, unroll))

    def make_optimizer(self) -> optax.GradientTransformationExtraArgs:
        """Creates the rule that turns a gradient into the direction of a step."""
        return optimizers.build(self.optimizer, self.network.config, self.refresh, self.rows_axis)


def init_state(config: StepConfig, params: Params) -> TrainState:
    """Creates the state before the first step."""
    return TrainState(
        params=params,
        optimizer=config.make_optimizer().init(params),
        average=params if config.averages else None,
        carry=config.network.zero_carry(config.rows) if config.layout == "streams" else None,
        tally=Tally(jnp.float32(0), jnp.int32(0), jnp.int32(0)),
    )


def loss_fn(
    params: Params,
    network: Network,
    carry: Carry,
    batch: Batch,
    max_scored: int | None = None,
    dropout_key: Array | None = None,
) -> tuple[Array, tuple[Carry, Tally]]:
    """Computes the answer characters' cross-entropy, summed over time and averaged over rows.

    Args:
      params: The parameters.
      network: The network that they belong to.
      carry: Its state before the batch.
      batch: Arrays of shape [time, row].
      max_scored: A bound on the batch's answer characters. Only so many logits are computed.
      dropout_key: Without one, dropout is off.

    Returns:
      The loss, and then the network's state after the batch with the batch's tally.
    """
    wanted_K = jnp.argsort(~batch.scored.ravel())[:max_scored] if max_scored else None
    carry, logits = network.read(params, carry, batch.inputs, batch.reset, wanted_K, dropout_key)
    targets, scored = select(batch.targets, wanted_K), select(batch.scored, wanted_K)
    truth = jax.nn.one_hot(targets, logits.shape[-1])
    total = jnp.sum(optax.softmax_cross_entropy(logits, truth) * scored)
    correct = (logits.argmax(-1) == targets) & scored
    return total / batch.inputs.shape[1], (carry, Tally(total, correct.sum(), scored.sum()))


def train_step(
    config: StepConfig,
    state: TrainState,
    batch: Batch,
    hyper: Hyperparameters,
    position: Array,
    max_scored: int | None = None,
) -> TrainState:
    """Trains on one batch, and returns the next state. `position` counts steps since a check."""
    network, streams = config.network, config.layout == "streams"
    rows = batch.inputs.shape[1]  # On this device, with any padding.
    carry = state.carry if streams else network.zero_carry(rows, config.window)
    key = jax.random.wrap_key_data(hyper.dropout_key, impl="threefry2x32")
    if config.rows_axis:
        key = jax.random.fold_in(key, jax.lax.axis_index(config.rows_axis))
    with jax.default_matmul_precision(network.config.precision):
        grad_fn = jax.grad(loss_fn, has_aux=True)
        gradient, (carry, tally) = grad_fn(state.params, network, carry, batch, max_scored, key)
        if rows != config.rows:  # The loss is to be a mean over the whole batch's real rows.
            gradient = optax.tree.scale(rows / config.rows, gradient)
        if config.rows_axis:
            gradient, tally = jax.lax.psum((gradient, tally), config.rows_axis)
        shrink = jnp.minimum(1, hyper.clip_norm / optax.tree.norm(gradient))
        direction, optimizer = config.make_optimizer().update(
            optax.tree.scale(shrink, gradient), state.optimizer, state.params, position=position
        )

    def descend(value: Array, direction: Array) -> Array:
        decay = hyper.weight_decay * value if value.ndim >= 2 else 0
        return value - hyper.rate * (direction + decay)

    params = jax.tree.map(descend, state.params, direction)
    average: Any = state.average
    if config.averages:
        average = optax.incremental_update(params, average, 1 - hyper.average_decay)
    # The tally starts afresh after each check.
    tally = jax.tree.map(lambda old, new: jnp.where(position > 0, old, 0) + new, state.tally, tally)
    return TrainState(params, optimizer, average, carry if streams else None, tally)
