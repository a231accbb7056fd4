"""Turns a number into the probability of each next character of its text.

A number gives a probability to every integer, and so to every text. The next character's follows by
conditioning on those before it, which can only tell how long the number is. So teacher forcing
means what it does for the LSTM, and the characters' losses add up to that of the whole answer.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax, nn

_NEVER = -50.0  # As a log-probability.


class Writing(NamedTuple):
    """An answer that is being written."""

    number_BPD: Array
    left_BP: Array  # For 0 to P digits that are still to come, the log-probability of so many.
    is_first_B: Array  # Whether no digit is written yet.


def spell(
    vocabulary: str, before: Writing, numbers_TBPD: Array, tokens_TB: Array
) -> tuple[Writing, Array]:
    """Returns the state after these tokens, and logits_TBV. Each token comes with its number."""
    char_TB = jnp.array([*map(ord, vocabulary)])[tokens_TB]
    logs_TBPD = nn.log_softmax(jnp.log(numbers_TBPD + 1e-6))
    digits_TBPD, sign_TBD = logs_TBPD[:, :, :-1], logs_TBPD[:, :, -1]
    zeros_TBP = digits_TBPD[..., 0]
    is_longer_P = np.arange(zeros_TBP.shape[-1]) > 0
    # A number has so many digits if all places above are zero. Its first digit is then not a zero.
    fresh_TBP = lax.cumsum(zeros_TBP, axis=2, reverse=True) - zeros_TBP
    is_first_TB = (char_TB == ord("@")) | (char_TB == ord("-"))
    no_zero_PD = _NEVER * (is_longer_P[:, None] & (np.arange(10) == 0))
    was_first_TB11 = jnp.concatenate([before.is_first_B[None], is_first_TB[:-1]])[..., None, None]
    read_TB1D = nn.one_hot(char_TB - ord("0"), 10)[:, :, None]
    read_TBP = jnp.sum((digits_TBPD + was_first_TB11 * no_zero_PD) * read_TB1D, axis=-1)

    def step(left_BP: Array, now: tuple[Array, ...]) -> tuple[Array, Array]:
        is_first_B, fresh_BP, read_BP = now
        started = jnp.pad(fresh_BP, ((0, 0), (1, 0)), constant_values=_NEVER)
        gone_on = jnp.pad(left_BP[:, 1:] + read_BP, ((0, 0), (0, 1)), constant_values=_NEVER)
        left_BP = jnp.where(is_first_B[:, None], started, gone_on)
        return left_BP, left_BP

    left_BP, left_TBP = lax.scan(step, before.left_BP, (is_first_TB, fresh_TBP, read_TBP))
    next_TBPD = left_TBP[..., 1:, None] + digits_TBPD + is_first_TB[..., None, None] * no_zero_PD
    minus_TB = jnp.where(char_TB == ord("@"), sign_TBD[..., 1] - sign_TBD[..., 0], -1e4)
    others = jnp.stack([left_TBP[..., 0], minus_TB, jnp.full_like(minus_TB, -1e4)], axis=-1)
    logits = jnp.concatenate([nn.logsumexp(next_TBPD, axis=2), others], axis=-1)
    column_V = np.array(["0123456789.-".find(char) for char in vocabulary])
    return Writing(numbers_TBPD[-1], left_BP, is_first_TB[-1]), logits[..., column_V]
