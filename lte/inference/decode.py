"""The pieces of greedy decoding: padding examples, reading prompts, and writing answers."""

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

CHUNK = 4  # Prompts are read this many characters at a time.
PRIMER_CHUNK = 32  # A primer has few rows, so each read costs more than its characters do.


class Questions(NamedTuple):
    """Examples as arrays [time, row]. Prompts are padded in front, so that they end together."""

    prompts: Any
    padding: Any  # Of each prompt.
    targets: Any  # With the final dot, and padded behind.
    target_size: Any
    start: Carry = None  # For a model that was trained on streams, its `primed_state`.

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


def in_chunks(size: int, chunk: int = CHUNK) -> int:
    """Rounds a size up to one that `read_prompts` can read."""
    return math.ceil(size / chunk) * chunk


def answer_room(prompt_size: np.ndarray, target_size: np.ndarray) -> np.ndarray:
    """Allows each row an answer that is a little too long, or any answer to an unknown target."""
    return np.where(target_size > 1, target_size + 2, np.maximum(2 * prompt_size, 64))


def pad_questions(sequences: Sequences, widths: Sizes) -> Questions:
    """Pads examples to fixed widths, which must hold the longest of them."""
    tokens, prompt_size, size, _ = sequences
    target_size, width = size - prompt_size, in_chunks(widths.prompt)
    if prompt_size.max() > widths.prompt or target_size.max() > widths.target:
        raise ValueError("an example is longer than the widths that it is padded to")
    source = prompt_size + np.arange(-width, widths.target)[:, None]
    aligned = tokens[np.arange(len(tokens)), source.clip(0, tokens.shape[1] - 1)]
    return Questions(aligned[:width], width - prompt_size, aligned[width:], target_size)


def pad_primer(codec: Codec, primer: Primer, width: int = 0) -> Questions | None:
    """Pads a primer's rows as prompts with no target, to at least this width."""
    if not primer:
        return None
    sizes = np.array([len(row) for row in primer])
    width = in_chunks(max(width, int(sizes.max())), PRIMER_CHUNK)
    padded = np.array([row.rjust(width, row[-1]).encode() for row in primer])
    return Questions(codec.tokens(padded).T, width - sizes, None, None)


def primed_state(network: Network, params: Params, primer: Questions | None) -> Carry:
    """Returns the mean state that a primer's rows leave, without a row axis; None without a primer.

    One row's state would do, but now and then its last example would cost several points.
    """
    if primer is None:
        return None
    carry, _ = read_prompts(network, params, primer, 0, PRIMER_CHUNK)
    return jax.tree.map(lambda x: x.mean(axis=0), carry)


@jax.custom_batching.custom_vmap
def _least(x: Array) -> Array:
    """Returns an array's least value, or under `vmap` the least of all runs' arrays.

    A loop that starts there is one loop for all runs, and needs no masks on its state.
    """
    return x.min()


_least.def_vmap(lambda runs, is_stacked, x: (_least(x), False))


def read_prompts(
    network: Network, params: Params, questions: Questions, room: int, chunk: int = CHUNK
) -> tuple[Carry, Array]:
    """Returns the state and logits_BV after the prompts. Padding that all rows share is skipped.

    Each row begins from `questions.start`, or without that from the zero state. A state that grows
    with the text has `room` for so many more tokens.
    """
    tokens_TB, padding_B, first_TB = questions.prompts, questions.padding, questions.first
    zero = network.zero_carry(len(padding_B), len(tokens_TB) + room)
    state = zero, jnp.zeros((len(padding_B), network.vocabulary_size))
    if questions.start is not None:
        return _read_from_start(network, params, questions, state)

    def read_chunk(index: Array, state: tuple[Carry, Array]) -> tuple[Carry, Array]:
        now = (lax.dynamic_slice_in_dim(x, index * chunk, chunk) for x in (tokens_TB, first_TB))
        carry, logits_TBV = network.read(params, state[0], *now)
        return carry, logits_TBV[-1]

    return lax.fori_loop(_least(padding_B) // chunk, len(tokens_TB) // chunk, read_chunk, state)


def _read_from_start(
    network: Network, params: Params, questions: Questions, like: tuple[Carry, Array]
) -> tuple[Carry, Array]:
    """Reads prompts whose rows begin from a given state, to which no network can reset.

    A row first reads single characters, until the rest of its prompt is whole chunks. It then waits
    for the first of those.
    """
    tokens_TB, padding_B = questions.prompts, questions.padding
    first_chunk_B = -(-padding_B // CHUNK)

    def read_if(chosen_B: Array, tokens: Array, state: tuple[Carry, Array]) -> tuple[Carry, Array]:
        carry, logits_TBV = network.read(params, state[0], tokens, jnp.zeros(tokens.shape, bool))
        choose = jax.vmap(jnp.where)
        return jax.tree.map(
            lambda new, old: choose(chosen_B, new, old), (carry, logits_TBV[-1]), state
        )

    def read_one(offset: Array, state: tuple[Carry, Array]) -> tuple[Carry, Array]:
        position_B = padding_B + offset
        token_1B = jnp.take_along_axis(tokens_TB, position_B[None], axis=0, mode="clip")
        return read_if(position_B < first_chunk_B * CHUNK, token_1B, state)

    def read_chunk(index: Array, state: tuple[Carry, Array]) -> tuple[Carry, Array]:
        tokens = lax.dynamic_slice_in_dim(tokens_TB, index * CHUNK, CHUNK)
        return read_if(index >= first_chunk_B, tokens, state)

    start = jax.tree.map(lambda x, own: jnp.broadcast_to(own, x.shape), like[0], questions.start)
    state = lax.fori_loop(0, CHUNK - 1, read_one, (start, like[1]))
    return lax.fori_loop(_least(first_chunk_B), len(tokens_TB) // CHUNK, read_chunk, state)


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
