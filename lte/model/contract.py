"""Tries a network on a few tokens. One that broke these rules might train, but wrongly."""

import dataclasses
import functools
from typing import NoReturn

import jax
import numpy as np

from lte.errors import UserError
from lte.model.base import BaseNetwork
from lte.model.network import NETWORKS, Network
from lte.model.numerics import standard_numerics

_T, _B = 4, 3
_RESET_TB = np.arange(_T)[:, None] == np.array([0, 0, 2])
_TOKENS_TB = np.arange(_T * _B).reshape(_T, _B) % 4
_ROUNDING = 0.02  # Of bfloat16, as a share.


def _refuse(network: Network, rule: str) -> NoReturn:
    raise UserError(f"network {network.config.name!r} cannot be used: {rule}")


@functools.cache
@standard_numerics()
def check_shapes(network: Network, streaming: bool) -> None:
    """Checks the shapes of a network's carry and logits. With `streaming`, no carry may grow."""
    carry = jax.eval_shape(lambda: network.zero_carry(_B, _T))
    for path, leaf in jax.tree.leaves_with_path(carry):
        if leaf.shape[:1] != (_B,):
            _refuse(network, f"carry{jax.tree_util.keystr(path)} needs the rows as its first axis")
    after, logits_TBV = jax.eval_shape(network.read, network.shapes(), carry, _RESET_TB, _RESET_TB)
    if logits_TBV.shape != (_T, _B, network.vocabulary_size):
        _refuse(network, "its logits must have the shape [time, row, vocabulary]")
    is_alike = jax.tree.map(np.shape, after) == jax.tree.map(np.shape, carry)
    if not (is_alike or network.declared.reads_whole):
        _refuse(network, "it must return a carry of the same shapes as the one that it is given")
    if streaming and network.grows:
        advice = "set train.layout=packed, as the :fast presets do"
        _refuse(network, f"its state grows with the text, and a stream never ends: {advice}")


@functools.cache
def check_values(network: Network) -> None:
    """Checks that a network computes the same in training, resets, and reads in pieces."""
    params, plain = network.init_params(0), network.clone(fused=None)
    inputs = network.zero_carry(_B, _T), _TOKENS_TB, _RESET_TB
    if isinstance(network.build(), BaseNetwork):  # No other has a faster form.
        fused_TBV, plain_TBV = (jax.jit(own.read)(params, *inputs)[1] for own in (network, plain))
        if abs(fused_TBV - plain_TBV).max() > _ROUNDING * abs(plain_TBV).max():
            _refuse(network, "training would compute something else: change fused.py to match")
    # Tests hold our networks to the other rules, and one without a state has none to break.
    if NETWORKS.is_users(network.config.name) and not network.declared.reads_whole:
        check_state(plain.clone(config=dataclasses.replace(plain.config, dtype="float32")))


def check_state(network: Network) -> None:
    """Checks that a reset clears a network's state, and that its carry holds all of that state."""
    rng = np.random.default_rng(0)

    def not_zero(x: jax.Array) -> jax.Array:  # A layer that starts at zero would hide any mistake.
        return x if x.any() else x + rng.normal(0, 0.1, x.shape).astype(x.dtype)

    read = functools.partial(jax.jit(network.read), jax.tree.map(not_zero, network.init_params(0)))
    carry = network.zero_carry(_B, _T)
    _, logits_TBV = read(carry, _TOKENS_TB, _RESET_TB)
    # At first the tokens move the logits very little, and a mistake moves them no more than that.
    tolerance = _ROUNDING * np.ptp(logits_TBV, axis=(0, 1)).max() + 1e-5 * abs(logits_TBV).max()
    changed_TB = np.concatenate([0 * _TOKENS_TB[:2], _TOKENS_TB[2:]])
    if abs(read(carry, changed_TB, _RESET_TB)[1] - logits_TBV)[2:, 2].max() > tolerance:
        _refuse(network, "where reset_TB is true, a row must forget all that came before")
    middle, first_TBV = read(carry, _TOKENS_TB[:2], _RESET_TB[:2])
    _, second_TBV = read(middle, _TOKENS_TB[2:], _RESET_TB[2:])
    if abs(np.concatenate([first_TBV, second_TBV]) - logits_TBV).max() > tolerance:
        _refuse(network, "reading a text in pieces must give the same logits as reading it whole")
