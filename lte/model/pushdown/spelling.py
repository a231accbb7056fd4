"""Turns a number into the probability of each next character of its text.

A number gives a probability to every integer, and so to every text. The next character's follows by
conditioning on those before it, which can only tell how long the number is. So teacher forcing
means what it does for the LSTM, and the characters' losses add up to that of the whole answer.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax, nn

_NEVER = -1e4  # As a log-probability.
_FLOOR = 1e-6  # Under every digit's probability, which bounds the loss.


class Writing(NamedTuple):
    """An answer that is being written."""

    left_BP: Array  # For 0 to P digits that are still to come, the log-probability of so many.
    is_first_B: Array  # Whether no digit is written yet.


def spell(
    vocabulary: str, before: Writing, numbers_BSPD: Array, which_TB: Array, tokens_TB: Array
) -> tuple[Writing, Array]:
    """Returns the state after these tokens, and logits_TBV. `which_TB` picks a token's number."""
    char_TB = jnp.array([*map(ord, vocabulary)])[tokens_TB]
    is_first_TB = (char_TB == ord("@")) | (char_TB == ord("-"))
    which_TBS = nn.one_hot(which_TB, numbers_BSPD.shape[1])
    digits_BSPD, sign_BSD = numbers_BSPD[:, :, :-1] + _FLOOR, numbers_BSPD[:, :, -1] + _FLOOR

    # A number has so many digits if all places above are zero. Its first digit is then not a zero.
    zeros_BSP = jnp.log(digits_BSPD[..., 0])
    fresh_BSP = lax.cumsum(zeros_BSP, axis=2, reverse=True) - zeros_BSP
    fresh_TBP = jnp.einsum("tbs,bsp->tbp", which_TBS, fresh_BSP)
    was_first_TB = jnp.concatenate([before.is_first_B[None], is_first_TB[:-1]])
    is_above_units_P = np.arange(zeros_BSP.shape[-1]) > 0
    is_leading_zero_TBP = (was_first_TB & (char_TB == ord("0")))[..., None] & is_above_units_P
    read_TBSD = which_TBS[..., None] * nn.one_hot(char_TB - ord("0"), 10)[:, :, None]
    read_TBP = jnp.einsum("tbsd,bspd->tbp", read_TBSD, jnp.log(digits_BSPD))
    read_TBP = jnp.where(is_leading_zero_TBP, _NEVER, read_TBP)

    def step(left_BP: Array, now: tuple[Array, ...]) -> tuple[Array, Array]:
        is_first_B, fresh_BP, read_BP = now
        started = jnp.pad(fresh_BP, ((0, 0), (1, 0)), constant_values=_NEVER)
        gone_on = jnp.pad(left_BP[:, 1:] + read_BP, ((0, 0), (0, 1)), constant_values=_NEVER)
        left_BP = jnp.where(is_first_B[:, None], started, gone_on)
        return left_BP, left_BP

    left_BP, left_TBP = lax.scan(step, before.left_BP, (is_first_TB, fresh_TBP, read_TBP))

    place_TBP = nn.softmax(left_TBP[..., 1:])  # Of the next digit, if there is one.
    next_TBSD = jnp.einsum("tbp,bspd->tbsd", place_TBP, digits_BSPD)
    next_TBD = jnp.log(jnp.sum(which_TBS[..., None] * next_TBSD, axis=2) + 1e-20)
    next_TBD += nn.logsumexp(left_TBP[..., 1:], axis=-1, keepdims=True)
    only_zero_TB = jnp.einsum("tbs,bs->tb", which_TBS, zeros_BSP.sum(-1))
    next_TBD = next_TBD.at[..., 0].set(jnp.where(is_first_TB, only_zero_TB, next_TBD[..., 0]))

    minus_TB = jnp.einsum("tbs,bs->tb", which_TBS, jnp.log(sign_BSD[..., 1] / sign_BSD[..., 0]))
    minus_TB = jnp.where(char_TB == ord("@"), minus_TB, _NEVER)
    others = jnp.stack([left_TBP[..., 0], minus_TB, jnp.full_like(minus_TB, 100 * _NEVER)], -1)
    column_V = np.array(["0123456789.-".find(char) for char in vocabulary])
    return Writing(left_BP, is_first_TB[-1]), jnp.concatenate([next_TBD, others], -1)[..., column_V]


def spell_mixture(vocabulary: str, numbers_NPD: Array, weight_N: Array, tokens_TB: Array) -> Array:
    """Returns logits_TBV for rows of one example, whose answer is one of several numbers.

    N has each row's numbers in turn, and `weight_N` their log-probabilities, up to a constant. A
    number counts for as much as it agrees with the answer's characters so far.
    """
    (T, B), (N, P, _) = tokens_TB.shape, numbers_NPD.shape
    tokens_TN = jnp.repeat(tokens_TB, N // B, axis=1)
    blank = Writing(jnp.zeros((N, P)), jnp.zeros(N, bool))
    _, logits_TNV = spell(vocabulary, blank, numbers_NPD[:, None], 0 * tokens_TN, tokens_TN)
    chances_TNV = nn.log_softmax(logits_TNV)
    next_TN1 = jnp.roll(tokens_TN, -1, axis=0)[..., None]
    is_answer_TN = jnp.cumsum(tokens_TN == vocabulary.index("@"), axis=0) > 0
    agreed_TN = jnp.take_along_axis(chances_TNV, next_TN1, axis=-1)[..., 0] * is_answer_TN
    so_far_TN = jnp.cumsum(jnp.pad(agreed_TN, ((1, 0), (0, 0)))[:-1], axis=0) + weight_N
    return nn.logsumexp((so_far_TN[..., None] + chances_TNV).reshape(T, B, N // B, -1), axis=2)
