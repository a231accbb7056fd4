"""The paper's network: an embedding, LSTM layers and a linear output."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from lte.model import lstm
from lte.model.layered import Layered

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
        return lstm.layer(weights_HG, inputs_TBG, 1.0 - reset_TB[..., None], state)

    def body(self, carry: States, tokens_TB: Array, reset_TB: Array) -> tuple[States, Array]:
        h_TBH, states = tokens_TB, list(carry)
        for index, state in enumerate(carry):
            below = self.passed_up(h_TBH) if index else tokens_TB
            states[index], h_TBH = self.layer(index, state, below, reset_TB)
        return tuple(states), h_TBH
