"""Tries a network on a few tokens. One that broke these rules might train, but wrongly."""

import functools
from typing import NoReturn

import jax
import numpy as np

from lte.errors import UserError
from lte.model.base import BaseNetwork
from lte.model.network import Network
from lte.model.numerics import standard_numerics

_T, _B = 4, 3
_RESET_TB = np.arange(_T)[:, None] == np.array([0, 0, 2])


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
    if jax.tree.map(np.shape, after) != jax.tree.map(np.shape, carry):
        _refuse(network, "it must return a carry of the same shapes as the one that it is given")
    if streaming and network.grows():
        advice = "set train.layout=packed, as the :fast presets do"
        _refuse(network, f"its state grows with the text, and a stream never ends: {advice}")


@functools.cache
def check_values(network: Network) -> None:
    """Checks that a network resets, reads in pieces, and computes the same in training."""
    params = network.init_params(0)
    read = functools.partial(jax.jit(network.clone(fused=None).read), params)
    carry, tokens_TB = network.zero_carry(_B, _T), np.arange(_T * _B).reshape(_T, _B) % 4
    _, logits_TBV = read(carry, tokens_TB, _RESET_TB)

    def differ(one: jax.Array, other: jax.Array) -> bool:  # By more than bfloat16 rounds.
        return bool(abs(one - other).max() > 0.02 * abs(logits_TBV).max())

    if isinstance(network.build(), BaseNetwork):
        if differ(jax.jit(network.read)(params, carry, tokens_TB, _RESET_TB)[1], logits_TBV):
            _refuse(network, "training would compute something else: change fused.py to match")
        return  # Tests hold the bundled networks to the other rules.
    changed_TB = np.concatenate([0 * tokens_TB[:2], tokens_TB[2:]])
    if differ(read(carry, changed_TB, _RESET_TB)[1][2:, 2], logits_TBV[2:, 2]):
        _refuse(network, "where reset_TB is true, a row must forget all that came before")
    middle, first_TBV = read(carry, tokens_TB[:2], _RESET_TB[:2])
    _, second_TBV = read(middle, tokens_TB[2:], _RESET_TB[2:])
    if differ(first_TBV, logits_TBV[:2]) or differ(second_TBV, logits_TBV[2:]):
        _refuse(network, "reading a text in pieces must give the same logits as reading it whole")
