"""The paper's network: an embedding, LSTM layers and a linear output."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from lte.config.schema import ModelConfig
from lte.model import initial, lstm
from lte.model.products import product

Carry = tuple[lstm.State, ...]  # A state for each layer.


class Network(nn.Module):
    """Reads tokens and gives the logits of each one's successor."""

    config: ModelConfig
    vocabulary_size: int

    @nn.nowrap
    def zero_carry(self, rows: int) -> Carry:
        shape = rows, self.config.hidden_size
        return tuple((jnp.zeros(shape), jnp.zeros(shape)) for _ in range(self.config.num_layers))

    @nn.nowrap
    def shapes(self) -> dict[str, jax.ShapeDtypeStruct]:
        def declare() -> Any:
            tokens_TB = jnp.zeros((1, 1), jnp.uint8)
            return self.init(jax.random.key(0), self.zero_carry(1), tokens_TB, tokens_TB > 0)

        return jax.eval_shape(declare)["params"]

    @nn.nowrap
    def size(self) -> int:
        """The number of parameters."""
        return sum(shape.size for shape in jax.tree.leaves(self.shapes()))

    @nn.nowrap
    def init_params(self, seed: int) -> dict[str, Any]:
        """Parameters to train from. Flax's own `init` only declares them, as zeros."""
        rng, draw = np.random.default_rng(seed), initial.SCHEMES[self.config.init]
        return {
            name: draw(rng, name.rstrip("_0123456789"), shape.shape).astype(np.float32)
            for name, shape in sorted(self.shapes().items())
        }

    @nn.nowrap
    def read(
        self, params: dict[str, Array], carry: Carry, tokens_TB: Array, reset_TB: Array
    ) -> tuple[Carry, Array]:
        """Applies the network with these parameters."""
        with jax.default_matmul_precision(self.config.precision):
            return self.apply({"params": params}, carry, tokens_TB, reset_TB)  # type: ignore[return-value]

    def _parameter(self, role: str, *shape: int, layer: int | None = None) -> Array:
        name = role if layer is None else f"{role}_{layer}"
        value = self.param(name, nn.initializers.zeros, shape)
        rounded = self.config.dtype == "bfloat16" and len(shape) == 2
        return value.astype(jnp.bfloat16) if rounded else value

    @nn.compact
    def __call__(self, carry: Carry, tokens_TB: Array, reset_TB: Array) -> tuple[Carry, Array]:
        """Returns the state after the last token, and logits_TBV."""
        V, H = self.vocabulary_size, self.config.hidden_size
        keep_TB1 = 1.0 - reset_TB[..., None]
        below = self._parameter("embedding", V, H)
        states = []
        for index, state in enumerate(carry):
            inputs = product(below, self._parameter("input", H, 4 * H, layer=index))
            inputs += self._parameter("bias", 4 * H, layer=index)
            if index == 0:  # The whole vocabulary was projected once; each token picks its row.
                inputs = product(jax.nn.one_hot(tokens_TB, V), inputs.astype(below.dtype))
            weights_HG = self._parameter("recurrent", H, 4 * H, layer=index)
            state, below = lstm.layer(weights_HG, inputs, keep_TB1, state)
            if self.config.normalize:
                below *= jax.lax.rsqrt(jnp.mean(below**2, axis=-1, keepdims=True) + 1e-6)
            states.append(state)
        if self.config.readout == "gated":
            gates = product(below, self._parameter("readout_gates", H, 2 * H))
            value, gate = jnp.split(gates, 2, axis=-1)
            below += product(value * nn.silu(gate), self._parameter("readout", H, H))
        logits_TBV = product(below, self._parameter("output", H, V))
        return tuple(states), logits_TBV + self._parameter("output_bias", V)
