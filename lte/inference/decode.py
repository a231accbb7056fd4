"""The pieces of greedy decoding: padding examples, reading prompts, and writing answers."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from lte.data.codec import Codec, Sequences, Sizes
from lte.data.primer import Primer
from lte.model.network import Carry, Network, Params

_CHUNK = 4  # Prompts are read this many characters at a time.


class Questions(NamedTuple):
    """Examples as arrays [time, row]. Prompts are padded in front, so that they end together."""

    prompts: Any
    padding: Any  # Of each prompt.
    targets: Any  # With the final dot, and padded behind.
    target_size: Any
    primer: Any = None  # For a model that was trained on streams, from `pad_primer`.

    @property
    def prompt_size(self) -> Any:
        return len(self.prompts) - self.padding

    @property
    def first(self) -> Array:
        """Whether each token of `prompts` is the first after its row's padding."""
        return jnp.arange(len(self.prompts))[:, None] == self.padding

    @property
    def answer_room(self) -> np.ndarray:
        return answer_room(self.prompt_size, self.target_size)


class Answers(NamedTuple):
    """The model's most likely tokens, [time, row]."""

    forced: Any  # After the true answer's earlier characters.
    free: Any  # After its own.
    confidence: Any  # The probability of each free token.
    loss: Any  # The cross-entropy of each true token, with teacher forcing.

    def without(self, rows: np.ndarray) -> "Answers":
        """Replaces the tokens of the flagged rows with -1, which stands for no token."""
        forced, free = (np.where(rows, -1, tokens.astype(int)) for tokens in self[:2])
        return self._replace(forced=forced, free=free)


def bucket(size: int, least: int) -> int:
    """Rounds a size up to a power of two, so that few shapes are ever compiled."""
    return max(least, 1 << (int(size) - 1).bit_length())


def in_chunks(size: int) -> int:
    """Rounds a size up to one that `read_prompts` can read."""
    return math.ceil(size / _CHUNK) * _CHUNK


def answer_room(prompt_size: np.ndarray, target_size: np.ndarray) -> np.ndarray:
    """Allows each row an answer that is a little too long, or any answer to an unknown target."""
    return np.where(target_size > 1, target_size + 2, np.maximum(2 * prompt_size, 64))


def pad_questions(sequences: Sequences, widths: Sizes, primer: Any = None) -> Questions:
    """Pads examples to fixed widths, which must hold the longest of them."""
    tokens, prompt_size, size, _ = sequences
    target_size, width = size - prompt_size, in_chunks(widths.prompt)
    if prompt_size.max() > widths.prompt or target_size.max() > widths.target:
        raise ValueError("an example is longer than the widths that it is padded to")
    source = prompt_size + np.arange(-width, widths.target)[:, None]
    aligned = tokens[np.arange(len(tokens)), source.clip(0, tokens.shape[1] - 1)]
    return Questions(aligned[:width], width - prompt_size, aligned[width:], target_size, primer)


def pad_primer(codec: Codec, primer: Primer, width: int = 0) -> Questions | None:
    """Pads a primer's rows as prompts with no target, to at least this width."""
    if not primer:
        return None
    sizes = np.array([len(row) for row in primer])
    width = in_chunks(max(width, sizes.max()))
    padded = np.array([row.rjust(width, row[-1]).encode() for row in primer])
    return Questions(codec.tokens(padded).T, width - sizes, None, None)


def primed_state(network: Network, params: Params, primer: Questions) -> Carry:
    """Returns the mean state that a primer's rows leave, without a row axis.

    One row's state would do, but now and then its last example would cost several points.
    """
    return jax.tree.map(lambda x: x.mean(axis=0), read_prompts(network, params, primer, 0)[0])


def read_prompts(
    network: Network, params: Params, questions: Questions, room: int
) -> tuple[Carry, Array]:
    """Returns the state and logits_BV after the prompts. Padding that all rows share is skipped.

    Each row begins from the `primed_state`, or without a primer from the zero state. A state that
    grows with the text has `room` for so many more tokens.
    """
    tokens_TB, padding_B, _, _, primer = questions
    start = None if primer is None else primed_state(network, params, primer)
    chunk, rows, first_TB = _CHUNK if start is None else 1, len(padding_B), questions.first

    def read_chunk(index: Array, before: tuple[Carry, Array]) -> tuple[Carry, Array]:
        carry = before[0]
        tokens, first = (
            lax.dynamic_slice_in_dim(x, index * chunk, chunk) for x in (tokens_TB, first_TB)
        )
        if start is not None:
            restart = functools.partial(jax.vmap(jnp.where, (0, None, 0)), first[0])
            carry = jax.tree.map(restart, start, carry)
            first = jnp.zeros_like(first)
        carry, logits_TBV = network.read(params, carry, tokens, first)
        return carry, logits_TBV[-1]

    zero = network.zero_carry(rows, len(tokens_TB) + room)
    nothing = zero, jnp.zeros((rows, network.vocabulary_size))
    return lax.fori_loop(padding_B.min() // chunk, len(tokens_TB) // chunk, read_chunk, nothing)


def write_answers(read: Callable, carry: Carry, logits_BV: Array, targets_TB: Array) -> Answers:
    """Writes each answer twice at once: with teacher forcing, and running free.

    `read(carry, token_B)` returns the next state and logits_BV. Those given follow the prompts.
    """
    rows = len(logits_BV)

    def write(before: tuple[Carry, Array], true_B: Array) -> tuple[tuple[Carry, Array], Answers]:
        carry, logits = before  # The first half is fed the true answer, and the second its own.
        forced_B, free_B = jnp.split(logits.argmax(-1), 2)
        confidence_B = jax.nn.softmax(logits[rows:]).max(-1)
        loss_B = -jax.nn.log_softmax(logits[:rows])[jnp.arange(rows), true_B]
        after = read(carry, jnp.concatenate([true_B, free_B]))
        return after, Answers(forced_B, free_B, confidence_B, loss_B)

    twice = jax.tree.map(lambda x: jnp.concatenate([x, x]), (carry, logits_BV))
    return lax.scan(write, twice, targets_TB)[1]
