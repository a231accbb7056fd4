"""Answers prompts in both ways at once: with teacher forcing, and running free."""

import functools
import math
import re
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from lte.data.codec import Codec, Sequences, Sizes
from lte.data.primer import Primer
from lte.model import Carry, Network

_CHUNK = 4  # Prompts are read this many characters at a time.
LAST_VALUE = re.compile(r"(-?)(?<![A-Z\d])(\d+?)0*,$")  # Of a trace: its sign, and its digits.


class Questions(NamedTuple):
    """Examples as arrays [time, row]. Prompts are padded in front, so that they end together."""

    prompts: Any
    padding: Any  # Of each prompt.
    targets: Any  # With the final dot, and padded behind.
    target_size: Any
    primer: Any = None  # For a model that was trained on streams, from `pad_primer`.
    blank_trace: Any = None  # For a model that writes a trace: zeros, as long as it may get.


class Answers(NamedTuple):
    """The model's most likely tokens, [time, row]."""

    forced: Any  # After the true answer's earlier characters.
    free: Any  # After its own.
    confidence: Any  # The probability of each free token.
    loss: Any = None  # The cross-entropy of each true token, with teacher forcing.
    trace: Any = None  # What it wrote before it answered.
    trace_size: Any = None  # [row], with the end mark. Zero if it never wrote that.
    trace_confidence: Any = None
    results: Any = None  # Of a network that reads programs whole, for its `made`. Rows come first.


def pad_questions(sequences: Sequences, widths: Sizes, primer: Any = None) -> Questions:
    """Pads examples to fixed widths, which must hold the longest of them."""
    prompt_width, target_width, trace_width = widths
    tokens, prompt_size, size, _ = sequences
    target_size = size - prompt_size
    if prompt_size.max() > prompt_width or target_size.max() > target_width:
        raise ValueError("an example is longer than the widths that it is padded to")
    prompt_width = math.ceil(prompt_width / _CHUNK) * _CHUNK
    source = prompt_size + np.arange(-prompt_width, target_width)[:, None]
    aligned = tokens[np.arange(len(tokens)), source.clip(0, tokens.shape[1] - 1)]
    padding = prompt_width - prompt_size
    trace_width = math.ceil(trace_width / _CHUNK) * _CHUNK
    blank = np.zeros((trace_width, len(tokens)), np.uint8) if trace_width else None
    return Questions(
        aligned[:prompt_width], padding, aligned[prompt_width:], target_size, primer, blank
    )


def pad_primer(codec: Codec, primer: Primer, width: int) -> tuple[np.ndarray, np.ndarray] | None:
    """The primer's tokens [time, row], padded in front to at least this width, and the padding."""
    if not primer:
        return None
    sizes = np.array([len(row) for row in primer])
    width = math.ceil(max(width, sizes.max()) / _CHUNK) * _CHUNK
    padded = np.array([row.rjust(width, row[-1]).encode() for row in primer])
    return codec.tokens(padded).T, width - sizes


def _read_padded(
    network: Network,
    params: dict[str, Array],
    tokens_TB: Array,
    padding_B: Array,
    room: int = 0,
    start: Carry | None = None,
) -> tuple[Carry, Array]:
    """The state and the logits after the last token. Padding that all rows share is skipped.

    Each row begins from `start`, or without one from the zero state. A state that grows with the
    text has room for this many more tokens.
    """
    chunk, rows = _CHUNK if start is None else 1, len(padding_B)
    chunk = len(tokens_TB) if network.whole_reader else chunk
    first_TB = jnp.arange(len(tokens_TB))[:, None] == padding_B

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


def primed_state(network: Network, params: dict[str, Array], primer: Any) -> Carry:
    """Returns the mean state that a padded primer's rows leave, without a row axis.

    One row's state would do, but now and then its last example would cost several points.
    """
    carry, _ = _read_padded(network, params, *primer)
    return jax.tree.map(lambda x: x.mean(axis=0), carry)


