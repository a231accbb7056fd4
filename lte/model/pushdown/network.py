"""The Flax module: the way from a text to its calls' numbers, and to the logits of its answer."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array, lax

from lte.errors import UserError
from lte.model import lstm
from lte.model.base import BaseNetwork
from lte.model.pushdown import planning, unit
from lte.model.pushdown.limits import PushdownLimits
from lte.model.pushdown.numbers import ZERO_D
from lte.model.pushdown.spelling import Writing, spell
from lte.model.pushdown.words import Words, find_words


class Results(NamedTuple):
    """What the network has worked out, and how far it has written the answer."""

    numbers_BSPD: Array  # Of each call.
    sure_BS: Array  # The least probability of any digit or choice within each call.
    latest_B: Array  # The index of the last call.
    writing: Writing


class Pushdown(BaseNetwork):
    """Works out the whole programs in a text. `spell_next` goes on with the last one's answer.

    Attributes:
      calls: The most closing brackets and line ends in a row of a training batch.
      digits: The places of a number in training. An example with a longer value does not fit.
      multiplier_digits: The most digits of a product's shorter factor, in training.
      multiplies: Whether the unit can take a product before its other work.
      compares: Whether it can compare its operands' digits before it decides what to make.
      copies: Whether it can return an operand in place of a new number.
      latches: Whether a sum's carry travels in a latch, and not in an LSTM.
      hard: Whether, outside training, each choice and each call's number is the likeliest one.
    """

    calls: int = 12
    digits: int = 10
    multiplier_digits: int = 2
    multiplies: bool = True
    compares: bool = True
    copies: bool = True
    latches: bool = True
    hard: bool = True

    reads_whole = True

    @nn.compact
    def __call__(self, carry: Any, tokens_TB: Array, reset_TB: Array) -> tuple[Any, Array]:
        if jax.tree.leaves(carry):
            raise UserError("pushdown cannot go on from a state: give it each text in one piece")
        params, rows = self.declare(), tokens_TB.shape[1]
        if self.is_initializing():  # The rest declares nothing, and is slow to trace.
            return carry, jnp.zeros((*tokens_TB.shape, self.vocabulary_size))
        words = find_words(self.vocabulary, tokens_TB.T, reset_TB.T, self.calls, self.digits)
        (numbers_BSPD, sure_BS), latest_TB = self.execute(params, words), words.calls_BT.T - 1
        blank = Writing(jnp.zeros((rows, self.digits + 1)), jnp.zeros(rows, bool))
        writing, logits_TBV = spell(self.vocabulary, blank, numbers_BSPD, latest_TB, tokens_TB)
        return Results(numbers_BSPD, sure_BS, latest_TB[-1], writing), logits_TBV

    def execute(self, params: dict[str, Array], words: Words) -> tuple[Array, Array]:
        """Plans the calls, runs the unit for each in turn, and returns numbers_BSPD and sure_BS."""
        is_hard = self.hard and not self.training
        choose = _most_likely if is_hard else nn.softmax
        plan = planning.plan(params, words, self.calls, choose)
        if self.is_mutable_collection("intermediates"):
            for name, weights_TBNT in planning.along_the_text(plan, words).items():
                self.sow("intermediates", f"attention_to_{name}", weights_TBNT)

        compute = unit.Unit(
            params, self.matmul, self.fused.scan if self.fused else lstm.scan, choose,
            self.multiplier_digits if self.training else None,
            self.multiplies, self.compares, self.copies,
        )  # fmt: skip

        def call(kept_BSPD: Array, now: tuple[Array, ...]) -> tuple[Array, tuple[Array, Array]]:
            index, command_BH, literals_BNPD, earlier_BNS = now
            operands_BNPD = literals_BNPD + jnp.einsum("bns,bspd->bnpd", earlier_BNS, kept_BSPD)
            operands_BNPD += (1 - operands_BNPD.sum(-1, keepdims=True)) * ZERO_D  # If not popped.
            number_BPD, sure_B = compute(command_BH, operands_BNPD)
            kept_BPD = _most_likely(number_BPD) if is_hard else number_BPD
            return kept_BSPD.at[:, index].set(kept_BPD), (number_BPD, sure_B)

        # An operand is a literal, which is known now, or else the number of an earlier call.
        literals_BWPD = words.number_BWPD * (1 - plan.source_BWS.sum(-1)[..., None, None])
        literals_SBNPD = jnp.einsum("sbnw,bwpd->sbnpd", plan.popped_SBNW, literals_BWPD)
        earlier_SBNS = plan.popped_SBNW @ plan.source_BWS
        calls = jnp.arange(self.calls), plan.command_SBH, literals_SBNPD, earlier_SBNS
        blank_BSPD = jnp.zeros((len(literals_BWPD), self.calls, self.digits + 1, 10))
        numbers_SBPD, sure_SB = lax.scan(call, blank_BSPD, calls)[1]
        return numbers_SBPD.swapaxes(0, 1), jnp.minimum(sure_SB, plan.sure_SB).T

    def declare(self) -> dict[str, Array]:
        """Declares all parameters, since none can be made inside a scan."""
        H, V = self.config.hidden_size, self.vocabulary_size
        table = planning.parameter_table(H, V) | unit.parameter_table(H, self.latches)
        return {
            name: self.parameter(name, initializer, *shape).astype(jnp.float32)
            for name, (initializer, shape) in table.items()
        }

    @nn.nowrap
    def zero_carry(self, rows: int, length: int) -> tuple:
        return ()

    @property
    def limits(self) -> PushdownLimits:
        return PushdownLimits(self.calls, self.digits, self.multiplier_digits)


def spell_next(vocabulary: str, results: Results, token_B: Array) -> tuple[Results, Array]:
    """Reads one more character of each row's answer, and returns logits_BV of the next."""
    numbers_BSPD, latest_B, before = results.numbers_BSPD, results.latest_B, results.writing
    writing, logits_TBV = spell(vocabulary, before, numbers_BSPD, latest_B[None], token_B[None])
    return results._replace(writing=writing), logits_TBV[0]


def _most_likely(scores: Array) -> Array:
    return nn.one_hot(scores.argmax(-1), scores.shape[-1])
