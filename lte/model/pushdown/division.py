"""The unit's route for long division, which is made of the layers that its other routes use.

It makes the rows of the divisor times each digit. Then, from the dividend's highest place down, it
brings a digit down, compares what it has with every row, picks one, and makes a new number of the
two. It learns which commands divide, which verdict means that a row fits, what that new number is
to be, and how the operands' signs bear on the results.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax, nn

from lte.model.initializers import Initializer, Shape, zeros
from lte.model.pushdown.layers import GAIN, SIGN_PAIRS, Layers, least, mix, sureness
from lte.model.pushdown.numbers import (
    ZERO_D,
    digits_of,
    number_from,
    resized,
    shifted,
    sign_of,
    size_of,
    unsigned,
)

_DIGITS_DD = np.eye(10, dtype=np.float32)
_PREFER_OTHERS = np.array([3, 0, 0], np.float32)  # Most calls do not divide.


def parameter_table(H: int) -> dict[str, tuple[Initializer, Shape]]:
    """Lists each parameter's initializer and shape, beside a unit of width H."""
    return {
        "divides": (zeros, (H, 3)),  # From the command: no division, its quotient, or the rest.
        "fits": (zeros, (H // 2, 1)),  # From a verdict: whether a row fits into a number.
        "takes": (zeros, (1, H)),  # The decision for what to make of that number and the row.
        # Whether to go one step further, the quotient's sign, and the remainder's.
        "division_signs": (zeros, (SIGN_PAIRS, 3 * 2)),
    }


def route(
    layers: Layers, command_BH: Array, operands_BNPD: Array, other: tuple[Array, Array]
) -> tuple[Array, Array]:
    """Returns a quotient or a remainder if the command says so, and else the `other` result."""
    logits_B3 = layers.dense("divides", command_BH) + _PREFER_OTHERS
    weights_B3, (other_BPD, sure_of_other_B) = layers.choose(logits_B3), other
    is_wanted_B = weights_B3[:, 0] < 1

    def divided() -> tuple[Array, Array]:
        # A division that is not wanted gets a dividend of zero, which takes only one step.
        dividend_BPD = jnp.where(is_wanted_B[:, None, None], operands_BNPD[:, 1], ZERO_D)
        *results_BPD, sure_B = divide(layers, dividend_BPD, operands_BNPD[:, 0])
        number_BPD = mix(weights_B3, jnp.stack([other_BPD, *results_BPD], axis=1))
        return number_BPD, jnp.where(weights_B3[:, 0] > 0.5, sure_of_other_B, sure_B)

    can_skip = layers.is_hard
    number_BPD, sure_B = (
        lax.cond(is_wanted_B.any(), divided, lambda: other) if can_skip else divided()
    )
    return number_BPD, least(sure_B, sureness(logits_B3))


def divide(layers: Layers, dividend_BPD: Array, divisor_BPD: Array) -> tuple[Array, Array, Array]:
    """Returns the quotient, the remainder and sure_B."""
    places = dividend_BPD.shape[1] - 1
    width = min(layers.rows + 1, places) if layers.rows else places  # Of a row.
    divisor_PBD = resized(digits_of(divisor_BPD), width)
    quotient_PBD, rest_PBD, sure_B = _go_down(layers, dividend_BPD, divisor_PBD)

    # Python rounds down. So with some signs, a division that leaves a rest goes one step further.
    signs_BF = GAIN * layers.pair("division_signs", sign_of(dividend_BPD), sign_of(divisor_BPD))
    further_B2, quotient_sign_B2, rest_sign_B2 = jnp.split(signs_BF, 3, axis=-1)
    nothing_PBD = jnp.broadcast_to(ZERO_D, rest_PBD.shape)
    is_even_B, sure_of_rest_B = _fits(layers, rest_PBD, nothing_PBD)
    is_even_B2 = jnp.stack([is_even_B, jnp.zeros_like(is_even_B)], axis=-1)
    further_B1 = layers.choose(further_B2)[:, 1:] * layers.choose(is_even_B2)[:, 1:]
    one_PBD = resized(jnp.broadcast_to(_DIGITS_DD[1], rest_PBD[:1].shape), places)
    size_B = size_of(unsigned(quotient_PBD)) + 1
    next_PBD, sure_of_next_B = layers.join(quotient_PBD, one_PBD, size_B)
    beyond_PBD, sure_of_beyond_B = _take(layers, rest_PBD, divisor_PBD)
    quotient_PBD += further_B1 * (next_PBD - quotient_PBD)
    rest_PBD += further_B1 * (beyond_PBD - rest_PBD)

    sure_of_step_B = jnp.where(further_B1[:, 0] > 0.5, least(sure_of_next_B, sure_of_beyond_B), 1)
    choices = further_B2, is_even_B2, quotient_sign_B2, rest_sign_B2
    return (
        number_from(quotient_PBD, nn.softmax(quotient_sign_B2)),
        number_from(resized(rest_PBD, places), nn.softmax(rest_sign_B2)),
        least(sure_B, sure_of_rest_B, sure_of_step_B, *map(sureness, choices)),
    )


def _go_down(layers: Layers, dividend_BPD: Array, divisor_PBD: Array) -> tuple[Array, Array, Array]:
    """Divides regardless of signs. Returns the quotient's digits, the rest's, and sure_B."""
    (width, B, _), dividend_PBD = divisor_PBD.shape, digits_of(dividend_BPD)
    size_B, places = size_of(dividend_BPD), len(dividend_PBD)

    # Here the axis N has every digit for every row. The rows are learned from products alone.
    divisor_PND, digit_ND = jnp.repeat(divisor_PBD, 10, axis=1), jnp.tile(_DIGITS_DD, (B, 1))
    made = layers.row(divisor_PND, digit_ND, size_of(unsigned(divisor_PND)))
    rows_PND, sure_of_rows_N = lax.stop_gradient(made)

    def step(done: Array, before: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        (quotient_PBD, rest_PBD, sure_B), place = before, places - 1 - done
        held_PBD = shifted(rest_PBD, 1).at[0].set(dividend_PBD[place])
        fits_N, sure_of_fits_N = _fits(layers, rows_PND, jnp.repeat(held_PBD, 10, axis=1))
        # A digit is the likelier, the better the rows up to its own fit, and the worse the rest do.
        logits_BD = jnp.cumsum(fits_N.reshape(B, 10), axis=1)
        digit_BD = layers.choose(logits_BD)
        row_PBD = jnp.einsum("bn,pbnd->pbd", digit_BD, rows_PND.reshape(width, B, 10, 10))
        left_PBD, sure_of_left_B = _take(layers, row_PBD, held_PBD)
        sure_of_digit_B = least(sureness(logits_BD), sure_of_fits_N.reshape(B, 10).min(1))
        has_begun_B = place < size_B
        return (
            quotient_PBD.at[place].set(jnp.where(has_begun_B[:, None], digit_BD, ZERO_D)),
            jnp.where(has_begun_B[:, None], left_PBD, rest_PBD),
            jnp.where(has_begun_B, least(sure_B, sure_of_digit_B, sure_of_left_B), sure_B),
        )

    blank = (jnp.broadcast_to(ZERO_D, x.shape) for x in (dividend_PBD, divisor_PBD))
    first = 0 if layers.rows else places - size_B.max()
    return lax.fori_loop(first, places, step, (*blank, sure_of_rows_N.reshape(B, 10).min(1)))


def _fits(layers: Layers, row_PBD: Array, held_PBD: Array) -> tuple[Array, Array]:
    """Returns the logit that a row fits into a number, and sure_B."""
    verdict_BH, sure_B = layers.verdict(unsigned(row_PBD), unsigned(held_PBD))
    return GAIN * layers.dense("fits", verdict_BH)[:, 0], sure_B


def _take(layers: Layers, row_PBD: Array, held_PBD: Array) -> tuple[Array, Array]:
    """Makes a new number of a row and a number, which it learns to be their difference."""
    decision_1H = GAIN * layers.params["takes"]
    left_PBD, sure_B = layers.new_digits(decision_1H, unsigned(row_PBD), unsigned(held_PBD))
    return layers.settle(left_PBD), sure_B