def _write_trace(
    network: Network, params: dict[str, Array], questions: Questions, start: Carry | None
) -> tuple[Array, Array, Array]:
    """Lets each row write until its end mark, the `@` that also ends a prompt.

    Returns the tokens, each row's count of them, and each token's probability.
    """
    blank_TB, end_B = questions.blank_trace, questions.prompts[-1]
    prompts = questions.prompts, questions.padding
    carry, first_BV = _read_padded(network, params, *prompts, len(blank_TB), start)

    def unfinished(now: tuple) -> Array:
        index, size_B, *_ = now
        return (index < len(blank_TB)) & (size_B == 0).any()

    def write(now: tuple) -> tuple:
        index, size_B, trace_TB, confidence_TB, carry, logits_BV = now
        token_B = logits_BV.argmax(-1).astype(trace_TB.dtype)
        size_B = jnp.where((size_B == 0) & (token_B == end_B), index + 1, size_B)
        carry, logits_TBV = network.read(params, carry, token_B[None], token_B[None] < 0)
        trace_TB = trace_TB.at[index].set(token_B)
        confidence_TB = confidence_TB.at[index].set(jax.nn.softmax(logits_BV).max(-1))
        return index + 1, size_B, trace_TB, confidence_TB, carry, logits_TBV[0]

    nothing = (
        0,
        jnp.zeros(len(end_B), jnp.int32),
        blank_TB,
        jnp.zeros(blank_TB.shape),
        carry,
        first_BV,
    )
    _, size_B, trace_TB, confidence_TB, *_ = lax.while_loop(unfinished, write, nothing)
    return trace_TB, size_B, confidence_TB


def decode_greedily(
    network: Network, trace_only: bool, params: dict[str, Array], questions: Questions
) -> Answers:
    """Answers greedily. With a primer, prompts start from `primed_state`.

    A model that writes a trace does so first, unaided. Both answers then follow its own trace;
    or with `trace_only`, they are left for `with_answers` to read off it.
    """
    prompts_TB, padding_B, targets_TB, _, primer, blank_TB = questions
    rows = len(padding_B)
    start = None if primer is None else primed_state(network, params, primer)
    trace_TB = size_B = confidence_TB = None
    if blank_TB is not None:
        trace_TB, size_B, confidence_TB = _write_trace(network, params, questions, start)
        if trace_only:
            return Answers(None, None, None, None, trace_TB, size_B, confidence_TB)
        # Each trace joins its prompt, and the rows are shifted so that they end together again.
        joined_TB, unused_B = jnp.concatenate([prompts_TB, trace_TB]), len(trace_TB) - size_B
        prompts_TB = jax.vmap(jnp.roll, (1, 0), 1)(joined_TB, unused_B)
        padding_B = padding_B + unused_B
    carry, first_BV = _read_padded(network, params, prompts_TB, padding_B, len(targets_TB), start)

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
    answers = Answers(*lax.scan(write, twice, targets_TB)[1])
    answers = answers._replace(results=carry.summary() if network.whole_reader else None)
    return answers._replace(trace=trace_TB, trace_size=size_B, trace_confidence=confidence_TB)


def with_answers(codec: Codec, questions: Questions, answers: Answers) -> Answers:
    """Where the trace's last value is the answer, turns that round and drops its leading zeros.

    There is nothing to force, so the answer is the same with teacher forcing and without.
    """
    if not codec.answer_in_trace:
        return answers
    # There is room for the longest answer that a trace can hold, and for the true one.
    shape = len(answers.trace) + len(questions.targets), len(answers.trace_size)
    tokens, confidence = np.full(shape, codec.end_token, np.uint8), np.ones(shape)
    for row, trace in enumerate(answers.trace.T):
        if last := LAST_VALUE.search(codec.decode_trace(trace)):
            positions = [*range(*last.span(1)), *reversed(range(*last.span(2)))]
            tokens[: len(positions), row] = trace[positions]
            confidence[: len(positions), row] = answers.trace_confidence[positions, row]
    forced = tokens[: len(questions.targets)]
    loss = np.where(forced == questions.targets, 0, np.log(len(codec.vocabulary)))
    return answers._replace(forced=forced, free=tokens, confidence=confidence, loss=loss)
