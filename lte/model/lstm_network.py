"""The paper's network: an embedding, LSTM layers and a linear output."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from lte.model import lstm
from lte.model.layered import Layered, normalized

States = tuple[lstm.State, ...]  # One for each layer.


class LSTM(Layered):
    @nn.nowrap
    def zero_carry(self, rows: int, length: int) -> States:
        shape = rows, self.config.hidden_size
        return tuple((jnp.zeros(shape), jnp.zeros(shape)) for _ in range(self.config.num_layers))

    def layer(
        self, index: int, state: lstm.State, below: Array, reset_TB: Array
    ) -> tuple[lstm.State, Array]:
        H = self.config.hidden_size
        inputs_TBG = self.gate_inputs(below, index, gates=4)
        weights_HG = self.parameter("recurrent", H, 4 * H, layer=index)
        state, h_TBH = lstm.layer(weights_HG, inputs_TBG, 1.0 - reset_TB[..., None], state)
        return state, normalized(h_TBH) if self.config.normalize else h_TBH

    @nn.compact
    def __call__(self, carry: States, tokens_TB: Array, reset_TB: Array) -> tuple[States, Array]:
        below, states = tokens_TB, []
        for index, state in enumerate(carry):
            state, below = self.layer(index, state, below, reset_TB)
            states.append(state)
        return tuple(states), self.read_out(below)
