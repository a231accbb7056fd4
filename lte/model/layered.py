"""What the bundled networks share: their parameters, the embedding and the read-out."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from lte.config.schema import ModelConfig
from lte.model import initial
from lte.model.attention import Cache, attend
from lte.model.products import look_up, product, stored_product


def normalized(x: Array) -> Array:
    """Scaled to a root mean square of one."""
    return x * jax.lax.rsqrt(jnp.mean(x**2, axis=-1, keepdims=True) + 1e-6)


def pick(x_TB: Array, places_K: Array | None) -> Array:
    """The entries at these distinct places of the flattened first two axes; by default, all."""
    if places_K is None:
        return x_TB
    flat = x_TB.reshape(-1, *x_TB.shape[2:])
    return flat.at[places_K].get(unique_indices=True, mode="promise_in_bounds")


class Layered(nn.Module):
    """Parameters are named `ROLE` or `ROLE_LAYER`, and `initial` draws each by its role."""

    config: ModelConfig
    vocabulary_size: int

    @nn.nowrap
    def init_params(self, seed: int, shapes: dict[str, Any]) -> dict[str, Any]:
        rng, draw = np.random.default_rng(seed), initial.SCHEMES[self.config.init]
        return {
            name: draw(rng, name.rstrip("_0123456789"), shape.shape).astype(np.float32)
            for name, shape in sorted(shapes.items())
        }

    def parameter(self, role: str, *shape: int, layer: int | None = None) -> Array:
        name = role if layer is None else f"{role}_{layer}"
        value = self.param(name, nn.initializers.zeros, shape)
        rounded = self.config.dtype == "bfloat16" and len(shape) == 2
        return value.astype(jnp.bfloat16) if rounded else value

    def gate_inputs(self, below: Array, layer: int, gates: int, bias: str = "bias") -> Array:
        """The part of a recurrent layer's gates that comes from below: tokens_TB, or h_TBH."""
        V, H = self.vocabulary_size, self.config.hidden_size
        weights = self.parameter("input", H, gates * H, layer=layer)
        source = below.astype(weights.dtype) if layer else self.parameter("embedding", V, H)
        inputs = stored_product(source, weights)
        inputs = (inputs + self.parameter(bias, gates * H, layer=layer)).astype(inputs.dtype)
        # The first layer projects the whole vocabulary once, and each token picks its row.
        return inputs if layer else look_up(below, inputs)

    def attention(
        self, cache: Cache, x_TBH: Array, reset_TB: Array, layer: int
    ) -> tuple[Cache, Array]:
        H = self.config.hidden_size
        projected = product(normalized(x_TBH), self.parameter("attention", H, 3 * H, layer=layer))
        cache, y_TBH = attend(cache, projected, reset_TB)
        return cache, product(y_TBH, self.parameter("attended", H, H, layer=layer))

    def gated(self, x_TBH: Array, width: int, layer: int | None = None) -> Array:
        """A SwiGLU layer, which has no memory."""
        H = self.config.hidden_size
        gates = product(x_TBH, self.parameter("readout_gates", H, 2 * width, layer=layer))
        value, gate = jnp.split(gates, 2, axis=-1)
        return product(value * nn.silu(gate), self.parameter("readout", width, H, layer=layer))

    def passed_up(self, h: Array) -> Array:
        """A layer's output, as the one above it reads it."""
        h = h.astype(jnp.float32)
        return normalized(h) if self.config.normalize else h

    def body(self, carry: Any, tokens_TB: Array, reset_TB: Array) -> tuple[Any, Array]:
        """All that comes before the read-out. Returns the carry and top_TBH."""
        raise NotImplementedError

    @nn.compact
    def __call__(
        self, carry: Any, tokens_TB: Array, reset_TB: Array, places_K: Array | None = None
    ) -> tuple[Any, Array]:
        V, H = self.vocabulary_size, self.config.hidden_size
        carry, top = self.body(carry, tokens_TB, reset_TB)
        top = self.passed_up(pick(top, places_K))
        if self.config.readout == "gated":
            top += self.gated(top, H)
        logits = product(top, self.parameter("output", H, V)) + self.parameter("output_bias", V)
        return carry, logits
