"""The learned unit that does all arithmetic, in layers that run up the digits' places.

A call may first multiply its top operand by another. It then compares neighbouring operands, and
either copies one of them or makes a new number of the top two. Only these routes are built in.
Every table, carry and sign along them is learned, and so is the route that each call takes.

Each step also returns `sure_B`, the least probability of any digit or choice that went into it. A
later layer can make a firm digit of a doubtful one, so the result alone would hide that doubt.
"""

import dataclasses
import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax, nn

from lte.model.base import forgetful_cell, rms_norm
from lte.model.fused import barrier_on_cpu
from lte.model.initializers import Initializer, Shape, fan_in, zeros
from lte.model.pushdown.numbers import (
    ZERO_D,
    cut,
    digits_of,
    number_from,
    shifted,
    sign_of,
    size_of,
)
from lte.model.pushdown.planning import OPERANDS

_DIGIT_PAIRS, _SIGN_PAIRS = 11 * 11, 3 * 3  # The rows of the tables for `look_up_pair`.
_LATCH = 8  # The width of what a latch holds.
_SHARPNESS = 3  # Scales a latch's logits, so that they soon become decisive.
_MOST_UNROLLED = 4  # Rows of a product, in training. More would take long to compile.
# A latch that is right is often under 90% sure of it, so only a choice below this counts as doubt.
_TOSS_UP = 0.55
_PREFER_NEW = np.array([0] * OPERANDS + [1], np.float32)


