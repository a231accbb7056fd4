"""A decoder-only Transformer, with normalized inputs, rotary positions and gated layers."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from lte.model.attention import Cache, empty_cache
from lte.model.layered import Layered, normalized
from lte.model.products import look_up

Caches = tuple[Cache, ...]  # One for each layer.


class Transformer(Layered):
    heads: int = 4
    expansion: int = 2  # The gated layers' width, in multiples of the hidden size.

    @nn.nowrap
    def zero_carry(self, rows: int, length: int) -> Caches:
        H, layers = self.config.hidden_size, self.config.num_layers
        return tuple(empty_cache(rows, length, H, self.heads) for _ in range(layers))

    def passed_up(self, h: Array) -> Array:
        return normalized(h)

    def body(self, carry: Caches, tokens_TB: Array, reset_TB: Array) -> tuple[Caches, Array]:
        V, H, caches = self.vocabulary_size, self.config.hidden_size, []
        x_TBH = look_up(tokens_TB, self.parameter("embedding", V, H)).astype(jnp.float32)
        for index, cache in enumerate(carry):
            cache, attended = self.attention(cache, x_TBH, reset_TB, layer=index)
            x_TBH += attended
            x_TBH += self.gated(normalized(x_TBH), self.expansion * H, layer=index)
            caches.append(cache)
        return tuple(caches), x_TBH
