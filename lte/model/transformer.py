"""A decoder-only Transformer, with normalized inputs, rotary positions and gated layers."""

import flax.linen as nn
import jax
from jax import Array

from lte.model.attention import Cache, empty_cache
from lte.model.layered import Layered, normalized
from lte.model.products import product

Caches = tuple[Cache, ...]  # One for each layer.


class Transformer(Layered):
    heads: int = 4
    expansion: int = 2  # The gated layers' width, in multiples of the hidden size.

    @nn.nowrap
    def zero_carry(self, rows: int, length: int) -> Caches:
        H, layers = self.config.hidden_size, self.config.num_layers
        return tuple(empty_cache(rows, length, H, self.heads) for _ in range(layers))

    @nn.compact
    def __call__(self, carry: Caches, tokens_TB: Array, reset_TB: Array) -> tuple[Caches, Array]:
        V, H, caches = self.vocabulary_size, self.config.hidden_size, []
        x_TBH = product(jax.nn.one_hot(tokens_TB, V), self.parameter("embedding", V, H))
        for index, cache in enumerate(carry):
            cache, attended = self.attention(cache, x_TBH, reset_TB, layer=index)
            x_TBH += attended
            x_TBH += self.gated(normalized(x_TBH), self.expansion * H, layer=index)
            caches.append(cache)
        return tuple(caches), self.read_out(normalized(x_TBH))
