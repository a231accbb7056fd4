"""The learned unit that does all arithmetic, and the routes that a call can take through it.

A call may first multiply its top operand by another. It then compares neighbouring operands, and
either copies one of them or makes a new number of the top two. Or else it divides those two. Only
these routes are built in. Every table, carry and sign along them is learned, and so is the route
that each call takes.
"""

import dataclasses

import jax.numpy as jnp
import numpy as np
from jax import Array, lax, nn

from lte.model.initializers import Initializer, Shape, fan_in, zeros
from lte.model.pushdown import division
from lte.model.pushdown.layers import DIGIT_PAIRS, SIGN_PAIRS, Layers, least, mix, sureness
from lte.model.pushdown.numbers import ZERO_D, digits_of, number_from, shifted, sign_of, size_of
from lte.model.pushdown.planning import OPERANDS

_LATCH = 8  # The width of what a latch holds.
_MOST_UNROLLED = 4  # Rows of a product, in training. More would take long to compile.
_PREFER_NEW = np.array([0] * OPERANDS + [1], np.float32)


def parameter_table(
    H: int, latches: bool, splits_rows: bool
) -> dict[str, tuple[Initializer, Shape]]:
    """Lists each parameter's initializer and shape, for layers of about H units."""
    widths = {"join": H, "compare": H // 2, "decide": H, "new": H}
    C = widths["compare"]
    drawn: dict[str, Shape] = {
        "join_pairs": (DIGIT_PAIRS, H),
        "compare_pairs": (DIGIT_PAIRS, 2 + C), "compare_signs": (SIGN_PAIRS, C),
        "found": ((OPERANDS - 1) * C, H),  # Joins the verdicts of the comparisons.
        "asked": (H, H),  # From the command: how much each part of that verdict matters.
        "new_pairs": (DIGIT_PAIRS, 2 * H), "new_decision": (H, 2 * H),
    }  # fmt: skip
    blank: dict[str, Shape] = {
        "factor": (H, OPERANDS - 1), "scales": (H, 2), "product_sign": (SIGN_PAIRS, 2),
        "new_sign": (H, 2), "copy": (H, OPERANDS + 1),
    }  # fmt: skip
    if splits_rows:
        blank["times_pairs"] = DIGIT_PAIRS, 2 * 10
    else:
        widths["row"], drawn["row_pairs"] = 2 * H, (DIGIT_PAIRS, 2 * H)
    for part, W in widths.items():
        drawn |= {f"{part}_gates": (W, 2 * W), f"{part}_mixed": (W, W)}
    for part in widths.keys() & {"row", "join", "new"}:  # Those that write digits.
        drawn[f"{part}_digit"] = (W := widths[part]), 10
        if latches and part != "row":  # A row's carry is too varied for a latch.
            drawn |= {f"{part}_latch": (W, 2 + _LATCH), f"{part}_held": (_LATCH, W)}
        else:
            drawn |= {f"{part}_input": (W, 3 * W), f"{part}_recurrent": (W, 3 * W)}
            blank[f"{part}_bias"] = (3 * W,)
    table = {name: (fan_in(0.7), shape) for name, shape in drawn.items()}
    return table | {name: (zeros, shape) for name, shape in blank.items()}


@dataclasses.dataclass(frozen=True)
class Unit(Layers):
    """The layers, and which of the routes through them there are."""

    multiplies: bool
    copies: bool
    divides: bool

    def multiply(self, one_BPD: Array, other_BPD: Array) -> tuple[Array, Array]:
        """Makes a row of the longer factor and each digit of the shorter, and joins the rows."""
        is_longer_B11 = (size_of(one_BPD) >= size_of(other_BPD))[:, None, None]
        long_BPD = jnp.where(is_longer_B11, one_BPD, other_BPD)
        short_BPD = jnp.where(is_longer_B11, other_BPD, one_BPD)
        size_B, rows_B = size_of(long_BPD), size_of(short_BPD)

        def row(place: Array | int) -> tuple[Array, Array]:
            return self.row(digits_of(long_BPD), short_BPD[:, place], size_B)

        def join(place: Array, before: tuple[Array, Array]) -> tuple[Array, Array]:
            (total_PBD, sure_B), (row_PBD, sure_of_row_B) = before, row(place)
            row_PBD = shifted(row_PBD, place)
            joined_PBD, sure_of_sum_B = self.join(total_PBD, row_PBD, size_B + place + 1)
            least_B, has_row_B = least(sure_B, sure_of_row_B, sure_of_sum_B), place < rows_B
            total_PBD = jnp.where(has_row_B[:, None], joined_PBD, total_PBD)
            return total_PBD, jnp.where(has_row_B, least_B, sure_B)

        rows, unroll = self.rows or rows_B.max(), 0 < (self.rows or 0) <= _MOST_UNROLLED
        total_PBD, sure_B = lax.fori_loop(1, rows, join, row(0), unroll=unroll)
        sign_B2 = nn.softmax(self.pair("product_sign", sign_of(one_BPD), sign_of(other_BPD)))
        product_BPD = number_from(total_PBD, sign_B2)
        return product_BPD, least(sure_B, sign_of(product_BPD).max(-1))

    def scale(self, command_BH: Array, operands_BNPD: Array) -> tuple[Array, Array]:
        """Returns the operands, with the top one multiplied by another if the command says so."""
        top_BPD, others_BNPD = operands_BNPD[:, 0], operands_BNPD[:, 1:]
        which_BN, whether_B2 = self.dense("factor", command_BH), self.dense("scales", command_BH)
        factor_BPD = mix(self.choose(which_BN), others_BNPD)
        scales_B11 = self.choose(whether_B2)[:, 1:, None]
        # A product that is not wanted gets a factor of zero, which takes only one row.
        product_BPD, sure_B = self.multiply(top_BPD, jnp.where(scales_B11 > 0, factor_BPD, ZERO_D))
        top_BPD += scales_B11 * (product_BPD - top_BPD)
        sure_B = jnp.where(scales_B11[:, 0, 0] > 0.5, least(sure_B, sureness(which_BN)), 1)
        operands_BNPD = jnp.concatenate([top_BPD[:, None], others_BNPD], axis=1)
        return operands_BNPD, least(sure_B, sureness(whether_B2))

    def compare(self, operands_BNPD: Array) -> tuple[Array, Array]:
        """Compares each two neighbouring operands, and joins the verdicts."""
        B, _, *shape = operands_BNPD.shape
        upper, lower = (
            x.reshape(-1, *shape) for x in (operands_BNPD[:, :-1], operands_BNPD[:, 1:])
        )
        verdicts, sure = self.verdict(upper, lower)
        return self.dense("found", verdicts.reshape(B, -1)), sure.reshape(B, -1).min(1)

    def make(self, decision_BH: Array, one_BPD: Array, other_BPD: Array) -> tuple[Array, Array]:
        """Makes a new number of two others, in the way that was decided."""
        digits_PBD, sure_B = self.new_digits(decision_BH, one_BPD, other_BPD)
        return number_from(digits_PBD, nn.softmax(self.dense("new_sign", decision_BH))), sure_B

    def __call__(self, command_BH: Array, operands_BNPD: Array) -> tuple[Array, Array]:
        """Returns one call's result. Its operands come from the top of the stack down."""
        result = self.without_division(command_BH, operands_BNPD)
        return division.route(self, command_BH, operands_BNPD, result) if self.divides else result

    def without_division(self, command_BH: Array, operands_BNPD: Array) -> tuple[Array, Array]:
        """Takes the other routes: a product, comparisons, and then a copy or a new number."""
        sure_B = jnp.ones(len(command_BH))
        if self.multiplies:
            operands_BNPD, sure_B = self.scale(command_BH, operands_BNPD)
        found_BH, sure_of_order_B = self.compare(operands_BNPD)
        found_BH *= 1 + self.dense("asked", command_BH)
        decision_BH = self.think("decide", command_BH + found_BH)
        number_BPD, sure_of_new_B = self.make(decision_BH, operands_BNPD[:, 0], operands_BNPD[:, 1])
        if self.copies:  # This choice stays soft, so any doubt of it shows in the result's digits.
            source_BN = nn.softmax(self.dense("copy", decision_BH) + _PREFER_NEW)
            number_BPD = mix(source_BN, jnp.concatenate([operands_BNPD, number_BPD[:, None]], 1))
            sure_of_new_B = jnp.where(source_BN[:, -1] > 0.5, sure_of_new_B, 1)
        sure_of_result_B = number_BPD.max(-1).min(-1)
        return number_BPD, least(sure_B, sure_of_order_B, sure_of_new_B, sure_of_result_B)
