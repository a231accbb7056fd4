"""The paper's network: an embedding, LSTM layers and a linear output."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from lte.config.schema import ModelConfig
from lte.model import lstm

Carry = tuple[lstm.State, ...]  # A state for each layer.


def _uniform(key: Array, shape: tuple[int, ...]) -> Array:
    return jax.random.uniform(key, shape, minval=-0.08, maxval=0.08)


def _orthogonal_gates(key: Array, shape: tuple[int, int]) -> Array:
    gates = nn.initializers.orthogonal()
    return jnp.hstack([gates(k, (shape[0], shape[0])) for k in jax.random.split(key, 4)])


def _chrono(key: Array, shape: tuple[int]) -> Array:
    """Biases that give the cells memories of 1 to 20 characters (arXiv:1804.11188)."""
    forget = jnp.log(jax.random.uniform(key, (shape[0] // 4,), minval=1, maxval=20))
    return jnp.concatenate([-forget, forget, jnp.zeros(shape[0] // 2)])


_SCALED = {
    "embedding": nn.initializers.normal(1.0),
    "input": nn.initializers.variance_scaling(1.0, "fan_in", "normal"),
    "recurrent": _orthogonal_gates,
    "bias": _chrono,
    "readout_gates": nn.initializers.variance_scaling(1.0, "fan_in", "normal"),
    "readout": nn.initializers.variance_scaling(0.1, "fan_in", "normal"),
    "output": nn.initializers.variance_scaling(0.1, "fan_in", "normal"),
    "output_bias": nn.initializers.zeros,
}


class Network(nn.Module):
    """Reads tokens and gives the logits of each one's successor."""

    config: ModelConfig
    vocabulary_size: int

    @nn.nowrap
    def zero_carry(self, rows: int) -> Carry:
        shape = rows, self.config.hidden_size
        return tuple((jnp.zeros(shape), jnp.zeros(shape)) for _ in range(self.config.num_layers))

    @nn.nowrap
    def init_params(self, key: Array) -> dict[str, Array]:
        tokens_TB = jnp.zeros((1, 1), jnp.uint8)
        return dict(self.init(key, self.zero_carry(1), tokens_TB, tokens_TB > 0)["params"])

    @nn.nowrap
    def read(
        self, params: dict[str, Array], carry: Carry, tokens_TB: Array, reset_TB: Array
    ) -> tuple[Carry, Array]:
        """Applies the network with these parameters."""
        return self.apply({"params": params}, carry, tokens_TB, reset_TB)  # type: ignore[return-value]

    def _parameter(self, role: str, *shape: int, layer: int | None = None) -> Array:
        name = role if layer is None else f"{role}_{layer}"
        value = self.param(name, _SCALED[role] if self.config.init == "scaled" else _uniform, shape)
        return value.astype(self.config.dtype) if len(shape) == 2 else value

    @nn.compact
    def __call__(self, carry: Carry, tokens_TB: Array, reset_TB: Array) -> tuple[Carry, Array]:
        """Returns the state after the last token, and logits_TBV."""
        V, H = self.vocabulary_size, self.config.hidden_size
        keep_TB1 = 1.0 - reset_TB[..., None]
        below = self._parameter("embedding", V, H)
        states = []
        for index, state in enumerate(carry):
            inputs = lstm.product(below, self._parameter("input", H, 4 * H, layer=index))
            inputs += self._parameter("bias", 4 * H, layer=index)
            if index == 0:  # The whole vocabulary was projected once; each token picks its row.
                inputs = lstm.product(jax.nn.one_hot(tokens_TB, V), inputs.astype(below.dtype))
            weights_HG = self._parameter("recurrent", H, 4 * H, layer=index)
            state, below = lstm.layer(weights_HG, inputs, keep_TB1, state)
            if self.config.normalize:
                below *= jax.lax.rsqrt(jnp.mean(below**2, axis=-1, keepdims=True) + 1e-6)
            states.append(state)
        if self.config.readout == "gated":
            gates = lstm.product(below, self._parameter("readout_gates", H, 2 * H))
            value, gate = jnp.split(gates, 2, axis=-1)
            below += lstm.product(value * nn.silu(gate), self._parameter("readout", H, H))
        logits_TBV = lstm.product(below, self._parameter("output", H, V))
        return tuple(states), logits_TBV + self._parameter("output_bias", V)
