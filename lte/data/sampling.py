"""Draws examples from one of the three splits."""

import dataclasses
import itertools
import math
import zlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypedDict

import numpy as np

from lte import curriculum
from lte.errors import UserError, unknown
from lte.tasks import TASKS, Difficulty, Request, Task, text

SPLITS = ("train", "validation", "test")
_MAX_FRUITLESS_ROUNDS = 50


class Example(TypedDict):
    """A program as real Python text, and what it prints."""

    program: str
    target: str
    length: int
    nesting: int


class Examples(NamedTuple):
    """Many examples, a column each. Programs and targets are byte strings."""

    program: np.ndarray
    target: np.ndarray
    length: np.ndarray
    nesting: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "Examples":
        """Selects examples, as NumPy's indexing does."""
        return Examples(*(column[rows] for column in self))

    def rows(self) -> list[Example]:
        """Converts the columns to one dictionary for each example."""
        return [
            Example(program=program.decode(), target=target.decode(), length=a, nesting=b)
            for program, target, a, b in zip(*(column.tolist() for column in self), strict=True)
        ]


def joined(parts: Iterable[Examples]) -> Examples:
    """Puts sets of examples end to end."""
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))


@dataclasses.dataclass(frozen=True, eq=False)
class ListedTask(Task):
    """A task whose examples are given. A difficulty holds all that are no harder than it."""

    splits: tuple[Examples, ...] = ()
    checksum: int = 0

    def draw(self, rng: np.random.Generator, counts: np.ndarray, split: str) -> Examples:
        """So many examples at each difficulty, with replacement."""
        pool, rows = self.splits[SPLITS.index(split)], []
        for a, b in np.argwhere(counts):
            excess = np.maximum(pool.length - a - 1, 0) + np.maximum(pool.nesting - b - 1, 0)
            rows.append(rng.choice(np.flatnonzero(excess == excess.min()), counts[a, b]))
        return pool.take(rng.permutation(np.concatenate(rows)))


def _mix(x: np.ndarray) -> np.ndarray:
    """The SplitMix64 finalizer."""
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


def hashes(programs: np.ndarray) -> np.ndarray:
    """Hashes each program's text to 64 bits. Stored models depend on it: it must never change."""
    words = math.ceil(programs.itemsize / 8)
    matrix = text.to_matrix(programs.astype(f"S{8 * words}")).view("<u8")
    # Padding is zero and adds nothing, so the width of the array does not matter.
    multipliers = _mix(np.arange(1, words + 1, dtype=np.uint64)) | np.uint64(1)
    return _mix((matrix ^ (matrix >> np.uint64(32))) @ multipliers)


def split_of(programs: np.ndarray) -> np.ndarray:
    """Returns each program's index into `SPLITS`: its hash, modulo 3."""
    return hashes(programs) % np.uint64(3)


def training_hashes(task: Task) -> np.ndarray:
    """Returns the sorted hashes of a listed task's training programs; none for another task."""
    if not isinstance(task, ListedTask):
        return np.zeros(0, np.uint64)
    return np.unique(hashes(task.splits[0].program))


def is_among(programs: np.ndarray, sorted_hashes: np.ndarray | None) -> np.ndarray:
    """Tells, for each program, whether its hash is one of these."""
    if sorted_hashes is None or not sorted_hashes.size:
        return np.zeros(len(programs), bool)
    own = hashes(programs)
    return sorted_hashes.take(np.searchsorted(sorted_hashes, own), mode="clip") == own


def _check_sizes(task: Task, examples: Examples, target: Difficulty) -> None:
    """Array shapes follow from `max_chars`, so an example beyond it could only be cut."""
    for strings, most in zip(examples[:2], task.max_chars(target), strict=True):
        if strings.itemsize > most and (size := np.strings.str_len(strings).max()) > most:
            raise UserError(
                f"task {task.name!r} wrote {size} characters where its max_chars allows {most}"
            )


