"""The Flax module: its parameters, and the way from a text to the logits of its answer."""

from typing import NamedTuple

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from lte.config import RunConfig
from lte.errors import UserError
from lte.model import lstm
from lte.model.base import BaseNetwork, select
from lte.model.pushdown import room, stack, unit
from lte.model.pushdown.numbers import ZERO_D, as_text
from lte.model.pushdown.spelling import Writing, spell
from lte.model.pushdown.words import Words, find_words
from lte.tasks.language.operations import THE_PAPERS

MAX_CALLS, MAX_PLACES = 128, 384  # Of a user's program. The second is for products, which are slow.


class Worked(NamedTuple):
    """The carry: what the network has worked out, and how far it has written the answer."""

    results_BSPD: Array  # Of each call.
    latest_B: Array  # The index of the last of them.
    writing: Writing

    def summary(self) -> tuple[Array, Array]:
        """Returns each result's likeliest digits and sign, and the least sure one's probability."""
        return self.results_BSPD.argmax(-1), self.results_BSPD.max(-1).min(-1)


def _most_likely(scores: Array) -> Array:
    return nn.one_hot(scores.argmax(-1), scores.shape[-1])


class Pushdown(BaseNetwork):
    """Works a whole program out as it reads it, and then spells the answer.

    Attributes:
      calls: The most closing brackets and line ends in a row of a training batch.
      digits: The places of a number in training. An example with a longer answer does not fit.
      multiplier_digits: The most digits of a product's shorter factor, in training.
      multiplies: Whether the unit can take a product before its other work.
      compares: Whether it can compare its operands' digits before it decides what to make.
      copies: Whether it can return an operand in place of a new number.
      latches: Whether a sum's carry travels in a latch, and not in an LSTM.
      hard: Whether, outside training, each choice and each digit is the likeliest one.
    """

    calls: int = 12
    digits: int = 10
    multiplier_digits: int = 2
    multiplies: bool = True
    compares: bool = True
    copies: bool = True
    latches: bool = True
    hard: bool = True
    sizes = "calls", "digits", "multiplier_digits"  # These do not change what its weights mean.

    @nn.nowrap
    def zero_carry(self, rows: int, length: int) -> Worked:
        writing = Writing(jnp.zeros((rows, self.digits + 1)), jnp.zeros(rows, bool))
        results_BSPD = jnp.zeros((rows, self.calls, self.digits + 1, 10))
        return Worked(results_BSPD, jnp.zeros(rows, jnp.int32), writing)

    @nn.nowrap
    def check(self, config: RunConfig) -> None:
        """Refuses the settings that make no sense for it."""
        task = config.task
        is_program = task.generator.with_options and not task.data
        operations = set(task.operation_names or THE_PAPERS)
        has_products = is_program and operations & {"multiply", "loop"}
        multiplier = (task.max_multiplier or 4 * task.length) if has_products else 0
        reasons = {
            "it learns from answers alone: turn task.trace off": task.trace,
            "it reads a program once, forwards: turn task.reverse and task.double off":
                task.reverse or task.double,
            "it works a whole number out at once: turn task.reverse_answer off":
                task.reverse_answer,
            "it needs each example whole: set train.layout=packed": config.train.layout != "packed",
            f"it computes at closing brackets, and task {task.name!r} has none":
                ")" not in self.vocabulary,
            f"model.options.digits must be more than task.length, which is {task.length}":
                self.digits <= task.length,
            f"multipliers go up to {multiplier}: raise model.options.multiplier_digits":
                multiplier >= 10**self.multiplier_digits,
            "its layers are fixed: set model.num_layers=1": config.model.num_layers != 1,
            "it has no layers to drop units between: set model.dropout=0": config.model.dropout,
        }  # fmt: skip
        for reason in filter(reasons.get, reasons):
            raise UserError(f"network {config.model.name!r} cannot be used: {reason}")

    @nn.nowrap
    def share_of_row(self, programs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Returns the share of a training row's calls that each example takes.

        It is above one, so that the example fits in no row, if a literal or the answer is too long.
        """
        literal, multiplier = np.array([*map(room.longest_literals, programs)]).T
        longest = np.maximum(literal, np.strings.str_len(np.strings.lstrip(targets, b"-")))
        is_too_long = (longest > self.digits) | (multiplier > self.multiplier_digits)
        return np.array([*map(room.calls_needed, programs)]) / self.calls + is_too_long

    @nn.nowrap
    def options_for(self, programs: np.ndarray) -> dict[str, int]:
        """Returns sizes that have room for any of these programs, from their text alone."""
        return {
            "calls": room.rounded_up(max(map(room.calls_needed, programs))),
            "digits": room.rounded_up(max(map(room.places_needed, programs))),
        }

    @nn.nowrap
    def check_size(self, program: bytes) -> None:
        """Refuses a user's program that would take too long."""
        if room.calls_needed(program) > MAX_CALLS:
            raise UserError(f"this model takes up to {MAX_CALLS} closing brackets and line ends")
        if room.count_products(program) and room.places_needed(program) > MAX_PLACES:
            limit = f"with products or loops, this model takes numbers of up to {MAX_PLACES} digits"
            raise UserError(f"{limit}, and this program's could be longer")

    @nn.nowrap
    def made(
        self, program: bytes, likeliest_SP: np.ndarray, sureness_S: np.ndarray
    ) -> tuple[dict[int, str], float]:
        """Reads a row of `Worked.summary`: each call's number, and the least sure one's chance."""
        numbers = dict(zip(room.calls_in(program), map(as_text, likeliest_SP), strict=False))
        return numbers, float(sureness_S[: len(numbers)].min(initial=1))

    def declare(self) -> dict[str, Array]:
        """Declares all parameters, since none can be made inside a scan."""
        H, V = self.config.hidden_size, self.vocabulary_size
        table = stack.parameter_table(H, V) | unit.parameter_table(H, self.latches)
        return {
            name: self.parameter(name, initializer, *shape).astype(jnp.float32)
            for name, (initializer, shape) in table.items()
        }

    def execute(self, params: dict[str, Array], words: Words) -> Array:
        """Returns each call's result, as results_BSPD."""
        is_training = self.has_rng("dropout")
        is_hard = self.hard and not is_training
        choose = _most_likely if is_hard else nn.softmax
        plan = stack.plan(params, words, self.calls, choose)
        if self.is_mutable_collection("intermediates"):
            for name, weights_TBNT in stack.along_the_text(plan, words).items():
                self.sow("intermediates", f"attention_to_{name}", weights_TBNT)

        compute = unit.Unit(
            params, self.matmul, self.fused.scan if self.fused else lstm.scan, choose,
            self.multiplier_digits if is_training else None,
            self.multiplies, self.compares, self.copies,
        )  # fmt: skip

        def step(results_BSPD: Array, now: tuple[Array, ...]) -> tuple[Array, Array]:
            index, command_BH, literals_BNPD, earlier_BNS = now
            operands_BNPD = literals_BNPD + jnp.einsum("bns,bspd->bnpd", earlier_BNS, results_BSPD)
            operands_BNPD += (1 - operands_BNPD.sum(-1, keepdims=True)) * ZERO_D  # If not popped.
            result_BPD = compute(command_BH, operands_BNPD)
            kept_BPD = _most_likely(result_BPD) if is_hard else result_BPD
            return results_BSPD.at[:, index].set(kept_BPD), result_BPD

        is_literal_BW11 = 1 - plan.source_BWS.sum(-1)[..., None, None]
        literals_BWPD = words.number_BWPD * is_literal_BW11
        literals_SBNPD = jnp.einsum("sbnw,bwpd->sbnpd", plan.popped_SBNW, literals_BWPD)
        earlier_SBNS = plan.popped_SBNW @ plan.source_BWS
        calls = jnp.arange(self.calls), plan.command_SBH, literals_SBNPD, earlier_SBNS
        blank_BSPD = self.zero_carry(len(literals_BWPD), 0).results_BSPD
        return lax.scan(step, blank_BSPD, calls)[1].swapaxes(0, 1)

    @nn.compact
    def __call__(
        self, carry: Worked, tokens_TB: Array, reset_TB: Array, wanted_K: Array | None = None
    ) -> tuple[Worked, Array]:
        params = self.declare()
        if len(tokens_TB) > 1:
            words = find_words(self.vocabulary, tokens_TB.T, reset_TB.T, self.calls, self.digits)
            results_BSPD, latest_TB = self.execute(params, words), words.calls_BT.T - 1
        else:  # It is a character of an answer.
            results_BSPD, latest_TB = carry.results_BSPD, carry.latest_B[None]
        writing, logits_TBV = spell(
            self.vocabulary, carry.writing, results_BSPD, latest_TB, tokens_TB
        )
        return Worked(results_BSPD, latest_TB[-1], writing), select(logits_TBV, wanted_K)
