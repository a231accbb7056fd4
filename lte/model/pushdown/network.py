"""The Flax module: the way from a text to its calls' numbers, and to the logits of its answer."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array, lax

from lte.errors import UserError
from lte.model import lstm
from lte.model.base import BaseNetwork
from lte.model.pushdown import control, division, machine, planning, unit
from lte.model.pushdown.limits import PushdownLimits
from lte.model.pushdown.numbers import ZERO_D
from lte.model.pushdown.spelling import Writing, spell, spell_mixture
from lte.model.pushdown.unit import Unit
from lte.model.pushdown.words import Words, at, find_words


class Executed(NamedTuple):
    """What the network has worked out."""

    numbers_BSPD: Array  # The latest of each call.
    sure_BS: Array  # The least probability of any digit or choice within each call.
    lines_BU: Array  # If it can jump, the line that each step completed, or -1.
    is_cut_off_B: Array  # Whether it stopped before the program's end,
    is_full_B: Array  # and whether that was for want of places.


class Results(NamedTuple):
    """That, and how far the network has written the answer."""

    executed: Executed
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
      splits_rows: Whether a row of a product is a sum of units and tens, and not an LSTM's work.
      divides: Whether it has a route for long division.
      iterates: Whether it can skip a block and go back to a block's head.
      paths: How many paths training tries through a program with blocks, to learn when to do so.
      steps: The most calls on such a path.
      hard: Whether, outside training, each choice and each call's number is the likeliest one.
    """

    calls: int = 12
    digits: int = 10
    multiplier_digits: int = 2
    multiplies: bool = True
    compares: bool = True
    copies: bool = True
    latches: bool = True
    splits_rows: bool = False
    divides: bool = False
    iterates: bool = False
    paths: int = 0
    steps: int = 128
    hard: bool = True

    reads_whole = True

    @nn.compact
    def __call__(self, carry: Any, tokens_TB: Array, reset_TB: Array) -> tuple[Any, Array]:
        if jax.tree.leaves(carry):
            raise UserError("pushdown cannot go on from a state: give it each text in one piece")
        params, rows = self.declare(), tokens_TB.shape[1]
        if self.is_initializing():  # The rest declares nothing, and is slow to trace.
            return carry, jnp.zeros((*tokens_TB.shape, self.vocabulary_size))
        texts = self.vocabulary, tokens_TB.T, reset_TB.T
        words = find_words(*texts, self.calls, self.digits, self.iterates)
        compute = self.make_unit(params, is_hard=self.hard and not self.training)
        plan = planning.plan(params, words, self.calls, compute.choose)
        if self.is_mutable_collection("intermediates"):
            for name, weights_TBNT in planning.along_the_text(plan, words).items():
                self.sow("intermediates", f"attention_to_{name}", weights_TBNT)

        can_jump = self.iterates and compute.is_hard
        done = (self.with_jumps if can_jump else self.in_one_pass)(compute, words, plan)
        blank = Writing(jnp.zeros((rows, self.digits + 1)), jnp.zeros(rows, bool))
        latest_TB = words.calls_BT.T - 1
        writing, logits_TBV = spell(self.vocabulary, blank, done.numbers_BSPD, latest_TB, tokens_TB)
        if self.training and self.paths:
            tried_TBV = self.by_paths(params, words, tokens_TB)
            logits_TBV = jnp.where(words.has_blocks_B[:, None], tried_TBV, logits_TBV)
        return Results(done, latest_TB[-1], writing), logits_TBV

    @nn.nowrap
    def make_unit(self, params: dict[str, Array], is_hard: bool) -> Unit:
        """Creates the unit. With soft choices in training, its products have a fixed size."""
        rows = self.multiplier_digits if self.training and not is_hard else None
        return Unit(
            params, self.matmul, self.fused.scan if self.fused else lstm.scan, is_hard, rows,
            self.compares, self.multiplies, self.copies, self.divides,
        )  # fmt: skip

    @nn.nowrap
    def by_paths(self, params: dict[str, Array], words: Words, tokens_TB: Array) -> Array:
        """Returns logits_TBV for the rows with blocks, from several hard runs of each.

        These rows teach only when to jump. Those without blocks teach all the rest.
        """
        compute = self.make_unit(params, is_hard=True)
        code = machine.assemble(words, planning.plan(params, words, self.calls, compute.choose))
        code = code._replace(calls_B=code.calls_B * words.has_blocks_B)  # The others need no run.
        key = self.make_rng("dropout") if self.has_rng("dropout") else jax.random.key(0)
        tried = machine.try_paths(compute, code, self.steps, self.paths, key)
        return spell_mixture(self.vocabulary, *tried, tokens_TB)

    @nn.nowrap
    def with_jumps(self, compute: Unit, words: Words, plan: planning.Plan) -> Executed:
        """Runs the calls in the order that the network's choices at the forks give."""
        code = machine.assemble(words, plan)
        done, forks = machine.run(compute, code, self.steps), code.forks
        # A line counts as run at its fork, or else at its last call.
        is_last_BS = at(words.ends_line, plan.call_BS) | (forks.onward == code.calls_B[:, None])
        line_BS = jnp.where(forks.is_fork | is_last_BS, forks.line, -1)
        lines_BU = jnp.where(done.ran_BU < 0, -1, at(line_BS, done.ran_BU))
        is_cut_off_B = done.is_full_B | (done.call_B < code.calls_B)
        return Executed(done.numbers_BSPD, done.sure_BS, lines_BU, is_cut_off_B, done.is_full_B)

    @nn.nowrap
    def in_one_pass(self, compute: Unit, words: Words, plan: planning.Plan) -> Executed:
        """Runs each call once, in the order of the text. The gradient passes through all of it."""

        def call(kept_BSPD: Array, now: tuple[Array, ...]) -> tuple[Array, tuple[Array, Array]]:
            index, command_BH, literals_BNPD, earlier_BNS = now
            operands_BNPD = literals_BNPD + jnp.einsum("bns,bspd->bnpd", earlier_BNS, kept_BSPD)
            operands_BNPD += (1 - operands_BNPD.sum(-1, keepdims=True)) * ZERO_D  # If not popped.
            number_BPD, sure_B = compute(command_BH, operands_BNPD)
            return kept_BSPD.at[:, index].set(compute.settle(number_BPD)), (number_BPD, sure_B)

        # An operand is a literal, which is known now, or else the number of an earlier call.
        literals_BWPD = words.number_BWPD * (1 - plan.source_BWS.sum(-1)[..., None, None])
        literals_SBNPD = jnp.einsum("sbnw,bwpd->sbnpd", plan.popped_SBNW, literals_BWPD)
        earlier_SBNS = plan.popped_SBNW @ plan.source_BWS
        calls = jnp.arange(self.calls), plan.command_SBH, literals_SBNPD, earlier_SBNS
        blank_BSPD = jnp.zeros((len(literals_BWPD), self.calls, self.digits + 1, 10))
        numbers_SBPD, sure_SB = lax.scan(call, blank_BSPD, calls)[1]
        sure_BS, never_B = jnp.minimum(sure_SB, plan.sure_SB).T, jnp.zeros(len(blank_BSPD), bool)
        no_lines_BU = jnp.zeros((len(never_B), 0), int)
        return Executed(numbers_SBPD.swapaxes(0, 1), sure_BS, no_lines_BU, never_B, never_B)

    def declare(self) -> dict[str, Array]:
        """Declares all parameters, since none can be made inside a scan."""
        H, V = self.config.hidden_size, self.vocabulary_size
        table = planning.parameter_table(H, V) | unit.parameter_table(
            H, self.latches, self.splits_rows
        )
        table |= division.parameter_table(H) if self.divides else {}
        table |= control.parameter_table(H, V) if self.iterates else {}
        return {
            name: self.parameter(name, initializer, *shape).astype(jnp.float32)
            for name, (initializer, shape) in table.items()
        }

    @nn.nowrap
    def zero_carry(self, rows: int, length: int) -> tuple:
        return ()

    @property
    def limits(self) -> PushdownLimits:
        return PushdownLimits(
            self.calls, self.digits, self.multiplier_digits, self.steps, self.paths, self.iterates,
            self.hard,
        )  # fmt: skip


def spell_next(vocabulary: str, results: Results, token_B: Array) -> tuple[Results, Array]:
    """Reads one more character of each row's answer, and returns logits_BV of the next."""
    numbers_BSPD, latest_B, before = (
        results.executed.numbers_BSPD,
        results.latest_B,
        results.writing,
    )
    writing, logits_TBV = spell(vocabulary, before, numbers_BSPD, latest_B[None], token_B[None])
    return results._replace(writing=writing), logits_TBV[0]
