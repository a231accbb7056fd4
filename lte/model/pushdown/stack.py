"""The soft stack of Grefenstette et al. (arXiv:1506.02516), and the look-up of names.

Each pushed word and each result has a strength, which pops wear down. It also has a *tag*: the
signs just before it. A call decides what to do from the top four tags alone, and its result takes
over the tag of its first operand. So nothing here can tell how deep a call is, or how late.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax, nn

from lte.model.base import rms_norm
from lte.model.pushdown.words import Words, at

OPERANDS = 4
_RANK_N1 = np.arange(OPERANDS, dtype=np.float32)[:, None]


class Plan(NamedTuple):
    """What each call is to do, and with what. It does not depend on any number."""

    command_SBH: Array
    top_SBNT: Array  # Where in the text the popped operands stand, from the top of the stack down.
    source_BTS: Array  # The call whose result a position stands for: its own, or a name's.


def plan(params: dict[str, Array], words: Words, call_BS: Array, choose: Callable) -> Plan:
    """Runs the stack through the calls at these positions. `choose` turns logits into weights."""
    time_T = jnp.arange(words.line.shape[1])
    signs_BTH = words.signs_BTV @ params["signs"]
    functions_BTH = words.function_BTV @ params["functions"]

    def step(stack: tuple[Array, Array], call_B: Array) -> tuple[tuple[Array, Array], tuple]:
        strength_BT, tags_BTH = stack
        call_B1 = call_B[:, None]
        held_BT = strength_BT * ((time_T < call_B1) & (words.line == at(words.line, call_B1)))
        above_BT = lax.cumsum(held_BT, axis=1, reverse=True) - held_BT
        low_BNT = jnp.maximum(above_BT[:, None], _RANK_N1)
        top_BNT = nn.relu(jnp.minimum((above_BT + held_BT)[:, None], _RANK_N1 + 1) - low_BNT)

        tags_BNH = top_BNT @ tags_BTH
        seen = tags_BNH + top_BNT @ functions_BTH, at(signs_BTH, call_B1)
        x_BH = jnp.concatenate(seen, axis=1).reshape(len(call_B), -1) @ params["seen"]
        x_BH = rms_norm(x_BH + nn.silu(x_BH @ params["think"]) @ params["thought"])

        pops_BN = choose(x_BH @ params["pops"])
        # An operand is seen only as far as it is popped, so what lies deeper cannot matter.
        popped_BNT = top_BNT * lax.cumsum(pops_BN, axis=1, reverse=True)[..., None]
        strength_BT -= popped_BNT.sum(axis=1)
        tags_BTH = jnp.where((time_T == call_B1)[..., None], pops_BN[:, None] @ tags_BNH, tags_BTH)
        named_BV = (choose(x_BH @ params["names"])[:, None] @ popped_BNT @ words.name_BTV)[:, 0]
        return (strength_BT, tags_BTH), (x_BH @ params["command"], popped_BNT, named_BV)

    first = (words.is_pushed | words.is_call).astype(jnp.float32), signs_BTH
    command_SBH, top_SBNT, named_SBV = lax.scan(step, first, call_BS.T)[1]
    is_own_BTS = time_T[:, None] == call_BS[:, None]
    return Plan(command_SBH, top_SBNT, is_own_BTS + _look_up(words, call_BS, named_SBV))


def _look_up(words: Words, call_BS: Array, named_SBV: Array) -> Array:
    """Finds the latest line that set each name, at any distance (Tan et al., arXiv:2410.17980).

    A line takes its share of what the lines after it have left.
    """
    is_earlier_BTS = call_BS[:, None] < jnp.arange(words.line.shape[1])[:, None]
    is_beside_BTS = words.example[..., None] == at(words.example, call_BS)[:, None]
    may_set_BTS = is_earlier_BTS & is_beside_BTS & at(words.ends_line, call_BS)[:, None]
    sets_SBT = jnp.einsum("btv,sbv,bts->sbt", words.name_BTV, named_SBV, may_set_BTS * 1.0)

    def take(left_BT: Array, sets_BT: Array) -> tuple[Array, Array]:
        return left_BT * (1 - sets_BT), left_BT * sets_BT

    return jnp.moveaxis(lax.scan(take, jnp.ones_like(sets_SBT[0]), sets_SBT, reverse=True)[1], 0, 2)
