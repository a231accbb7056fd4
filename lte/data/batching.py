"""The two ways to lay examples out in rows: the paper's streams, and packing."""

import bisect
import heapq
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from lte.data.codec import Sequences

# A character is laid out as its token, plus these flags.
_TOKEN, _ANSWER, _FIRST, _LAST, _REAL = 0xFF, 0x100, 0x200, 0x400, 0x800


class Batch(NamedTuple):
    """Arrays of shape [..., time, row]."""

    inputs: Any
    targets: Any  # The character after each input.
    scored: Any  # Whether the target is part of an answer.
    reset: Any  # Whether the state is zeroed before the input is read.


class Block(NamedTuple):
    """The data for a run of consecutive steps."""

    batches: Batch
    examples: np.ndarray  # How many examples end in each step.
    chars: np.ndarray  # How many inputs of each step are not padding.
    leftover: np.ndarray  # Each stream's unread characters, which start the next block.


# Returns the given number of fresh examples.
Supply = Callable[[int], Sequences]


def _flagged(sequences: Sequences) -> np.ndarray:
    """All the examples' characters end to end, with their flags."""
    tokens, prompt_size, size, _ = sequences
    columns = np.arange(tokens.shape[1], dtype=np.int16)
    chars = tokens | np.uint16(_REAL)
    chars |= (columns >= prompt_size.astype(np.int16)[:, None]) * np.uint16(_ANSWER)
    chars[:, 0] |= _FIRST
    chars[np.arange(len(size)), size - 1] |= _LAST
    return chars[columns < size.astype(np.int16)[:, None]]


def _gather(supply: Supply, room: int) -> tuple[np.ndarray, ...]:
    """Draws examples that fill this room. Returns their characters, sizes and rooms."""
    parts = [supply(64)]
    while (have := sum(int(part.room.sum()) for part in parts)) < room:
        mean = have / sum(len(part.size) for part in parts)
        parts.append(supply(int(1.05 * (room - have) / mean) + 16))
    columns = ((_flagged(part), part.size, part.room) for part in parts)
    return tuple(map(np.concatenate, zip(*columns, strict=True)))


def _place(rows: np.ndarray, chars: np.ndarray, starts: list[int], sizes: np.ndarray) -> None:
    """Copies the first `len(starts)` examples to those positions of the flattened rows."""
    sizes = sizes[: len(starts)]
    shift = np.repeat(np.array(starts, int) - (np.cumsum(sizes) - sizes), sizes)
    rows.reshape(-1)[shift + np.arange(len(shift))] = chars[: len(shift)]


def _block(now: np.ndarray, after: np.ndarray, reset: np.ndarray, leftover: np.ndarray) -> Block:
    """A block from the characters [step, time, row] and those that follow them."""
    inputs, targets = ((chars & _TOKEN).astype(np.uint8, order="C") for chars in (now, after))
    scored = (after & _ANSWER).astype(bool, order="C")
    return Block(
        Batch(inputs, targets, scored, reset.astype(bool, order="C")),
        examples=np.array([np.count_nonzero(step) for step in after & _LAST]),
        chars=np.array([np.count_nonzero(step) for step in now]),
        leftover=leftover,
    )


def no_leftover(rows: int, longest: int) -> np.ndarray:
    """The leftover before the first block, for examples of at most `longest` characters."""
    return np.zeros((rows, longest), np.uint16)


def streams(supply: Supply, steps: int, window: int, leftover: np.ndarray) -> Block:
    """Lays examples end to end in each row and cuts the rows into windows."""
    (count, longest), used = leftover.shape, steps * window
    width = used + longest
    chars, sizes, _ = _gather(supply, count * width)
    rows = np.zeros((count, width), np.uint16)
    rows[:, :longest] = leftover
    ends = sorted((end, row) for row, end in enumerate(np.count_nonzero(leftover, axis=1).tolist()))
    starts = []
    for size in sizes.tolist():
        end, row = ends[0]
        if end > used:  # Every row has a character more than it feeds: its last target.
            break
        starts.append(row * width + end)
        heapq.heapreplace(ends, (end + size, row))
    _place(rows, chars, starts, sizes)
    now, after = (
        rows[:, shift : used + shift].reshape(count, steps, window).transpose(1, 2, 0)
        for shift in (0, 1)
    )
    return _block(now, after, np.zeros_like(now), rows[:, used:].copy())


def packed(supply: Supply, steps: int, window: int, leftover: np.ndarray) -> Block:
    """Packs whole examples into rows, each in the fullest row that has room for it.

    The block ends when an example fits nowhere, so short ones are never preferred as filler.
    """
    count, width = steps * len(leftover), window + 1
    chars, sizes, needs = _gather(supply, count * width)
    rooms, rows_with = [width], {width: list(range(count))}
    starts = []
    for size in needs.tolist():
        index = bisect.bisect_left(rooms, size)
        if index == len(rooms):
            break
        room = rooms[index]
        row = rows_with[room].pop()
        if not rows_with[room]:
            del rooms[index], rows_with[room]
        starts.append((row + 1) * width - room)
        if room - size not in rows_with:
            bisect.insort(rooms, room - size)
            rows_with[room - size] = []
        rows_with[room - size].append(row)
    rows = np.zeros((count, width), np.uint16)
    _place(rows, chars, starts, sizes)
    # Neighbouring rows go to different steps, so that every step has the same mixture.
    dealt = rows.reshape(-1, steps, width).transpose(1, 2, 0)
    return _block(dealt[:, :-1], dealt[:, 1:], dealt[:, :-1] & _FIRST, leftover)


LAYOUTS = {"streams": streams, "packed": packed}