def draw(
    task: Task,
    rng: np.random.Generator,
    probabilities: np.ndarray,
    count: int,
    split: str,
    redraw: bool = False,
    variety: float = 0.0,
) -> Examples:
    """Draws `count` examples of a split, with difficulties from `probabilities`.

    Difficulties are fixed before examples of other splits are rejected, so that a small space
    with an uneven split is still drawn as often as the curriculum says.
    """
    if split not in SPLITS:
        raise unknown("split", split, SPLITS)
    missing = rng.multinomial(count, probabilities.ravel())
    if isinstance(task, ListedTask):
        return task.draw(rng, missing.reshape(probabilities.shape), split)
    lengths = probabilities.sum(axis=1) if redraw else None
    found, fruitless = [], 0
    while missing.any():
        # A third are kept. The margin makes a second round rare.
        tries = np.where(missing > 0, 3 * missing + 6 * np.sqrt(missing) + 10, 0).astype(int)
        cells = np.repeat(np.arange(missing.size), tries)
        length, nesting = (index + 1 for index in np.unravel_index(cells, probabilities.shape))
        request = Request(length, nesting, lengths, variety, is_training=split == "train")
        drawn = Examples(*task.sample(rng, request), length, nesting)
        _check_sizes(task, drawn, Difficulty(*probabilities.shape))
        rows = np.flatnonzero(split_of(drawn.program) == SPLITS.index(split))
        rank_in_cell = np.arange(len(rows)) - np.searchsorted(cells[rows], cells[rows])
        rows = rows[rank_in_cell < missing[cells[rows]]]
        missing -= np.bincount(cells[rows], minlength=missing.size)
        found.append(drawn.take(rows))
        fruitless = 0 if len(rows) else fruitless + 1
        if fruitless == _MAX_FRUITLESS_ROUNDS:
            raise UserError(
                f"task {task.name!r} has too few different programs at length {length[0]}, "
                f"nesting {nesting[0]}: none falls in the {split} split"
            )
    return joined(found).take(rng.permutation(count))


def traces(task: Task, examples: Examples, target: Difficulty) -> np.ndarray:
    """The true trace of each example."""
    assert task.trace
    written = [task.trace.write(program.decode()).encode() for program in examples.program]
    if (size := max(map(len, written))) > (most := task.trace.max_chars(target)):
        raise UserError(
            f"task {task.name!r} wrote a trace of {size} characters where it allows {most}"
        )
    return np.array(written, bytes)


def held_out(task: Task | str, difficulty: Difficulty, split: str, count: int) -> Examples:
    """The examples that every model of this task is scored on, whatever its seed or recipe.

    A listed task is tested once on each example, and repeats its validation examples to the count.
    """
    task = TASKS[task] if isinstance(task, str) else task
    rng = np.random.default_rng([zlib.crc32(f"{task.name} {split}".encode()), *difficulty])
    if isinstance(task, ListedTask):
        pool = task.splits[SPLITS.index(split)]
        rows = rng.permutation(len(pool.program))
        return pool.take(rows[:count] if split == "test" else np.resize(rows, count))
    return draw(task, rng, curriculum.only(difficulty), count, split)


def grid_cells(
    task: Task, lengths: Sequence[int], nestings: Sequence[int], count: int
) -> list[Difficulty]:
    """Lists a grid's difficulties. Refuses one that the task, or so many examples, cannot fill."""
    axes = sorted(set(lengths)), sorted(set(nestings))
    for name, values, limit in zip(Difficulty._fields, axes, task.limit, strict=True):
        if values[0] < 1 or values[-1] > limit:
            raise UserError(f"a {name} must be between 1 and {limit} for {task.name}")
    if not 1 <= count <= 1_000_000:
        raise UserError(f"count must be between 1 and 1,000,000, not {count}")
    return [Difficulty(*cell) for cell in itertools.product(*axes)]
