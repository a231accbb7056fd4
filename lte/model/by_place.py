"""A network to which all numbers look alike, however long they are.

A *word* is a run of digits or capital letters, or any one other character. A digit's *place*
counts from the units: from the right in the program, and from the left after the `@`, where numbers
are written backwards. Both follow from the text so far.
"""

from typing import Any, NamedTuple

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from lte.model import lstm
from lte.model.attention import empty_cache
from lte.model.base import forgetful_cell, rms_norm
from lte.model.fused import barrier_on_cpu
from lte.model.initializers import chrono, normal, orthogonal, zeros

# The place that each head reads: three the one being written, one the one before that, and two
# the units and the tens, for a multiplier. As (times the place being written, plus).
_HEADS = np.array([(1, 0), (1, 0), (1, 0), (1, -1), (0, 0), (0, 1)])
# About a third of each head does not turn with distance, and can find a name however far back.
_LEAST_SPEED = 0.05


class Layout(NamedTuple):
    """Where each character of a text stands. All arrays are [row, position]."""

    is_digit: Array
    is_written: Array  # Whether it comes after its example's first `@`, or is that.
    starts_word: Array
    word: Array  # The index of its word.
    place: Array  # Of a digit. In the program, it is known only once the word has ended.


def layout(is_digit_BL: Array, is_at_BL: Array, reset_BL: Array) -> Layout:
    """Finds the words of a text, and the places of its digits."""
    position_L = jnp.arange(reset_BL.shape[1])

    def latest(flags_BL: Array) -> Array:
        return lax.cummax(jnp.where(flags_BL, position_L, -1), axis=1)

    is_written = latest(is_at_BL) >= jnp.maximum(latest(reset_BL), 0)
    starts = reset_BL | ~is_digit_BL | ~jnp.pad(is_digit_BL, ((0, 0), (1, 0)))[:, :-1]
    ends = jnp.pad(starts, ((0, 0), (0, 1)), constant_values=True)[:, 1:]
    last = lax.cummin(jnp.where(ends, position_L, len(position_L)), axis=1, reverse=True)
    place = jnp.where(is_written, position_L - latest(starts), last - position_L)
    return Layout(is_digit_BL, is_written, starts, jnp.cumsum(starts, axis=1), place)


def readable(queries: Layout, keys: Layout) -> Array:
    """Tells what each head may read, as [row, head, query, key]: of digits, only its own place."""
    writing_BT = jnp.where(queries.is_digit & queries.is_written, queries.place + 1, 0)
    wanted_BNT = _HEADS[:, :1] * writing_BT[:, None] + _HEADS[:, 1:]
    same_word_BTL = keys.word[:, None] == queries.word[..., None]
    # Within a number of the program no place is known yet, so all its digits so far may be read.
    anyway_BTL = barrier_on_cpu(
        ~keys.is_digit[:, None] | (same_word_BTL & ~keys.is_written[:, None])
    )
    place_BL, wanted_BNT = barrier_on_cpu((keys.place, wanted_BNT))
    return anyway_BTL[:, None] | (place_BL[:, None, None] == wanted_BNT[..., None])


