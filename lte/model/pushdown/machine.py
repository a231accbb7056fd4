"""Runs a plan with jumps: one call at a time, wherever the network's own choices lead.

Every number is in a *slot*: each literal has one, each call for its latest result, and each name.
All choices and digits are hard, so no gradient passes through a number. What to do at a fork is
learned by trying several paths, and making those likelier that give the printed answer.
"""

import dataclasses
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax, nn

from lte.model.base import rms_norm
from lte.model.pushdown import control
from lte.model.pushdown.layers import least
from lte.model.pushdown.numbers import ZERO_D, size_of
from lte.model.pushdown.planning import Plan
from lte.model.pushdown.unit import Unit
from lte.model.pushdown.words import Words, at

_EXPLORING = 0.1  # The share of a tried path's forks at which a coin decides.
_TOGETHER = 4  # Rows that run in step. With more, they would wait longer for the slowest.


class Code(NamedTuple):
    """All that the machine knows of each row's program. Arrays start with [row, call]."""

    forks: control.Forks
    command_BSH: Array
    tag_BSH: Array  # Of a test's second side, and otherwise zero.
    reads_BSN: Array  # The slot of each operand.
    sets_BS: Array  # The slot of the name that it sets, or else its own.
    sure_BS: Array  # Of its plan.
    calls_B: Array  # How many there are.
    slots_BMP: Array  # The digits and the sign in each slot, at the start.


class Run(NamedTuple):
    """The machine's state. U is a step, in which it runs one call."""

    call_B: Array  # The one to run next.
    slots_BMP: Array
    numbers_BSPD: Array  # The latest of each call, before its likeliest digits were kept.
    sure_BS: Array  # The least probability of any digit or choice within each call.
    is_full_B: Array  # Whether it stopped at a number that may not leave room for a product.
    ran_BU: Array  # The call of each step, or -1 once the row has stopped.
    jumped_BU: Array
    verdicts_BUC: Array  # Kept only while it tries paths.


def assemble(words: Words, plan: Plan) -> Code:
    """Turns a plan of hard choices into slots to read and write."""
    forks = control.find_forks(words, plan.call_BS)
    (_, W, V), S = words.name_BWV.shape, plan.call_BS.shape[1]
    first_name, zero = S + W, S + W + V  # The calls' slots come first, and then the words'.
    slot_BW = jnp.where(words.is_call, jnp.cumsum(words.is_call, axis=1) - 1, S + jnp.arange(W))
    slot_BW = jnp.where(words.name_BWV.any(-1), first_name + words.name_BWV.argmax(-1), slot_BW)

    # A test reads the top of the stack. Other calls read what they pop, if they compute at all.
    read_BSNW = jnp.where(
        forks.is_test[..., None, None],
        plan.top_SBNW.swapaxes(0, 1),
        plan.popped_SBNW.swapaxes(0, 1) * forks.computes[..., None, None],
    )
    reads_BSN = jax.vmap(jnp.take)(slot_BW, read_BSNW.argmax(-1))
    named_BSV = plan.named_SBV.swapaxes(0, 1)
    sets_name_BS = at(words.ends_line, plan.call_BS) & named_BSV.any(-1) & forks.computes
    return Code(
        forks=forks,
        command_BSH=plan.command_SBH.swapaxes(0, 1),
        tag_BSH=rms_norm(plan.tag_SBH.swapaxes(0, 1)) * forks.is_test[..., None],
        reads_BSN=jnp.where(read_BSNW.any(-1), reads_BSN, zero),
        sets_BS=jnp.where(sets_name_BS, first_name + named_BSV.argmax(-1), jnp.arange(S)),
        sure_BS=jnp.where(forks.computes, plan.sure_SB.T, 1),
        calls_B=jnp.minimum(words.is_call.sum(1), S),
        slots_BMP=jnp.pad(words.number_BWPD.argmax(-1), ((0, 0), (S, V + 1), (0, 0))),
    )


def run(unit: Unit, code: Code, steps: int, key: Array | None = None) -> Run:
    """Runs every row to its end, or for so many steps. With a key, it draws its jumps at random."""
    size = math.gcd(len(code.calls_B), _TOGETHER)
    groups = jax.tree.map(lambda x: x.reshape(-1, size, *x.shape[1:]), code)
    keys = None if key is None else jax.random.split(key, len(groups.calls_B))
    done = lax.map(lambda own: _run_together(unit, own[0], steps, own[1]), (groups, keys))
    return jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), done)