def parameter_table(H: int, latches: bool) -> dict[str, tuple[Initializer, Shape]]:
    """Lists each parameter's initializer and shape, for layers of about H units."""
    widths = {"row": 2 * H, "join": H, "compare": H // 2, "decide": H, "new": H}
    C = widths["compare"]
    drawn: dict[str, Shape] = {
        "row_pairs": (_DIGIT_PAIRS, 2 * H), "join_pairs": (_DIGIT_PAIRS, H),
        "compare_pairs": (_DIGIT_PAIRS, 2 + C), "compare_signs": (_SIGN_PAIRS, C),
        "found": ((OPERANDS - 1) * C, H),  # Joins the verdicts of the comparisons.
        "asked": (H, H),  # From the command: how much each part of that verdict matters.
        "new_pairs": (_DIGIT_PAIRS, 2 * H), "new_decision": (H, 2 * H),
    }  # fmt: skip
    blank: dict[str, Shape] = {
        "factor": (H, OPERANDS - 1), "scales": (H, 2), "product_sign": (_SIGN_PAIRS, 2),
        "new_sign": (H, 2), "copy": (H, OPERANDS + 1),
    }  # fmt: skip
    for part, W in widths.items():
        drawn |= {f"{part}_gates": (W, 2 * W), f"{part}_mixed": (W, W)}
    for part in ("row", "join", "new"):  # Those that write digits.
        drawn[f"{part}_digit"] = (W := widths[part]), 10
        if latches and part != "row":  # A row's carry is too varied for a latch.
            drawn |= {f"{part}_latch": (W, 2 + _LATCH), f"{part}_held": (_LATCH, W)}
        else:
            drawn |= {f"{part}_input": (W, 3 * W), f"{part}_recurrent": (W, 3 * W)}
            blank[f"{part}_bias"] = (3 * W,)
    table = {name: (fan_in(0.7), shape) for name, shape in drawn.items()}
    return table | {name: (zeros, shape) for name, shape in blank.items()}


@functools.partial(jax.checkpoint, prevent_cse=False)
def look_up_pair(table_FH: Array, one_D: Array, other_D: Array) -> Array:
    """Looks two uncertain digits up in a table, and weights each row by its chance.

    The table has a row for each pair of digits, for each digit by itself, and for a bias. Signs
    work alike. For speed, the pairs' axis comes first, and the gradient makes the pairs again.
    """
    one_DN, other_DN = barrier_on_cpu([
        jnp.pad(x.reshape(-1, x.shape[-1]).T, ((0, 1), (0, 0)), constant_values=1)
        for x in jnp.broadcast_arrays(one_D, other_D)
    ])  # fmt: skip
    pairs_FN = (one_DN[:, None] * other_DN).reshape(len(table_FH), -1)
    found_HN = barrier_on_cpu(barrier_on_cpu(table_FH.T) @ pairs_FN)
    return found_HN.T.reshape(*one_D.shape[:-1], -1)


def _sureness(logits: Array) -> Array:
    """Returns the probability of the likeliest choice."""
    return nn.softmax(logits).max(-1)


def _least(*sure_B: Array) -> Array:
    return functools.reduce(jnp.minimum, sure_B)


def _mix(weights_BN: Array, numbers_BNPD: Array) -> Array:
    return jnp.einsum("bn,bnpd->bpd", weights_BN, numbers_BNPD)


@dataclasses.dataclass(frozen=True)
class Unit:
    """The unit's parameters, and the ways in which it is to use them.

    Attributes:
      params: By the names of `parameter_table`.
      matmul: Multiplies an array by a matrix.
      scan: `lstm.scan`, or its faster form.
      choose: Turns the logits of a route into weights, which are soft or hard.
      rows: Of every product. With None, there are as many as its factors call for.
      multiplies: With the next two, whether it has each of its routes.
    """

    params: dict[str, Array]
    matmul: Callable
    scan: Callable
    choose: Callable
    rows: int | None
    multiplies: bool
    compares: bool
    copies: bool

    def dense(self, name: str, x: Array) -> Array:
        return self.matmul(x, self.params[name])

    def pair(self, name: str, one_D: Array, other_D: Array) -> Array:
        return look_up_pair(self.params[name], one_D, other_D)

    def think(self, part: str, x_H: Array) -> Array:
        """Applies a gated feed-forward layer."""
        value, gate = jnp.split(self.dense(f"{part}_gates", rms_norm(x_H)), 2, axis=-1)
        return rms_norm(x_H + self.dense(f"{part}_mixed", value * nn.silu(gate)))

    def latch(self, offers_PBF: Array, is_open_PB: Array | bool = True) -> tuple[Array, ...]:
        """Runs up the places, and at each one either keeps its state or takes the one on offer.

        An offer is two logits for that choice, and then a state. Once the choices are hard, a state
        crosses any number of places unchanged. This returns the last state, the one that reached
        each place, and how sure each place was of its choice.
        """
        logits_PB2, offered_PBH = jnp.split(offers_PBF, [2], axis=-1)
        takes_PB = self.choose(_SHARPNESS * logits_PB2)[..., 0] * is_open_PB
        sure_PB = _sureness(_SHARPNESS * logits_PB2)
        sure_PB = jnp.where(is_open_PB & (sure_PB < _TOSS_UP), sure_PB, 1)

        def step(held_BH: Array, now: tuple[Array, Array]) -> tuple[Array, Array]:
            takes_B, offered_BH = now
            return held_BH + takes_B[:, None] * (offered_BH - held_BH), held_BH

        return *lax.scan(step, jnp.zeros_like(offered_PBH[0]), (takes_PB, offered_PBH)), sure_PB

    def carried(self, part: str, x_PBH: Array) -> tuple[Array, Array]:
        """Returns what reaches each place from below, through a latch or an LSTM, and sure_PB."""
        if f"{part}_latch" in self.params:
            _, held_PBH, sure_PB = self.latch(self.dense(f"{part}_latch", x_PBH))
            return self.dense(f"{part}_held", held_PBH), sure_PB
        P, B, H = x_PBH.shape
        gates_PBG = self.dense(f"{part}_input", x_PBH) + self.params[f"{part}_bias"]
        zero, never_PB = (jnp.zeros((B, H)), jnp.zeros((B, H))), jnp.zeros((P, B), bool)
        weights_HG = self.params[f"{part}_recurrent"]
        _, values = self.scan(forgetful_cell, weights_HG, gates_PBG, never_PB, zero)
        return values["hidden"], jnp.ones((P, B))

    def write(self, part: str, x_PBH: Array, size_B: Array) -> tuple[Array, Array]:
        """Returns a distribution over the digits at so many places, and zeros above them."""
        carried_PBH, sure_PB = self.carried(part, x_PBH)
        logits_PBD = self.dense(f"{part}_digit", self.think(part, x_PBH + carried_PBH))
        digits_PBD = cut(nn.softmax(logits_PBD), size_B)
        passes_on_PB = jnp.arange(len(x_PBH))[:, None] < size_B - 1
        return digits_PBD, _least(digits_PBD.max(-1), jnp.where(passes_on_PB, sure_PB, 1)).min(0)

    def multiply(self, one_BPD: Array, other_BPD: Array) -> tuple[Array, Array]:
        """Makes a row of the longer factor and each digit of the shorter, and joins the rows."""
        is_longer_B11 = (size_of(one_BPD) >= size_of(other_BPD))[:, None, None]
        long_BPD = jnp.where(is_longer_B11, one_BPD, other_BPD)
        short_BPD = jnp.where(is_longer_B11, other_BPD, one_BPD)
        size_B, rows_B = size_of(long_BPD), size_of(short_BPD)

        def row(place: Array | int) -> tuple[Array, Array]:
            x_PBH = self.pair("row_pairs", digits_of(long_BPD), short_BPD[:, place])
            return self.write("row", x_PBH, size_B + 1)

        def join(place: Array, before: tuple[Array, Array]) -> tuple[Array, Array]:
            (total_PBD, sure_B), (row_PBD, sure_of_row_B) = before, row(place)
            x_PBH = self.pair("join_pairs", total_PBD, shifted(row_PBD, place))
            joined_PBD, sure_of_sum_B = self.write("join", x_PBH, size_B + place + 1)
            least_B, has_row_B = _least(sure_B, sure_of_row_B, sure_of_sum_B), place < rows_B
            total_PBD = jnp.where(has_row_B[:, None], joined_PBD, total_PBD)
            return total_PBD, jnp.where(has_row_B, least_B, sure_B)

        rows, unroll = self.rows or rows_B.max(), 0 < (self.rows or 0) <= _MOST_UNROLLED
        total_PBD, sure_B = lax.fori_loop(1, rows, join, row(0), unroll=unroll)
        sign_B2 = nn.softmax(self.pair("product_sign", sign_of(one_BPD), sign_of(other_BPD)))
        product_BPD = number_from(total_PBD, sign_B2)
        return product_BPD, _least(sure_B, sign_of(product_BPD).max(-1))

    def scale(self, command_BH: Array, operands_BNPD: Array) -> tuple[Array, Array]:
        """Returns the operands, with the top one multiplied by another if the command says so."""
        top_BPD, others_BNPD = operands_BNPD[:, 0], operands_BNPD[:, 1:]
        which_BN, whether_B2 = self.dense("factor", command_BH), self.dense("scales", command_BH)
        factor_BPD = _mix(self.choose(which_BN), others_BNPD)
        scales_B11 = self.choose(whether_B2)[:, 1:, None]
        # A product that is not wanted gets a factor of zero, which takes only one row.
        product_BPD, sure_B = self.multiply(top_BPD, jnp.where(scales_B11 > 0, factor_BPD, ZERO_D))
        top_BPD += scales_B11 * (product_BPD - top_BPD)
        sure_B = jnp.where(scales_B11[:, 0, 0] > 0.5, _least(sure_B, _sureness(which_BN)), 1)
        operands_BNPD = jnp.concatenate([top_BPD[:, None], others_BNPD], axis=1)
        return operands_BNPD, _least(sure_B, _sureness(whether_B2))

    def compare(self, operands_BNPD: Array) -> tuple[Array, Array]:
        """Runs a latch up each two neighbouring operands, and returns what it ends with."""
        B, _, *shape = operands_BNPD.shape
        upper, lower = (
            x.reshape(-1, *shape) for x in (operands_BNPD[:, :-1], operands_BNPD[:, 1:])
        )
        x_BH = self.pair("compare_signs", sign_of(upper), sign_of(lower))
        sure_B = jnp.ones(B)
        if self.compares:
            offers_PBF = self.pair("compare_pairs", digits_of(upper), digits_of(lower))
            size_B = jnp.maximum(size_of(upper), size_of(lower))
            is_open_PB = jnp.arange(len(offers_PBF))[:, None] < size_B
            held_BH, _, sure_PB = self.latch(offers_PBF, is_open_PB)
            x_BH, sure_B = x_BH + held_BH, sure_PB.reshape(-1, B, OPERANDS - 1).min((0, 2))
        return self.dense("found", self.think("compare", x_BH).reshape(B, -1)), sure_B

    def make(self, decision_BH: Array, one_BPD: Array, other_BPD: Array) -> tuple[Array, Array]:
        """Makes a new number of two others, in the way that was decided."""
        x_PBF = self.pair("new_pairs", digits_of(one_BPD), digits_of(other_BPD))
        plain_PBH, scaled_PBH = jnp.split(x_PBF, 2, axis=-1)
        shift_BH, scale_BH = jnp.split(self.dense("new_decision", decision_BH), 2, axis=-1)
        size_B = jnp.maximum(size_of(one_BPD), size_of(other_BPD)) + 1
        digits_PBD, sure_B = self.write("new", plain_PBH + shift_BH + scale_BH * scaled_PBH, size_B)
        return number_from(digits_PBD, nn.softmax(self.dense("new_sign", decision_BH))), sure_B

    def __call__(self, command_BH: Array, operands_BNPD: Array) -> tuple[Array, Array]:
        """Returns one call's result. Its operands come from the top of the stack down."""
        sure_B = jnp.ones(len(command_BH))
        if self.multiplies:
            operands_BNPD, sure_B = self.scale(command_BH, operands_BNPD)
        found_BH, sure_of_order_B = self.compare(operands_BNPD)
        found_BH *= 1 + self.dense("asked", command_BH)
        decision_BH = self.think("decide", command_BH + found_BH)
        number_BPD, sure_of_new_B = self.make(decision_BH, operands_BNPD[:, 0], operands_BNPD[:, 1])
        if self.copies:  # This choice stays soft, so any doubt of it shows in the result's digits.
            source_BN = nn.softmax(self.dense("copy", decision_BH) + _PREFER_NEW)
            number_BPD = _mix(source_BN, jnp.concatenate([operands_BNPD, number_BPD[:, None]], 1))
            sure_of_new_B = jnp.where(source_BN[:, -1] > 0.5, sure_of_new_B, 1)
        sure_of_result_B = number_BPD.max(-1).min(-1)
        return number_BPD, _least(sure_B, sure_of_order_B, sure_of_new_B, sure_of_result_B)
