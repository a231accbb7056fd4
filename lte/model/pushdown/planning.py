"""Decides each call's operands and command, with a soft stack and a look-up of names.

The stack is that of Grefenstette et al. (arXiv:1506.02516). A word is pushed with strength one,
which pops wear down, and a call stands for its result. A word also has a *tag*, which embeds the
signs just before it. A call decides what to do from the top four tags alone, and its result takes
over the tag of its first operand. So nothing here can tell how deep a call is, or how late.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax, nn

from lte.model.base import rms_norm
from lte.model.initializers import Initializer, Shape, fan_in, normal, zeros
from lte.model.pushdown.words import Words, at

OPERANDS = 4
_RANK_N1 = np.arange(OPERANDS, dtype=np.float32)[:, None]


class Plan(NamedTuple):
    """What each call is to do, and with what. It does not depend on any number."""

    command_SBH: Array
    popped_SBNW: Array  # The words that are its operands, from the top of the stack down.
    source_BWS: Array  # The call whose result a word stands for: its own, or a name's.
    call_BS: Array  # The word that each call is.
    held_SBW: Array  # Each word's strength on the stack, just before the call.
    sure_SB: Array  # The lesser probability of its two choices: how many to pop, and what to set.
    top_SBNW: Array  # The words on top of the stack, whether it pops them or not.
    tag_SBH: Array  # Of the topmost.
    named_SBV: Array  # The name that it sets, if it ends a line.


def parameter_table(H: int, V: int) -> dict[str, tuple[Initializer, Shape]]:
    """Lists each parameter's initializer and shape, for tags of width H and V kinds of sign."""
    usual, N = fan_in(0.7), OPERANDS
    return {
        "signs": (normal, (V, H)),  # Embeds the signs before a word, as its tag.
        "functions": (normal, (V, H)),  # Embeds the letters of a function's name.
        "seen": (usual, (N * H, H)),  # Joins the tags that a call sees on top of the stack.
        "think": (usual, (H, H)),  # The first matrix of a residual layer on that,
        "thought": (usual, (H, H)),  # and the second.
        "pops": (zeros, (H, N)),  # From its output: how many operands to pop.
        "command": (usual, ((N + 1) * H, H)),  # From the operands' tags and the call's own.
        "names": (zeros, (H, N)),  # From the command: which operand is the name that a line sets.
    }


def plan(params: dict[str, Array], words: Words, calls: int, choose: Callable) -> Plan:
    """Runs the stack through so many calls of each row. `choose` turns logits into weights."""
    word_W = jnp.arange(words.line.shape[1])
    # A row's spare calls stand behind its last word, and nothing reads their results.
    is_done_BSW = jnp.cumsum(words.is_call, axis=1)[:, None] > jnp.arange(calls)[:, None]
    call_BS = jnp.sum(~is_done_BSW, axis=-1)
    signs_BWH = words.signs_BWV @ params["signs"]
    functions_BWH = words.function_BWV @ params["functions"]
    is_later_WW = np.tri(len(word_W), k=-1, dtype=np.float32)

    def step(stack: tuple[Array, Array], call_B: Array) -> tuple[tuple[Array, Array], tuple]:
        strength_BW, tags_BWH = stack
        call_B1 = call_B[:, None]
        held_BW = strength_BW * ((word_W < call_B1) & (words.line == at(words.line, call_B1)))
        # The held words lie in a pile. Operand n is whatever lies between the depths n and n + 1.
        above_B1W = (held_BW @ is_later_WW)[:, None]
        high_BNW = jnp.minimum(above_B1W + held_BW[:, None], _RANK_N1 + 1)
        top_BNW = nn.relu(high_BNW - jnp.maximum(above_B1W, _RANK_N1))
        tags_BNH, functions_BNH = top_BNW @ tags_BWH, top_BNW @ functions_BWH

        x_BH = (tags_BNH + functions_BNH).reshape(len(call_B), -1) @ params["seen"]
        x_BH = rms_norm(x_BH + nn.silu(x_BH @ params["think"]) @ params["thought"])
        scores_BN = x_BH @ params["pops"]  # Of one operand, two, three or four.
        pops_BN = choose(scores_BN)
        taken_BN1 = lax.cumsum(pops_BN, axis=1, reverse=True)[..., None]
        popped_BNW = top_BNW * taken_BN1

        # The command follows from what is between the operands, and never from what is around them.
        inner_BNH = tags_BNH * (taken_BN1 - pops_BN[..., None]) + functions_BNH * taken_BN1
        seen_BNH = jnp.concatenate([inner_BNH, at(signs_BWH, call_B1)], axis=1)
        command_BH = rms_norm(seen_BNH.reshape(len(call_B), -1) @ params["command"])

        tags_BWH = jnp.where((word_W == call_B1)[..., None], pops_BN[:, None] @ tags_BNH, tags_BWH)
        decided = command_BH, popped_BNW, held_BW, nn.softmax(scores_BN).max(-1)
        left_BW = strength_BW - popped_BNW.sum(axis=1)
        return (left_BW, tags_BWH), (*decided, top_BNW, tags_BNH[:, 0])

    first = jnp.ones(words.line.shape), signs_BWH
    command_SBH, popped_SBNW, held_SBW, sure_SB, *seen = lax.scan(step, first, call_BS.T)[1]
    scores_SBN = command_SBH @ params["names"]
    sets_SBN, ends_line_SB = choose(scores_SBN), at(words.ends_line, call_BS).T
    sure_SB = jnp.minimum(sure_SB, jnp.where(ends_line_SB, nn.softmax(scores_SBN).max(-1), 1))
    named_SBV = jnp.einsum("sbn,sbnw,bwv->sbv", sets_SBN, popped_SBNW, words.name_BWV)
    source_BWS = (word_W[:, None] == call_BS[:, None]) + _look_up(words, call_BS, named_SBV)
    top_SBNW, tag_SBH = seen
    return Plan(
        command_SBH, popped_SBNW, source_BWS, call_BS, held_SBW, sure_SB,
        top_SBNW, tag_SBH, named_SBV,
    )  # fmt: skip


