"""The paper's network: an embedding, LSTM layers and a linear output.

Stored models depend on `cell`, so another cell gets a network of its own, as in
`register_network("mine", functools.partial(LSTM, cell=mine))`. docs/extending.md has an example.
Array names end in their axes: T time, B row, H cell, G gate (4 x H), V vocabulary.
"""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jax import Array, lax

from lte.model.base import BaseNetwork
from lte.model.initializers import Initializer, chrono, fan_in, normal, orthogonal
from lte.model.numerics import matmul

State = tuple[Array, Array]  # A layer's memory c_BH and its output h_BH.
Values = dict[str, Array]  # What a cell computes, by name. `lte inspect` shows each.


def cell(gates_BG: Array, c_BH: Array, parameter: Callable | None = None) -> Values:
    """Computes a layer's next `cell` and `hidden` state from its raw gates and its old memory."""
    i, f, o, g = jnp.split(gates_BG, 4, axis=-1)
    i, f, o, g = nn.sigmoid(i), nn.sigmoid(f), nn.sigmoid(o), jnp.tanh(g)
    c_BH = f * c_BH + i * g
    h_BH = o * jnp.tanh(c_BH)
    return {"input": i, "forget": f, "output": o, "candidate": g, "cell": c_BH, "hidden": h_BH}


def scan(
    cell: Callable, weights_HG: Array, inputs_TBG: Array, reset_TB: Array, state: State
) -> tuple[State, Values]:
    """Runs a cell over time, and returns the final state and the cell's values, each [T, B, H].

    The gates are `inputs_TBG` plus the previous output times `weights_HG`. Where `reset_TB` is
    true, the state is zeroed first. Training runs `Fused.scan`, which computes the same.
    """

    def step(state: State, now: tuple[Array, Array]) -> tuple[State, Values]:
        inputs_BG, reset_B = now
        c_BH, h_BH = (jnp.where(reset_B[:, None], 0, part) for part in state)
        values = cell(inputs_BG + matmul(h_BH, weights_HG), c_BH)
        return (values["cell"], values["hidden"]), values

    return lax.scan(step, state, (inputs_TBG, reset_TB))


class LSTM(BaseNetwork):
    """Maps a carry and tokens_TB to the next carry and logits_TBV: see `network.Architecture`.

    Attributes:
      cell: As above. For parameters of its own, it calls `parameter(name, initializer, *shape)`.
    """

    cell: Callable[..., Values] = cell

    @nn.nowrap
    def zero_carry(self, rows: int, length: int) -> Any:
        """Returns each layer's state before the first token."""
        shape = rows, self.config.hidden_size
        return tuple((jnp.zeros(shape), jnp.zeros(shape)) for _ in range(self.config.num_layers))

    def gate_inputs(self, index: int, below: Array, bias_G: Array) -> Array:
        """Computes the part of a layer's gates that comes from below: tokens_TB, or h_TBH."""
        V, H = self.vocabulary_size, self.config.hidden_size
        weights_HG = self.parameter(f"input_{index}", fan_in(), H, len(bias_G))
        if index > 0:
            return self.affine(self.dropout(below), weights_HG, bias_G)
        # It is cheaper to project the whole embedding table, and then look each token up.
        table_VG = self.affine(self.parameter("embedding", normal, V, H), weights_HG, bias_G)
        return self.look_up(table_VG, below)

    def cell_of(self, index: int, gates_BG: Array, c_BH: Array) -> Callable[[Array, Array], Values]:
        """Returns a layer's cell. It is tried once, since no parameter can be made in a scan."""
        declared: dict[str, Array] = {}

        def parameter(name: str, initializer: Initializer, *shape: int) -> Array:
            if name not in declared:
                declared[name] = self.parameter(f"{name}_{index}", initializer, *shape)
            return declared[name]

        self.cell(gates_BG, c_BH, parameter)
        return lambda gates_BG, c_BH: self.cell(gates_BG, c_BH, parameter)

    def recur(
        self, index: int, cell: Callable, inputs_TBG: Array, reset_TB: Array, state: State
    ) -> tuple[State, Array]:
        """Scans a cell with a layer's recurrent weights, and returns the state and h_TBH."""
        H, G = self.config.hidden_size, inputs_TBG.shape[-1]
        weights_HG = self.parameter(f"recurrent_{index}", orthogonal, H, G)
        run = self.fused.scan if self.fused else scan
        state, values = run(cell, weights_HG, inputs_TBG, reset_TB, state)
        self.sow("intermediates", f"lstm_{index}", values)
        return state, values["hidden"]

    def layer(self, index: int, state: Any, below: Array, reset_TB: Array) -> tuple[Any, Array]:
        """Runs one layer over time, and returns its final state and h_TBH."""
        bias_G = self.parameter(f"bias_{index}", chrono(-1, 1, 0, 0), 4 * self.config.hidden_size)
        inputs_TBG = self.gate_inputs(index, below, bias_G)
        cell = self.cell_of(index, inputs_TBG[0], state[0])
        return self.recur(index, cell, inputs_TBG, reset_TB, state)

    def layers(self, carry: Any, tokens_TB: Array, reset_TB: Array) -> tuple[Any, Array]:
        """Runs each layer on the output of the one below, and returns the top one's h_TBH."""
        h_TBH, states = tokens_TB, list(carry)
        for index, state in enumerate(carry):
            below = self.maybe_normalize(h_TBH) if index > 0 else tokens_TB
            states[index], h_TBH = self.layer(index, state, below, reset_TB)
        return tuple(states), h_TBH

    @nn.compact
    def __call__(
        self, carry: Any, tokens_TB: Array, reset_TB: Array, wanted_K: Array | None = None
    ) -> tuple[Any, Array]:
        carry, h_TBH = self.layers(carry, tokens_TB, reset_TB)
        return carry, self.logits(h_TBH, wanted_K)
