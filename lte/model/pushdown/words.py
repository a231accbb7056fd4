"""All that the network is told about a text: its words, their digits, its brackets and lines.

A *word* is a number, a name of one letter, a function's name, or a call. Everything else, such as
`+` or `else`, is a *sign*, and belongs to the word that follows it.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax, nn

WORDS_PER_CALL = 4  # A row has room for so many, on average.


class Words(NamedTuple):
    """The words of each row's programs, in order. Arrays start with [row, word]."""

    is_call: Array  # A closing bracket or a line's end.
    ends_line: Array
    starts_block: Array  # A line's end that follows a colon.
    name_BWV: Array  # One-hot for a name, and otherwise zero.
    function_BWV: Array  # The count of each letter in a function's name.
    signs_BWV: Array  # The same for the signs that come just before the word.
    number_BWPD: Array  # Of a literal. Every other word has the number zero.
    line: Array
    example: Array
    calls_BT: Array  # For each character, how many calls there are up to it.
    word_BT: Array  # The word that each character is part of, or -1 for a sign.

    @property
    def has_blocks_B(self) -> Array:
        return self.starts_block.any(axis=1)


def _before(x_BT: Array) -> Array:
    return jnp.pad(x_BT, ((0, 0), (1, 0)))[:, :-1]


def _after(x_BT: Array) -> Array:
    return jnp.pad(x_BT, ((0, 0), (0, 1)))[:, 1:]


def _latest(flags_BT: Array) -> Array:
    """Returns, for each position, the last one up to it that is flagged; or -1."""
    return lax.cummax(jnp.where(flags_BT, jnp.arange(flags_BT.shape[1]), -1), axis=1)


def at(x_BT: Array, where_BS: Array) -> Array:
    """Takes these positions of each row."""
    return x_BT[jnp.arange(len(x_BT))[:, None], where_BS]


def find_words(
    vocabulary: str,
    tokens_BT: Array,
    reset_BT: Array,
    calls: int,
    places: int,
    has_blocks: bool = False,
) -> Words:
    """Finds the words of the programs in some rows. Whatever follows an `@` is left out.

    So is indentation, with `has_blocks`. The lines that start and end a block say as much.
    """
    char = jnp.array([*map(ord, vocabulary)])[tokens_BT]
    char = jnp.where(_latest(reset_BT) > _latest(char == ord("@")), char, 0)
    is_digit, is_letter = ((char >= ord(low)) & (char <= ord(high)) for low, high in ("09", "az"))
    ends_line, opens, closes = (char == ord(sign) for sign in "\n()")
    in_run = is_digit | is_letter  # A run is a number, a name or a keyword.
    (B, T), ends_run = char.shape, in_run & ~_after(in_run)
    end_BT = lax.cummin(jnp.where(ends_run, jnp.arange(T), T - 1), axis=1, reverse=True)

    in_function = is_letter & at(_after(opens), end_BT)
    is_name = is_letter & ends_run & ~_before(in_run) & ~in_function
    is_minus = (char == ord("-")) & _after(is_digit) & ~_before(in_run | closes)
    # A last bracket that follows another has nothing to do, and a spare call would be misused.
    is_call = ends_line | closes & ~(_before(closes) & (_after(char) == 0))
    is_pushed = is_digit | is_name | in_function
    is_sign = is_call | (char > 0) & ~(is_pushed | is_minus | opens | closes)
    if has_blocks:
        is_sign &= (char != ord(" ")) | (_latest(char != ord(" ")) > _latest(ends_line))
    ends_word = is_call | is_pushed & ends_run
    word_BT = jnp.cumsum(ends_word, axis=1) - ends_word

    W = WORDS_PER_CALL * calls

    def collect(values_BT: Array, column_BT: Array, columns: int) -> Array:
        """Adds each character's value to a column of its word."""
        totals = jnp.zeros((B, W, columns))
        where = jnp.arange(B)[:, None], word_BT, column_BT
        return totals.at[where].add(values_BT.astype(jnp.float32), mode="drop")

    digits_BWP = collect(is_digit * (char - ord("0")), end_BT - jnp.arange(T), places)
    starts_block = ends_line & _before(char == ord(":"))
    flags = is_call, ends_line, starts_block, is_minus, reset_BT | _before(ends_line), reset_BT
    totals = jnp.einsum("fbt,btw->fbw", jnp.stack(flags) * 1.0, nn.one_hot(word_BT, W))
    calls_BW, ends_BW, starts_BW, minus_BW, lines_BW, examples_BW = totals
    number_BWP = jnp.concatenate([digits_BWP, minus_BW[..., None]], axis=-1).astype(jnp.int32)
    V = len(vocabulary)
    return Words(
        is_call=calls_BW > 0,
        ends_line=ends_BW > 0,
        starts_block=starts_BW > 0,
        name_BWV=collect(is_name, tokens_BT, V),
        function_BWV=collect(in_function, tokens_BT, V),
        signs_BWV=collect(is_sign, tokens_BT, V),
        number_BWPD=nn.one_hot(number_BWP, 10),
        line=jnp.cumsum(lines_BW, axis=1),
        example=jnp.cumsum(examples_BW, axis=1),
        calls_BT=jnp.cumsum(is_call, axis=1),
        word_BT=jnp.where(is_call | is_pushed | is_minus, word_BT, -1),
    )