class ByPlace(lstm.LSTM):
    """An LSTM over words, under layers of attention by place and LSTMs over characters.

    The options take one ingredient out each.

    Attributes:
      places: Whether a head reads digits of one place only, and distances count words.
      words: Whether the first LSTM steps once a word, and takes all numbers for the same.
      forgetful: Whether the upper LSTMs' forget gates are shut.
    """

    places: bool = True
    words: bool = True
    forgetful: bool = True

    @property
    def reads_any_length(self) -> bool:
        return self.places and self.words and self.forgetful

    @nn.nowrap
    def zero_carry(self, rows: int, length: int) -> Any:
        H, count = self.config.hidden_size, self.config.num_layers - 1
        caches = tuple(empty_cache(rows, length, H, len(_HEADS)) for _ in range(count))
        text = jnp.zeros((rows, length), jnp.int32), jnp.zeros((rows, length), bool)
        return text, jnp.zeros(rows, jnp.int32), caches, super().zero_carry(rows, length)

    def word_layer(
        self, state: lstm.State, tokens_TB: Array, reset_TB: Array, starts_TB: Array
    ) -> tuple[lstm.State, Array]:
        """Runs an LSTM that steps only where a word starts."""
        H = self.config.hidden_size
        bias_G = self.parameter("bias_0", chrono(-1, 1, 0, 0), 4 * H)
        inputs_TBG = self.gate_inputs(0, tokens_TB, bias_G)
        weights_HG = self.parameter("recurrent_0", orthogonal, H, 4 * H)
        cell = self.cell_of(0, inputs_TBG[0], state[0])

        def step(state: lstm.State, now: tuple[Array, ...]) -> tuple[lstm.State, lstm.Values]:
            inputs_BG, reset_B1, starts_B1 = now
            c_BH, h_BH = (jnp.where(reset_B1, 0, part) for part in state)
            new = cell(inputs_BG + self.matmul(h_BH, weights_HG), c_BH)
            # Standing still is the same as a shut input gate and an open forget gate.
            still: dict[str, Any] = {"input": 0, "forget": 1, "cell": c_BH, "hidden": h_BH}
            values = new | {name: jnp.where(starts_B1, new[name], still[name]) for name in still}
            return (values["cell"], values["hidden"]), values

        flags = reset_TB[..., None], starts_TB[..., None]
        state, values = lax.scan(step, state, (inputs_TBG, *flags))
        self.sow("intermediates", "lstm_0", values)
        return state, values["hidden"]

    def upper_layer(
        self, index: int, state: lstm.State, x_TBH: Array, reset_TB: Array
    ) -> tuple[lstm.State, Array]:
        """Runs an LSTM over characters."""
        if not self.forgetful:
            return self.layer(index, state, x_TBH, reset_TB)
        bias_G = self.parameter(f"zero_bias_{index}", zeros, 3 * self.config.hidden_size)
        inputs_TBG = self.gate_inputs(index, x_TBH, bias_G)
        return self.recur(index, forgetful_cell, inputs_TBG, reset_TB, state)

    def layers(self, carry: Any, tokens_TB: Array, reset_TB: Array) -> tuple[Any, Array]:
        text, count_B, (*caches,), (*states,) = carry
        T, V, H = len(tokens_TB), self.vocabulary_size, self.config.hidden_size
        chars = list(self.vocabulary.ljust(V))
        # Each token's stand-in for the first LSTM: one for all digits, and one for all capitals.
        kinds = [
            ("0" if c.isdigit() else "A" if c.isupper() else token) for token, c in enumerate(chars)
        ]
        stand_in_V = jnp.array([kinds.index(kind) for kind in kinds])
        is_digit_V = jnp.array([isinstance(kind, str) for kind in kinds])

        tokens_BL, reset_BL = text = tuple(
            lax.dynamic_update_slice_in_dim(old, new.T, count_B[0], axis=1)
            for old, new in zip(text, (tokens_TB, reset_TB), strict=True)
        )
        keys = layout(is_digit_V[tokens_BL], tokens_BL == self.vocabulary.find("@"), reset_BL)
        queries = Layout(*(lax.dynamic_slice_in_dim(x, count_B[0], T, axis=1) for x in keys))

        seen_TB = stand_in_V[tokens_TB] if self.words else tokens_TB
        starts_TB = queries.starts_word.T | (not self.words)
        states[0], h_TBH = self.word_layer(states[0], seen_TB, reset_TB, starts_TB)
        embedding_VH = self.parameter("embedding_1", normal, V, H)
        x_TBH = rms_norm(h_TBH) + self.look_up(embedding_VH, tokens_TB)
        options: dict[str, Any] = {"least_speed": _LEAST_SPEED}
        if self.places:
            options |= {"rotary_BT": queries.word, "allowed_BNTL": readable(queries, keys)}
        for index, cache in enumerate(caches):
            caches[index], attended = self.attention(index, cache, x_TBH, reset_TB, **options)
            x_TBH = rms_norm(x_TBH + attended)
            states[index + 1], h_TBH = self.upper_layer(
                index + 1, states[index + 1], x_TBH, reset_TB
            )
            x_TBH += rms_norm(h_TBH.astype(jnp.float32))
        return (text, count_B + T, tuple(caches), tuple(states)), x_TBH