def _run_together(unit: Unit, code: Code, steps: int, key: Array | None) -> Run:
    """Runs some rows in step with each other, until the last of them stops."""
    (B, S, H), P = code.command_BSH.shape, code.slots_BMP.shape[-1]
    forks, row_B = code.forks, jnp.arange(B)

    def is_running(now: Run) -> Array:
        return (now.call_B < code.calls_B) & ~now.is_full_B

    def step(state: tuple[Array, Run]) -> tuple[Array, Run]:
        index, now = state
        runs_B = is_running(now)
        here = row_B, jnp.where(runs_B, now.call_B, S)  # Nothing is written for a row that stopped.
        computes_B, is_test_B = runs_B & forks.computes[here], forks.is_test[here]
        operands_BNPD = nn.one_hot(at(now.slots_BMP, code.reads_BSN[here]), 10)
        wanted_BNPD = jnp.where(computes_B[:, None, None, None], operands_BNPD, ZERO_D)
        number_BPD, sure_of_number_B = unit(code.command_BSH[here], wanted_BNPD)

        verdict_BC, sure_of_verdict_B = unit.verdict(operands_BNPD[:, 0], operands_BNPD[:, 1])
        verdict_BC *= is_test_B[:, None]
        logit_B = control.jump_logit(unit, forks.keywords_BSV[here], code.tag_BSH[here], verdict_BC)
        if key is None:
            jumps_B = logit_B > 0
        else:
            jumps_B = jax.random.bernoulli(jax.random.fold_in(key, index), _tried(logit_B))
        jumps_B &= forks.is_fork[here]

        sure_of_fork_B = least(nn.sigmoid(abs(logit_B)), sure_of_verdict_B)
        sure_B = jnp.where(computes_B, sure_of_number_B, sure_of_fork_B)
        next_B = jnp.where(jumps_B, forks.target[here], forks.onward[here])
        slots_B2 = jnp.stack([now.call_B, code.sets_BS[here]], axis=1)
        written = row_B[:, None], jnp.where(runs_B[:, None], slots_B2, now.slots_BMP.shape[1])
        is_long_B = computes_B & forks.is_fork.any(1) & (size_of(number_BPD) > P // 2)
        return index + 1, Run(
            call_B=jnp.where(runs_B, next_B, now.call_B),
            slots_BMP=now.slots_BMP.at[written].set(number_BPD.argmax(-1)[:, None]),
            numbers_BSPD=now.numbers_BSPD.at[here].set(number_BPD),
            sure_BS=now.sure_BS.at[here].min(least(sure_B, code.sure_BS[here])),
            is_full_B=now.is_full_B | is_long_B & (key is None),
            ran_BU=now.ran_BU.at[:, index].set(jnp.where(runs_B, now.call_B, -1)),
            jumped_BU=now.jumped_BU.at[:, index].set(jumps_B),
            verdicts_BUC=now.verdicts_BUC.at[:, index].set(verdict_BC),
        )

    first = Run(
        call_B=jnp.zeros(B, int),
        slots_BMP=code.slots_BMP,
        numbers_BSPD=jnp.broadcast_to(ZERO_D, (B, S, P, 10)),
        sure_BS=jnp.ones((B, S)),
        is_full_B=jnp.zeros(B, bool),
        ran_BU=jnp.full((B, steps), -1),
        jumped_BU=jnp.zeros((B, steps), bool),
        verdicts_BUC=jnp.zeros((B, 1 if key is None else steps, H // 2)),
    )

    def goes_on(state: tuple[Array, Run]) -> Array:
        return (state[0] < steps) & is_running(state[1]).any()

    return lax.while_loop(goes_on, step, (jnp.int32(0), first))[1]


def try_paths(unit: Unit, code: Code, steps: int, paths: int, key: Array) -> tuple[Array, Array]:
    """Runs each row so many times, with jumps drawn at random. N is a row's path, row by row.

    Returns each path's last number_NPD, and the logarithm of its weight: its probability, over that
    of drawing it. Only the weights have a gradient, and only by the parameters of `control.py`.
    """
    code = jax.tree.map(lambda x: jnp.repeat(lax.stop_gradient(x), paths, axis=0), code)
    done = run(dataclasses.replace(unit, params=lax.stop_gradient(unit.params)), code, steps, key)
    path_N = jnp.arange(len(code.calls_B))
    ran = path_N[:, None], done.ran_BU
    keywords_NUV, tag_NUH = code.forks.keywords_BSV[ran], code.tag_BSH[ran]
    logit_NU = control.jump_logit(unit, keywords_NUV, tag_NUH, done.verdicts_BUC)
    taken_NU = jnp.where(done.jumped_BU, logit_NU, -logit_NU)
    weight_NU = nn.log_sigmoid(taken_NU) - lax.stop_gradient(jnp.log(_tried(taken_NU)))
    weight_N = jnp.sum(weight_NU, axis=1, where=code.forks.is_fork[ran] & (done.ran_BU >= 0))
    has_ended_N11 = (done.call_B >= code.calls_B)[:, None, None]
    return jnp.where(has_ended_N11, done.numbers_BSPD[path_N, code.calls_B - 1], 0.1), weight_N


def _tried(logit: Array) -> Array:
    """Returns the chance that a tried path makes a choice that has this logit."""
    return (1 - _EXPLORING) * nn.sigmoid(logit) + _EXPLORING / 2
