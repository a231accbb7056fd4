"""Gated recurrent units (Cho et al., arXiv:1406.1078) in place of the LSTM's cells."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array, lax

from lte.model.layered import Layered
from lte.model.products import product

States = tuple[Array, ...]  # h_BH of each layer.


def layer(
    weights_HG: Array, inputs_TBG: Array, reset_TB: Array, h_BH: Array
) -> tuple[Array, Array]:
    """Returns the final state and h_TBH. The gate r acts after the recurrent product."""

    def step(h_BH: Array, now: tuple[Array, Array]) -> tuple[Array, Array]:
        inputs_BG, reset_B = now
        h_BH = jnp.where(reset_B[:, None], 0, h_BH)
        x_z, x_r, x_n = jnp.split(inputs_BG, 3, axis=-1)
        h_z, h_r, h_n = jnp.split(product(h_BH, weights_HG), 3, axis=-1)
        z, r = nn.sigmoid(x_z + h_z), nn.sigmoid(x_r + h_r)
        h_BH = z * h_BH + (1 - z) * jnp.tanh(x_n + r * h_n)
        return h_BH, h_BH

    return lax.scan(step, h_BH, (inputs_TBG, reset_TB))


class GRU(Layered):
    @nn.nowrap
    def zero_carry(self, rows: int, length: int) -> States:
        shape = rows, self.config.hidden_size
        return tuple(jnp.zeros(shape) for _ in range(self.config.num_layers))

    def body(self, carry: States, tokens_TB: Array, reset_TB: Array) -> tuple[States, Array]:
        H, h_TBH, states = self.config.hidden_size, tokens_TB, list(carry)
        for index, h_BH in enumerate(carry):
            below = self.passed_up(h_TBH) if index else tokens_TB
            inputs_TBG = self.gate_inputs(below, index, gates=3, bias="gru_bias")
            weights_HG = self.parameter("recurrent", H, 3 * H, layer=index)
            states[index], h_TBH = layer(weights_HG, inputs_TBG, reset_TB, h_BH)
        return tuple(states), h_TBH
