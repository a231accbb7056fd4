"""What the bundled networks share: their parameters, products, and the options of `:fast`."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from lte.config.schema import ModelConfig
from lte.model import initializers
from lte.model.attention import Cache, attend
from lte.model.fused import Fused
from lte.model.numerics import matmul


def rms_norm(x: Array) -> Array:
    """Scales the last axis to a root mean square of one."""
    return x * jax.lax.rsqrt(jnp.mean(x**2, axis=-1, keepdims=True) + 1e-6)


def select(x_TB: Array, places_K: Array | None) -> Array:
    """Takes the entries at these distinct indices into the flattened [T, B]; all for `None`."""
    if places_K is None:
        return x_TB
    flat = x_TB.reshape(-1, *x_TB.shape[2:])
    return flat.at[places_K].get(unique_indices=True, mode="promise_in_bounds")


class BaseNetwork(nn.Module):
    """A Flax module whose parameters are named `ROLE` or `ROLE_LAYER`.

    Attributes:
      config: The `model.` keys.
      vocabulary_size: The number of tokens, V.
      fused: Faster forms of the same operations. Training sets it.
      vocabulary: Each token's character, for a network that tells digits from the rest.
    """

    config: ModelConfig
    vocabulary_size: int
    fused: Fused | None = None
    vocabulary: str = ""

    @nn.nowrap
    def init_params(self, seed: int, shapes: dict[str, Any]) -> dict[str, Any]:
        """Draws the parameters of a run with this seed, alike on every device and release."""
        rng, scheme = np.random.default_rng(seed), self.config.init
        return {
            name: initializers.draw(scheme, name, rng, shapes[name].shape)
            for name in sorted(shapes)
        }

    def parameter(self, name: str, *shape: int) -> Array:
        """Declares a parameter. Under `model.dtype=bfloat16`, a matrix is rounded to that."""
        value = self.param(name, initializers.for_flax(self.config.init, name), shape)
        rounded = self.config.dtype == "bfloat16" and len(shape) == 2
        return value.astype(jnp.bfloat16) if rounded else value

    def matmul(self, x: Array, weights: Array) -> Array:
        """`x @ weights`, as float32."""
        return self.fused.matmul(x, weights) if self.fused else matmul(x, weights)

    def affine(self, x: Array, weights: Array, bias: Array) -> Array:
        """`x @ weights + bias`, cast to the weights' dtype to save memory."""
        dtype = weights.dtype
        return (self.matmul(x.astype(dtype), weights).astype(dtype) + bias).astype(dtype)

    def look_up(self, table: Array, tokens: Array) -> Array:
        """`table[tokens]`."""
        return self.fused.look_up(table, tokens) if self.fused else jnp.asarray(table)[tokens]

    def dropout(self, x: Array) -> Array:
        """Applies `model.dropout`, in training only."""
        return nn.Dropout(self.config.dropout, deterministic=not self.has_rng("dropout"))(x)

    def maybe_normalize(self, h: Array) -> Array:
        """Normalizes a layer's output, if `model.normalize` is set."""
        h = h.astype(jnp.float32)
        return rms_norm(h) if self.config.normalize else h

    def swiglu(self, x: Array, width: int, suffix: str = "") -> Array:
        """Applies a gated feed-forward layer with `width` hidden units to x[..., H]."""
        H = self.config.hidden_size
        gates = self.matmul(x, self.parameter(f"readout_gates{suffix}", H, 2 * width))
        value, gate = jnp.split(gates, 2, axis=-1)
        return self.matmul(value * nn.silu(gate), self.parameter(f"readout{suffix}", width, H))

    def attention(
        self, index: int, cache: Cache, x_TBH: Array, reset_TB: Array, **options: Any
    ) -> tuple[Cache, Array]:
        """Applies `attend` between its two projections, and returns the cache and y_TBH."""
        H = self.config.hidden_size
        projected = self.matmul(rms_norm(x_TBH), self.parameter(f"attention_{index}", H, 3 * H))
        cache, y_TBH, weights_TBNL = attend(cache, projected, reset_TB, **options)
        self.sow("intermediates", f"attention_{index}", weights_TBNL)
        return cache, self.matmul(y_TBH, self.parameter(f"attended_{index}", H, H))

    def before_output(self, h_TBH: Array, places_K: Array | None) -> Array:
        """Keeps the positions whose logits are wanted, and applies the `model.` options to them."""
        top = self.dropout(self.maybe_normalize(select(h_TBH, places_K)))
        if self.config.readout == "gated":
            top += self.swiglu(top, self.config.hidden_size)
        return top
