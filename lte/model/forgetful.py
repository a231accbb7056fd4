"""An LSTM cell with no memory but its output. `by_place` and `pushdown` use it for carries."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from lte.model.lstm import Values


def forgetful_cell(gates_BG: Array, c_BH: Array) -> Values:
    """An LSTM cell whose forget gate is shut. It can pass a carry on, but cannot count."""
    i, o, g = jnp.split(gates_BG, 3, axis=-1)
    i, f, o, g = nn.sigmoid(i), jnp.zeros_like(c_BH), nn.sigmoid(o), jnp.tanh(g)
    c_BH = i * g
    h_BH = o * jnp.tanh(c_BH)
    return {"input": i, "forget": f, "output": o, "candidate": g, "cell": c_BH, "hidden": h_BH}