def _look_up(words: Words, call_BS: Array, named_SBV: Array) -> Array:
    """Finds the latest line that set each name, at any distance (Tan et al., arXiv:2410.17980).

    A line takes its share of what the lines after it have left.
    """
    is_earlier_BWS = call_BS[:, None] < jnp.arange(words.line.shape[1])[:, None]
    is_beside_BWS = words.example[..., None] == at(words.example, call_BS)[:, None]
    may_set_BWS = is_earlier_BWS & is_beside_BWS & at(words.ends_line, call_BS)[:, None]
    sets_SBW = jnp.einsum("bwv,sbv,bws->sbw", words.name_BWV, named_SBV, may_set_BWS * 1.0)

    def take(left_BW: Array, sets_BW: Array) -> tuple[Array, Array]:
        return left_BW * (1 - sets_BW), left_BW * sets_BW

    return jnp.moveaxis(lax.scan(take, jnp.ones_like(sets_SBW[0]), sets_SBW, reverse=True)[1], 0, 2)


def along_the_text(plan: Plan, words: Words) -> dict[str, Array]:
    """Returns the stack, the operands and the names' look-ups as attention between characters.

    Each is [query, row, head, key]. The queries are the calls, or else the names. In a program with
    blocks, a name stands for whichever line set it last, so all that can set it are marked.
    """
    word_BTW = nn.one_hot(words.word_BT, words.line.shape[1])
    call_BTS = (words.word_BT[..., None] == plan.call_BS[:, None]) * 1.0
    can_set_BS = at(words.ends_line & ~words.starts_block, plan.call_BS) * 1.0
    setters_BWS = jnp.einsum("bwv,sbv,bs->bws", words.name_BWV, plan.named_SBV, can_set_BS)
    latest_BTS = word_BTW @ plan.source_BWS - call_BTS
    source_BTS = jnp.where(words.has_blocks_B[:, None, None], word_BTW @ setters_BWS, latest_BTS)

    def of_calls(weights_SBNW: Array) -> Array:
        return jnp.einsum("bqs,sbnw,bkw->qbnk", call_BTS, weights_SBNW, word_BTW)

    return {
        "stack": of_calls(plan.held_SBW[:, :, None]),
        "operands": of_calls(plan.popped_SBNW),
        "names": jnp.einsum("bqs,bks->qbk", source_BTS, call_BTS)[:, :, None],
    }
