"""Causal self-attention within one example, as a pure function with a cache.

Besides the usual axes, L is a position in the cache, N a head and D a head's width.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from lte.errors import UserError
from lte.model.fused import barrier_on_cpu

_ROTARY_BASE = 200.0
_QUERIES_AT_ONCE = 64


class Cache(NamedTuple):
    """The keys and values of the tokens that have been read."""

    keys_BNLD: Array
    values_BNLD: Array
    count_B: Array  # The tokens read so far, which is the same in every row.
    start_B: Array  # The position at which the row's current example began.


def empty_cache(rows: int, length: int, width: int, heads: int) -> Cache:
    """Creates a cache for so many rows of `length` tokens, with `width` split over the heads."""
    if heads < 1 or width % (2 * heads):
        raise UserError(
            f"model.hidden_size ({width}) must be a multiple of twice the heads ({heads})"
        )
    shape, zeros_B = (rows, heads, length, width // heads), jnp.zeros(rows, jnp.int32)
    return Cache(jnp.zeros(shape), jnp.zeros(shape), zeros_B, zeros_B)


def _rotate(x_BNTD: Array, position_BT: Array, least_speed: float) -> Array:
    """Rotary positions (Su et al., arXiv:2104.09864): a score depends on distance alone."""
    half = x_BNTD.shape[-1] // 2
    speeds = (_ROTARY_BASE ** -(np.arange(half) / half)).astype(np.float32)
    speeds[speeds < least_speed] = 0
    cos, sin = (wave(position_BT[:, None, :, None] * speeds) for wave in (jnp.cos, jnp.sin))
    a, b = jnp.split(x_BNTD, 2, axis=-1)
    return jnp.concatenate([a * cos - b * sin, a * sin + b * cos], axis=-1)


def _mix(
    queries_BNTD: Array, keys_BNLD: Array, values_BNLD: Array, visible_BNTL: Array
) -> tuple[Array, Array]:
    """Softmax attention, and its weights. The output is divided last, when the array is small."""
    scores_BNTL = jnp.where(visible_BNTL, queries_BNTD @ keys_BNLD.mT, -jnp.inf)
    weights_BNTL = jnp.exp(scores_BNTL - lax.stop_gradient(scores_BNTL.max(-1, keepdims=True)))
    total_BNT1 = weights_BNTL.sum(-1, keepdims=True)
    return weights_BNTL @ values_BNLD / total_BNT1, weights_BNTL / total_BNT1


def attend(
    cache: Cache,
    projected_TBG: Array,
    reset_TB: Array,
    rotary_BT: Array | None = None,
    allowed_BNTL: Array | None = None,
    least_speed: float = 0.0,
) -> tuple[Cache, Array, Array]:
    """Lets each token read itself and the earlier ones of its example.

    Args:
      cache: What was read before these tokens.
      projected_TBG: Their queries, keys and values, side by side.
      reset_TB: Where a new example begins.
      rotary_BT: What distances are measured in; by default, the tokens' positions.
      allowed_BNTL: What each head may read of all that; by default, everything.
      least_speed: Dimensions that would turn by fewer radians a position do not turn at all, so
        they match a query to a key equally well at any distance.

    Returns:
      The cache, the output y_TBH, and weights_TBNL, which cost nothing unless they are used.
    """
    (T, B), (_, N, L, D) = reset_TB.shape, cache.keys_BNLD.shape
    queries, keys, values = projected_TBG.reshape(T, B, 3, N, D).transpose(2, 1, 3, 0, 4)
    position_T = cache.count_B[0] + jnp.arange(T)
    rotary_BT = position_T[None] if rotary_BT is None else rotary_BT
    queries = _rotate(queries, rotary_BT, least_speed) * D**-0.5
    keys = _rotate(keys, rotary_BT, least_speed)
    if T < L:  # Otherwise these tokens are the whole text, as in training.
        keys = lax.dynamic_update_slice_in_dim(cache.keys_BNLD, keys, position_T[0], axis=2)
        values = lax.dynamic_update_slice_in_dim(cache.values_BNLD, values, position_T[0], axis=2)
    start_BT = lax.cummax(jnp.where(reset_TB.T, position_T, cache.start_B[:, None]), axis=1)
    visible_BTL = (start_BT[..., None] <= jnp.arange(L)) & (jnp.arange(L) <= position_T[:, None])
    outputs, weights = [], []
    for first in range(0, T, _QUERIES_AT_ONCE):  # Early queries need not look at late keys.
        own = slice(first, first + _QUERIES_AT_ONCE)
        seen = slice(own.stop if T == L else L)
        visible = visible_BTL[:, None, own, seen]
        if allowed_BNTL is not None:
            visible = barrier_on_cpu(visible & allowed_BNTL[:, :, own, seen])
        output, shares = _mix(queries[:, :, own], keys[:, :, seen], values[:, :, seen], visible)
        outputs.append(output)
        weights.append(jnp.pad(shares, [(0, 0)] * 3 + [(0, L - shares.shape[-1])]))
    y_TBND, weights_TBNL = (jnp.moveaxis(jnp.concatenate(x, 2), 2, 0) for x in (outputs, weights))
    cache = Cache(keys, values, cache.count_B + T, start_BT[:, -1])
    return cache, y_TBND.reshape(T, B, N * D), weights_TBNL
