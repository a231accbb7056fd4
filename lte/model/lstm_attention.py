"""The LSTM, with one residual layer of attention above its first layer."""

from typing import Any

import flax.linen as nn
from jax import Array

from lte.model.attention import empty_cache
from lte.model.lstm_network import LSTM


class LSTMAttention(LSTM):
    heads: int = 4

    @nn.nowrap
    def zero_carry(self, rows: int, length: int) -> Any:
        cache = empty_cache(rows, length, self.config.hidden_size, self.heads)
        return cache, super().zero_carry(rows, length)

    @nn.compact
    def __call__(self, carry: Any, tokens_TB: Array, reset_TB: Array) -> tuple[Any, Array]:
        (cache, before), below, states = carry, tokens_TB, []
        for index, state in enumerate(before):
            state, below = self.layer(index, state, below, reset_TB)
            states.append(state)
            if index == 0:
                cache, attended = self.attention(cache, below, reset_TB)
                below += attended
        return (cache, tuple(states)), self.read_out(below)
