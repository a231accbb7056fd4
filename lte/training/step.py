"""One run's state and one step of it, as pure functions."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from lte import optimizers
from lte.config import RunConfig
from lte.data.batching import Batch
from lte.model import Carry, Network
from lte.model.contract import check_shapes
from lte.model.layered import pick
from lte.model.network import Params


class Tally(NamedTuple):
    """Sums over the answer characters since the last check."""

    loss: Array
    correct: Array
    scored: Array


class State(NamedTuple):
    params: Params
    optimizer: Any
    average: Params | None  # The moving average of the parameters, if one is kept.
    carry: Carry | None  # What streams carry from one window to the next.
    tally: Tally

    @property
    def weights(self) -> Params:
        """The parameters that are evaluated and exported."""
        return self.params if self.average is None else self.average


class Knobs(NamedTuple):
    """A step's settings. They are arrays, so they can change, and differ within a stack."""

    rate: Any
    clip_norm: Any
    weight_decay: Any
    average: Any


class Steps(NamedTuple):
    """The steps from one check to the next. Every array has the step as its first axis."""

    batch: Batch
    knobs: Knobs
    active: Any  # Whether the run takes the step.


@dataclasses.dataclass(frozen=True)
class Learner:
    """Everything that the compiled step depends on. Runs with equal learners can be stacked."""

    network: Network
    optimizer: str
    refresh: str
    averages: bool
    layout: str
    rows: int
    window: int
    check_every: int

    @classmethod
    def of(cls, config: RunConfig) -> "Learner":
        train, window = config.train, config.train.window
        if train.layout == "packed":  # An example's last character is never an input.
            window = max(window, config.task.max_chars - 1)
        network = Network(config.model, len(config.task.codec.vocabulary))
        check_shapes(network, train.layout == "streams")
        return cls(
            network, train.optimizer, train.refresh, train.average > 0, train.layout,
            train.batch_size, window, train.check_every,
        )  # fmt: skip

    @property
    def _direction(self) -> optax.GradientTransformationExtraArgs:
        return optimizers.direction(self.optimizer, self.network.config.hidden_size, self.refresh)

    def init(self, params: Params) -> State:
        return State(
            params,
            self._direction.init(params),
            params if self.averages else None,
            self.network.zero_carry(self.rows) if self.layout == "streams" else None,
            Tally(jnp.float32(0), jnp.int32(0), jnp.int32(0)),
        )

    def places_for(self, scored: int) -> int | None:
        """Room for this many scored positions in a step: one of few sizes, as each is compiled."""
        sizes = (self.rows * self.window // parts for parts in (4, 2))
        return next((size for size in sizes if scored <= size), None)

    def loss(
        self, params: Params, carry: Carry, batch: Batch, places: int | None = None
    ) -> tuple[Array, tuple[Carry, Tally]]:
        """Cross-entropy of the answer characters, summed over the window, per row.

        The read-out runs on `places` positions, the scored ones first; by default on all.
        """
        places_K = jnp.argsort(~batch.scored.ravel())[:places] if places else None
        carry, logits = self.network.read(params, carry, batch.inputs, batch.reset, places_K)
        targets, scored = pick(batch.targets, places_K), pick(batch.scored, places_K)
        truth = jax.nn.one_hot(targets, logits.shape[-1])
        total = jnp.sum(optax.softmax_cross_entropy(logits, truth) * scored)
        correct = (logits.argmax(-1) == targets) & scored
        return total / self.rows, (carry, Tally(total, correct.sum(), scored.sum()))

    def step(
        self, state: State, batch: Batch, knobs: Knobs, position: Array, places: int | None = None
    ) -> State:
        """Trains on one batch. `position` counts the steps since the last check."""
        carry = state.carry
        if self.layout == "packed":
            carry = self.network.zero_carry(self.rows, self.window)
        with jax.default_matmul_precision(self.network.config.precision):
            gradient_of = jax.grad(self.loss, has_aux=True)
            gradient, (carry, tally) = gradient_of(state.params, carry, batch, places)
            shrink = jnp.minimum(1, knobs.clip_norm / optax.tree.norm(gradient))
            direction, optimizer = self._direction.update(
                optax.tree.scale(shrink, gradient), state.optimizer, state.params, position=position
            )

        def move(value: Array, direction: Array) -> Array:
            decay = knobs.weight_decay * value if value.ndim >= 2 else 0
            return value - knobs.rate * (direction + decay)

        params = jax.tree.map(move, state.params, direction)
        return State(
            params,
            optimizer,
            state.average and optax.incremental_update(params, state.average, 1 - knobs.average),  # type: ignore[arg-type]
            carry if self.layout == "streams" else None,
            jax.tree.map(lambda old, new: jnp.where(position, old, 0) + new, state.tally, tally),
        )
