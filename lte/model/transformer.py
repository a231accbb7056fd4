"""A decoder-only Transformer, with normalized inputs, rotary positions and gated layers."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from lte.model.attention import Cache, empty_cache
from lte.model.base import BaseNetwork, rms_norm
from lte.model.initializers import normal

Caches = tuple[Cache, ...]  # One for each layer.


class Transformer(BaseNetwork):
    """Blocks of attention and a feed-forward layer that is `expansion` times as wide."""

    heads: int = 4
    expansion: int = 2

    @nn.nowrap
    def zero_carry(self, rows: int, length: int) -> Caches:
        """Returns empty caches with room for `length` tokens."""
        H, layers = self.config.hidden_size, self.config.num_layers
        return tuple(empty_cache(rows, length, H, self.heads) for _ in range(layers))

    def maybe_normalize(self, h: Array) -> Array:
        return rms_norm(h)  # Always, since the residual stream grows with the depth.

    @nn.compact
    def __call__(
        self, carry: Caches, tokens_TB: Array, reset_TB: Array, wanted_K: Array | None = None
    ) -> tuple[Caches, Array]:
        V, H, caches = self.vocabulary_size, self.config.hidden_size, list(carry)
        embedding_VH = self.parameter("embedding", normal, V, H)
        x_TBH = self.look_up(embedding_VH, tokens_TB).astype(jnp.float32)
        for index, cache in enumerate(carry):
            caches[index], attended = self.attention(index, cache, x_TBH, reset_TB)
            x_TBH += self.dropout(attended)
            x_TBH += self.dropout(self.swiglu(rms_norm(x_TBH), self.expansion * H, f"_{index}"))
        return tuple(caches), self.logits(x_TBH, wanted_K)
