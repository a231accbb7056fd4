"""The paper's network with gated recurrent units (Cho et al., arXiv:1406.1078) for its cells."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array, lax

from lte.model.initializers import chrono, orthogonal
from lte.model.lstm import LSTM, Values


class GRU(LSTM):
    """A layer's state is its output h_BH. The gate r acts after the recurrent product."""

    @nn.nowrap
    def zero_carry(self, rows: int, length: int) -> tuple[Array, ...]:
        return tuple(h_BH for _, h_BH in super().zero_carry(rows, length))

    def layer(self, index: int, state: Array, below: Array, reset_TB: Array) -> tuple[Array, Array]:
        H = self.config.hidden_size
        bias_G = self.parameter(f"gru_bias_{index}", chrono(1, 0, 0), 3 * H)
        inputs_TBG = self.gate_inputs(index, below, bias_G)
        weights_HG = self.parameter(f"recurrent_{index}", orthogonal, H, 3 * H)

        def step(h_BH: Array, now: tuple[Array, Array]) -> tuple[Array, Values]:
            inputs_BG, reset_B = now
            h_BH = jnp.where(reset_B[:, None], 0, h_BH)
            x_z, x_r, x_n = jnp.split(inputs_BG, 3, axis=-1)
            h_z, h_r, h_n = jnp.split(self.matmul(h_BH, weights_HG), 3, axis=-1)
            z, r = nn.sigmoid(x_z + h_z), nn.sigmoid(x_r + h_r)
            n = jnp.tanh(x_n + r * h_n)
            h_BH = z * h_BH + (1 - z) * n
            return h_BH, {"update": z, "reset": r, "candidate": n, "hidden": h_BH}

        state, values = lax.scan(step, state, (inputs_TBG, reset_TB))
        self.sow("intermediates", f"gru_{index}", values)
        return state, values["hidden"]
