"""The learned layers that every route of the unit is made of. They run up the digits' places.

Each step also returns `sure_B`, the least probability of any digit or choice that went into it. A
later layer can make a firm digit of a doubtful one, so the result alone would hide that doubt.
"""

import dataclasses
import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax, nn

from lte.model.base import forgetful_cell, rms_norm
from lte.model.fused import barrier_on_cpu
from lte.model.pushdown.numbers import cut, digits_of, shifted, sign_of, size_of

DIGIT_PAIRS, SIGN_PAIRS = 11 * 11, 3 * 3  # The rows of the tables for `look_up_pair`.
GAIN = 10  # Scales a parameter that gives logits by itself, so that it learns as fast as a layer.
_SHARPNESS = 3  # Scales a latch's logits, so that they soon become decisive.
_TOSS_UP = 0.55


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


def sureness(logits: Array) -> Array:
    """Returns the probability of the likeliest choice."""
    return nn.softmax(logits).max(-1)


def _unless_clear(sure: Array) -> Array:
    """Counts only a toss-up as doubt. A latch or a table that is right is often under 90% sure."""
    return jnp.where(sure < _TOSS_UP, sure, 1)


def least(*sure_B: Array) -> Array:
    """Returns the least of some probabilities."""
    return functools.reduce(jnp.minimum, sure_B)


def mix(weights_BN: Array, numbers_BNPD: Array) -> Array:
    """Returns the weighted mean of some numbers."""
    return jnp.einsum("bn,bnpd->bpd", weights_BN, numbers_BNPD)


def most_likely(scores: Array) -> Array:
    """Returns the one-hot vector of the highest score."""
    return nn.one_hot(scores.argmax(-1), scores.shape[-1])


@dataclasses.dataclass(frozen=True)
class Layers:
    """The unit's parameters, and the ways in which it is to use them.

    Attributes:
      params: By the names of `unit.parameter_table`.
      matmul: Multiplies an array by a matrix.
      scan: `lstm.scan`, or its faster form.
      is_hard: Whether each choice is the likeliest one, and not a mixture.
      rows: The most digits of a multiplier or a divisor. With None, they may have any number.
      compares: Whether a comparison sees digits, and not only signs.
    """

    params: dict[str, Array]
    matmul: Callable
    scan: Callable
    is_hard: bool
    rows: int | None
    compares: bool

    def choose(self, logits: Array) -> Array:
        """Turns the logits of a choice into weights."""
        return most_likely(logits) if self.is_hard else nn.softmax(logits)

    def settle(self, digits_D: Array) -> Array:
        """Keeps only the likeliest digits, if choices are hard."""
        return most_likely(digits_D) if self.is_hard else digits_D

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
        sure_PB = sureness(_SHARPNESS * logits_PB2)
        sure_PB = jnp.where(is_open_PB, _unless_clear(sure_PB), 1)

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
        return digits_PBD, least(digits_PBD.max(-1), jnp.where(passes_on_PB, sure_PB, 1)).min(0)

    def join(self, one_PBD: Array, other_PBD: Array, size_B: Array) -> tuple[Array, Array]:
        """Applies the layer that joins the rows of a product, and so learns to add."""
        return self.write("join", self.pair("join_pairs", one_PBD, other_PBD), size_B)

    def row(self, long_PBD: Array, digit_BD: Array, size_B: Array) -> tuple[Array, Array]:
        """Makes one row of a product, of a number with so many places and one digit.

        With `times_pairs`, a table gives two digits at each place, and the second ones are moved up
        and joined to the first. The join's latch takes a carry any distance, as no LSTM does.
        """
        if "times_pairs" not in self.params:
            return self.write("row", self.pair("row_pairs", long_PBD, digit_BD), size_B + 1)
        logits_PBF = GAIN * self.pair("times_pairs", long_PBD, digit_BD)
        units_PBD, tens_PBD = (cut(nn.softmax(x), size_B) for x in jnp.split(logits_PBF, 2, -1))
        sure_B = _unless_clear(least(units_PBD.max(-1), tens_PBD.max(-1))).min(0)
        units_PBD, tens_PBD = self.settle(units_PBD), shifted(self.settle(tens_PBD), 1)
        row_PBD, sure_of_sum_B = self.join(units_PBD, tens_PBD, size_B + 1)
        return self.settle(row_PBD), least(sure_B, sure_of_sum_B)

    def verdict(self, upper_BPD: Array, lower_BPD: Array) -> tuple[Array, Array]:
        """Compares two numbers: runs a latch up their digits, and adds in their signs."""
        x_BH = self.pair("compare_signs", sign_of(upper_BPD), sign_of(lower_BPD))
        if not self.compares:
            return self.think("compare", x_BH), jnp.ones(len(x_BH))
        offers_PBF = self.pair("compare_pairs", digits_of(upper_BPD), digits_of(lower_BPD))
        size_B = jnp.maximum(size_of(upper_BPD), size_of(lower_BPD))
        held_BH, _, sure_PB = self.latch(offers_PBF, jnp.arange(len(offers_PBF))[:, None] < size_B)
        return self.think("compare", x_BH + held_BH), sure_PB.min(0)

    def new_digits(
        self, decision_BH: Array, one_BPD: Array, other_BPD: Array
    ) -> tuple[Array, Array]:
        """Makes the digits of a new number of two others, in the way that was decided."""
        x_PBF = self.pair("new_pairs", digits_of(one_BPD), digits_of(other_BPD))
        plain_PBH, scaled_PBH = jnp.split(x_PBF, 2, axis=-1)
        shift_BH, scale_BH = jnp.split(self.dense("new_decision", decision_BH), 2, axis=-1)
        size_B = jnp.maximum(size_of(one_BPD), size_of(other_BPD)) + 1
        return self.write("new", plain_PBH + shift_BH + scale_BH * scaled_PBH, size_B)
