"""All that the network is told about a text: its words, their digits, its brackets and lines."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax, nn


class Words(NamedTuple):
    """The words of a row's programs, each at its last character. Arrays start with [row, time]."""

    is_pushed: Array  # A number, a name of one letter, or a word before an opening bracket.
    is_call: Array  # A closing bracket or a line's end.
    ends_line: Array
    name_BTV: Array  # One-hot for a name, and otherwise zero.
    function_BTV: Array  # The count of each letter in a function's name.
    signs_BTV: Array  # The same for the signs and keywords that come just before a word or a call.
    number_BTPD: Array  # Of a literal, and otherwise zero.
    line: Array
    example: Array


def _before(x_BT: Array) -> Array:
    return jnp.pad(x_BT, ((0, 0), (1, 0)))[:, :-1]


def _after(x_BT: Array) -> Array:
    return jnp.pad(x_BT, ((0, 0), (0, 1)))[:, 1:]


def latest(flags_BT: Array) -> Array:
    """Returns, for each position, the last one up to it that is flagged; or -1."""
    return lax.cummax(jnp.where(flags_BT, jnp.arange(flags_BT.shape[1]), -1), axis=1)


def at(x_BT: Array, where_BS: Array) -> Array:
    """Takes these positions of each row."""
    return x_BT[jnp.arange(len(x_BT))[:, None], where_BS]


def _sum_since(x_BTV: Array, start_BT: Array) -> Array:
    """Sums each row from `start_BT` up to each position."""
    total_BTV = jnp.cumsum(x_BTV, axis=1)
    return (total_BTV - at(total_BTV - x_BTV, start_BT)).astype(jnp.float32)


def count_calls(programs: np.ndarray) -> np.ndarray:
    """Counts the positions of each program at which `find_words` has a call."""
    ends = np.strings.count(programs, b")") + np.strings.count(programs, b"\n")
    return ends - np.strings.endswith(programs, b"))")


def find_words(vocabulary: str, tokens_BT: Array, reset_BT: Array, places: int) -> Words:
    """Finds the words of the programs in some rows. Whatever follows an `@` is left out."""
    char = jnp.array([*map(ord, vocabulary)])[tokens_BT]
    char = jnp.where(latest(reset_BT) > latest(char == ord("@")), char, 0)
    is_digit, is_letter = (char >= ord("0")) & (char <= ord("9")), char >= ord("a")
    ends_line, opens, closes = (char == ord(sign) for sign in "\n()")
    in_word = is_digit | is_letter
    start, ends = latest(in_word & ~_before(in_word)), in_word & ~_after(in_word)
    size = jnp.arange(char.shape[1]) + 1 - start
    is_minus = (char == ord("-")) & _after(is_digit) & ~_before(in_word | closes)

    is_number, is_function = ends & is_digit, ends & is_letter & _after(opens)
    is_name = ends & is_letter & (size == 1) & ~is_function
    is_pushed = is_number | is_name | is_function
    # A last bracket that follows another has nothing to do, and a spare call would be misused.
    is_call = ends_line | closes & ~(_before(closes) & (_after(char) == 0))

    one_hot_BTV = nn.one_hot(tokens_BT, len(vocabulary), dtype=jnp.int32)
    own_BTV = _sum_since(one_hot_BTV, start) * is_pushed[..., None]
    is_counted = (char > 0) & ~opens & ~is_minus
    since = latest(reset_BT | _before(is_pushed | is_call))
    signs_BTV = _sum_since(one_hot_BTV * is_counted[..., None], since) - own_BTV

    place_P = np.arange(places)
    digits_BTP = jnp.stack([jnp.roll(char, place, axis=1) for place in place_P], axis=-1) - ord("0")
    digits_BTP = jnp.where(place_P < size[..., None], digits_BTP, 0)
    sign_BT1 = at(_before(is_minus), start)[..., None]
    number_BTPD = nn.one_hot(jnp.concatenate([digits_BTP, sign_BT1], axis=-1), 10)
    return Words(
        is_pushed, is_call, ends_line,
        name_BTV=own_BTV * is_name[..., None],
        function_BTV=own_BTV * is_function[..., None],
        signs_BTV=signs_BTV,
        number_BTPD=number_BTPD * is_number[..., None, None],
        line=jnp.cumsum(reset_BT | _before(ends_line), axis=1),
        example=jnp.cumsum(reset_BT, axis=1),
    )  # fmt: skip
