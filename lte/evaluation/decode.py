"""Answers prompts in both ways at once: with teacher forcing, and running free."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from lte.data.codec import Sequences
from lte.model import Carry, Network

_CHUNK = 4  # Prompts are read this many characters at a time.


class Questions(NamedTuple):
    """Examples as arrays [time, row]. Prompts are padded in front, so that they end together."""

    prompts: Any
    padding: Any  # Of each prompt.
    answers: Any  # With the final dot, and padded behind.
    answer_size: Any


class Answers(NamedTuple):
    """The model's most likely tokens, [time, row]."""

    forced: Any  # After the true answer's earlier characters.
    free: Any  # After its own.
    confidence: Any  # The probability of each free token.
    loss: Any = None  # The cross-entropy of each true token, with teacher forcing.


def pose(sequences: Sequences, prompt_width: int, answer_width: int) -> Questions:
    """Pads examples to fixed widths, which must hold the longest of them."""
    tokens, prompt_size, size = sequences
    answer_size = size - prompt_size
    if prompt_size.max() > prompt_width or answer_size.max() > answer_width:
        raise ValueError("an example is longer than the widths that it is padded to")
    prompt_width = -(-prompt_width // _CHUNK) * _CHUNK
    source = prompt_size + np.arange(-prompt_width, answer_width)[:, None]
    aligned = tokens[np.arange(len(tokens)), source.clip(0, tokens.shape[1] - 1)]
    padding = prompt_width - prompt_size
    return Questions(aligned[:prompt_width], padding, aligned[prompt_width:], answer_size)


def answer(network: Network, params: dict[str, Array], questions: Questions) -> Answers:
    """Greedy answers. Padding that all the prompts share is skipped, without recompiling."""
    prompts_TB, padding_B, answers_TB, _ = questions
    reset_TB = jnp.arange(len(prompts_TB))[:, None] == padding_B

    def read_chunk(index: Array, before: tuple[Carry, Array]) -> tuple[Carry, Array]:
        chunk = (
            lax.dynamic_slice_in_dim(x, index * _CHUNK, _CHUNK) for x in (prompts_TB, reset_TB)
        )
        carry, logits_TBV = network.read(params, before[0], *chunk)
        return carry, logits_TBV[-1]

    rows = len(padding_B)
    start = network.zero_carry(rows), jnp.zeros((rows, network.vocabulary_size))
    chunks = padding_B.min() // _CHUNK, len(prompts_TB) // _CHUNK
    carry, first_BV = lax.fori_loop(*chunks, read_chunk, start)

    def write(before: tuple[Carry, Array], true_B: Array) -> tuple[tuple[Carry, Array], tuple]:
        """Each row is there twice: the first is fed the true answer, the second its own."""
        carry, logits = before
        forced_B, free_B = jnp.split(logits.argmax(-1), 2)
        fed = jnp.concatenate([true_B, free_B])[None]
        carry, following = network.read(params, carry, fed, jnp.zeros(fed.shape, bool))
        confidence_B = jax.nn.softmax(logits[rows:]).max(-1)
        loss_B = -jax.nn.log_softmax(logits[:rows])[jnp.arange(rows), true_B]
        return (carry, following[0]), Answers(forced_B, free_B, confidence_B, loss_B)

    twice = jax.tree.map(lambda x: jnp.concatenate([x, x]), (carry, first_BV))
    return Answers(*lax.scan(write, twice, answers_TB)[1])
