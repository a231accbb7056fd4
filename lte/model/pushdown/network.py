"""The Flax module: its parameters, and the way from a text to the logits of its answer."""

import math
import re
from collections.abc import Sequence

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from lte.config import RunConfig
from lte.errors import UserError
from lte.model import lstm
from lte.model.base import BaseNetwork, select
from lte.model.by_place import forgetful_cell
from lte.model.initializers import Initializer, fan_in, zeros
from lte.model.pushdown import unit
from lte.model.pushdown.spelling import Writing, spell
from lte.model.pushdown.stack import OPERANDS, plan
from lte.model.pushdown.words import at, count_calls, find_words

_TAG = 24  # Its width.
MAX_CALLS, MAX_DIGITS = 64, 128  # Of a program, and of one of its literals.


def _normal(scale: float) -> Initializer:
    return lambda rng, shape: rng.normal(scale=scale, size=shape)


def _most_likely(scores: Array) -> Array:
    return nn.one_hot(scores.argmax(-1), scores.shape[-1])


class Pushdown(BaseNetwork):
    """Works a whole program out as it reads it, and then spells the answer.

    Attributes:
      calls: The most closing brackets and line ends in a row of a training batch.
      digits: The places of a number in training. A longer result cannot be learned from.
      forgetful: Whether the unit's forget gates are shut.
    """

    calls: int = 12
    digits: int = 10
    forgetful: bool = True

    @nn.nowrap
    def zero_carry(self, rows: int, length: int) -> Writing:
        shape = rows, self.digits + 1
        return Writing(jnp.zeros((*shape, 10)), jnp.zeros(shape), jnp.zeros(rows, bool))

    @nn.nowrap
    def check(self, config: RunConfig) -> None:
        """Refuses the settings that make no sense for it."""
        task = config.task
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
            "it has no layers to drop units between: set model.dropout=0": config.model.dropout,
        }  # fmt: skip
        for reason in filter(reasons.get, reasons):
            raise UserError(f"network {config.model.name!r} cannot be used: {reason}")

    @nn.nowrap
    def share_of_row(self, programs: np.ndarray) -> np.ndarray:
        """Returns the share of a training row's calls that each program takes."""
        return count_calls(programs) / self.calls

    @nn.nowrap
    def options_for(self, programs: np.ndarray) -> dict[str, int]:
        """Returns sizes that have room for any of these programs, from their text alone."""
        calls = int(count_calls(programs).max())
        longest = max(map(len, re.findall(rb"\d+", b" ".join(programs))), default=1)
        if calls > MAX_CALLS or longest > MAX_DIGITS:
            raise UserError(
                f"this model takes up to {MAX_CALLS} closing brackets and line ends, and numbers "
                f"of up to {MAX_DIGITS} digits"
            )
        needed = {"calls": max(calls, 1), "digits": longest + unit.GROWTH * calls}
        return {name: 8 * math.ceil(size / 8) for name, size in needed.items()}

    def declare(self) -> dict[str, Array]:
        """Declares all parameters, since none can be made inside a scan."""
        V, H, N, usual = self.vocabulary_size, self.config.hidden_size, OPERANDS, fan_in(0.7)
        inputs, G = 11 * N + 12, (3 if self.forgetful else 4) * H
        table: dict[str, Sequence] = {
            "signs": (_normal(0.7), V, _TAG), "functions": (_normal(0.5), V, _TAG),
            "seen": (usual, (N + 1) * _TAG, H), "think": (usual, H, H), "thought": (usual, H, H),
            "pops": (zeros, H, N), "names": (zeros, H, N), "command": (usual, H, H),
            "factors": (zeros, H, 2 * N), "lean": (zeros, H, 2),
            "operands": (_normal(0.5), inputs, H), "scaled": (_normal(0.5), inputs, H),
            "scale": (usual, H, H), "multiplier": (_normal(0.5), 20, H),
            "pair": (_normal(0.6), 20, H), "times": (_normal(0.6), 20, H),
            "digit": (usual, H, 10), "sign": (usual, H, 2), "copy": (zeros, H, N + 1),
        }  # fmt: skip
        for layer in range(self.config.num_layers):
            table |= {
                f"input_{layer}": (usual, H, G), f"recurrent_{layer}": (usual, H, G),
                f"bias_{layer}": (zeros, G), f"gates_{layer}": (usual, H, 2 * H),
                f"mixed_{layer}": (usual, H, H), f"found_{layer}": (usual, H, H),
            }  # fmt: skip
        return {name: self.parameter(name, *own).astype(jnp.float32) for name, own in table.items()}

    def execute(self, params: dict[str, Array], tokens_BT: Array, reset_BT: Array) -> Array:
        """Returns, at each position, the latest result. Outside training, every choice is hard."""
        is_soft = self.has_rng("dropout")
        words = find_words(self.vocabulary, tokens_BT, reset_BT, self.digits)
        call_BS = jnp.argsort(~words.is_call, axis=1)[:, : self.calls]
        is_real_BS = at(words.is_call, call_BS)
        call_BS = jnp.where(is_real_BS, call_BS, tokens_BT.shape[1])  # The others come last.
        todo = plan(params, words, call_BS, nn.softmax if is_soft else _most_likely)
        cell = forgetful_cell if self.forgetful else lstm.cell

        def step(results_BSPD: Array, now: tuple[Array, ...]) -> tuple[Array, Array]:
            index, command_BH, literals_BNPD, earlier_BNS = now
            operands_BNPD = literals_BNPD + jnp.einsum("bns,bspd->bnpd", earlier_BNS, results_BSPD)
            result_BPD = unit.compute(params, command_BH, operands_BNPD, self, cell)
            kept_BPD = result_BPD if is_soft else _most_likely(result_BPD)
            return results_BSPD.at[:, index].set(kept_BPD), result_BPD

        (B, S), shape = call_BS.shape, words.number_BTPD.shape[2:]
        literals_SBNPD = jnp.einsum("sbnt,btpd->sbnpd", todo.top_SBNT, words.number_BTPD)
        calls = jnp.arange(S), todo.command_SBH, literals_SBNPD, todo.top_SBNT @ todo.source_BTS
        _, results_SBPD = lax.scan(step, jnp.zeros((B, S, *shape)), calls)
        return at(results_SBPD.swapaxes(0, 1), jnp.cumsum(words.is_call, axis=1) - 1)

    @nn.compact
    def __call__(
        self, carry: Writing, tokens_TB: Array, reset_TB: Array, wanted_K: Array | None = None
    ) -> tuple[Writing, Array]:
        params = self.declare()
        if len(tokens_TB) > 1:
            numbers_TBPD = self.execute(params, tokens_TB.T, reset_TB.T).swapaxes(0, 1)
        else:  # It is a character of an answer.
            numbers_TBPD = carry.number_BPD[None]
        carry, logits_TBV = spell(self.vocabulary, carry, numbers_TBPD, tokens_TB)
        return carry, select(logits_TBV, wanted_K)
