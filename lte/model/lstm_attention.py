"""The LSTM, with a residual layer of attention between each two of its layers."""

from typing import Any

import flax.linen as nn
from jax import Array

from lte.model.attention import empty_cache
from lte.model.lstm import LSTM


class LSTMAttention(LSTM):
    """Its carry is the attention layers' caches, and the LSTM layers' states."""

    heads: int = 4

    @nn.nowrap
    def zero_carry(self, rows: int, length: int) -> Any:
        H, count = self.config.hidden_size, max(1, self.config.num_layers - 1)
        caches = tuple(empty_cache(rows, length, H, self.heads) for _ in range(count))
        return caches, super().zero_carry(rows, length)

    def layers(self, carry: Any, tokens_TB: Array, reset_TB: Array) -> tuple[Any, Array]:
        (caches, before), below = map(list, carry), tokens_TB
        states = []
        for index, state in enumerate(before):
            state, h_TBH = self.layer(index, state, below, reset_TB)
            states.append(state)
            if index < len(caches):
                below = self.maybe_normalize(h_TBH)
                caches[index], attended = self.attention(index, caches[index], below, reset_TB)
                below += attended
        return (tuple(caches), tuple(states)), h_TBH if len(states) > 1 else below
