"""Where a program's blocks lie, which is told, and what to do at each, which is learned.

A line that ends in a colon starts a block, and a line without a word, such as `pass` or `else:`,
ends one. Both kinds have a *fork*, a call from which the machine may go on or jump. From a line
that starts a block, the jump leads past that block. From any other, it leads back to the *head*,
the first line of the statement. Nothing here knows what a keyword or a comparison means.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from lte.model.initializers import Initializer, Shape, fan_in, zeros
from lte.model.pushdown.layers import Layers
from lte.model.pushdown.words import Words, at

_SHARPNESS = 3  # Scales the logit of a jump, so that it soon becomes decisive.


class Forks(NamedTuple):
    """What the text says of each call. Arrays start with [row, call]."""

    is_fork: Array
    is_test: Array  # A fork that is the last bracket of a head, and so has two sides to compare.
    computes: Array  # Whether it is neither a fork nor the end of a head.
    onward: Array  # The call that comes next without a jump,
    target: Array  # and with one.
    keywords_BSV: Array  # The count of each character in its own keyword, and then in its head's.
    line: Array


def parameter_table(H: int, V: int) -> dict[str, tuple[Initializer, Shape]]:
    """Lists each parameter's initializer and shape, for tags of width H and V characters."""
    usual = fan_in()
    return {
        "control_keywords": (fan_in(V**0.5 / 2), (2 * V, H)),
        "control_tag": (usual, (H, H)),  # From the tag between a test's two sides.
        "control_verdict": (usual, (H // 2, H)),  # From the unit's comparison of them.
        "control_gates": (usual, (H, 2 * H)),
        "control_mixed": (usual, (H, H)),
        "control_jumps": (zeros, (H, 1)),
    }


def find_forks(words: Words, call_BS: Array) -> Forks:
    """Matches the starts and ends of blocks, given the word that each call is."""
    call_S, is_real = jnp.arange(call_BS.shape[1]), call_BS < words.line.shape[1]
    line, ends_line = at(words.line, call_BS), at(words.ends_line, call_BS) & is_real
    first_word = jnp.sum(words.line[:, None] < line[..., None], axis=-1)
    starts, ends = at(words.starts_block, call_BS) & is_real, ends_line & (first_word == call_BS)
    ends_head = starts & ~ends
    depth_after = jnp.cumsum(starts * 1 - ends, axis=1)
    depth_before = depth_after - starts + ends

    # Whether the first call starts a block at the depth at which the second, a later one, ends one.
    is_pair_BSS = (depth_after[..., None] == depth_before[:, None]) & (call_S[:, None] < call_S)
    end = jnp.argmax(is_pair_BSS & ends[:, None], axis=2)
    head = jnp.max(jnp.where(is_pair_BSS & ends_head[..., None], call_S[:, None], 0), axis=1)
    first_call = jnp.sum(is_real[:, None] & (line[:, None] < line[..., None]), axis=-1)

    is_test, past_block = jnp.roll(ends_head, -1, axis=1), end + 1
    target = jnp.where(starts, past_block, at(first_call, head))
    keyword_BSV = at(words.function_BWV, first_word) + at(words.signs_BWV, call_BS)
    return Forks(
        is_fork=is_test | ends,
        is_test=is_test,
        computes=~(is_test | starts | ends),
        onward=call_S + 1 + is_test,
        target=jnp.where(is_test, jnp.roll(past_block, -1, axis=1), target),
        keywords_BSV=jnp.concatenate([keyword_BSV, at(keyword_BSV, head) * ends[..., None]], -1),
        line=(line - line[:, :1]).astype(int),
    )


def jump_logit(layers: Layers, keywords_V: Array, tag_H: Array, verdict_C: Array) -> Array:
    """Returns the logit of jumping at a fork. The tag and the verdict are zero but at a test."""
    x_H = layers.dense("control_keywords", keywords_V) + layers.dense("control_tag", tag_H)
    x_H = layers.think("control", x_H + layers.dense("control_verdict", verdict_C))
    return _SHARPNESS * layers.dense("control_jumps", x_H)[..., 0]
