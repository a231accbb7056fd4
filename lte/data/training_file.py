"""Turns a user's file of examples into a task, for `task.data`."""

import functools
import math
import os
import zlib
from typing import NamedTuple

import numpy as np

from lte.data import sampling
from lte.data.datafile import Columns, Row, mismatch, read_rows, reversed_digits, true_example
from lte.data.text_files import open_text
from lte.errors import UserError
from lte.log import log
from lte.tasks import Difficulty, Task
from lte.wording import counted

MAX_ROWS = 5_000_000
HELD_OUT = 0.05  # Of the distinct programs, for each held-out split that the file does not have.
_SPLITS = {"train": 0, "training": 0, "test": 2, "testing": 2}
_SPLITS |= dict.fromkeys(("validation", "valid", "val", "dev"), 1)
_SHOWN = 5  # Lines with a problem.
_JUDGED = 1000  # Wrong targets that are tried with their digits reversed.


class _Example(NamedTuple):
    program: bytes
    target: bytes
    split: int
    length: int  # Zero if the file does not say.
    nesting: int


def _example(row: Row, task: Task, target: Difficulty) -> _Example:
    program, answer, _ = true_example(row, lambda text: task.read(text, target), task.alphabet)
    split = row.more.get("split", "train")
    if split.lower() not in _SPLITS:
        raise UserError(f"its split is {split!r}, not train, validation or test")
    sizes = [(row.more.get(name) or "0").removesuffix(".0") for name in Difficulty._fields]
    if not all(size.isdecimal() for size in sizes):
        raise UserError("its length and nesting must be whole numbers")
    return _Example(program.encode(), answer.encode(), _SPLITS[split.lower()], *map(int, sizes))


def _read(path: str, columns: Columns, task: Task, target: Difficulty) -> list[_Example]:
    """A bad row stops the run, so that no part of a file is left out unnoticed."""
    examples, bad, mistaken = list[_Example](), list[str](), list[tuple[Row, str]]()
    with open_text(path) as file:
        for row in read_rows(file, path, columns):
            try:
                examples.append(_example(row, task, target))
            except UserError as error:
                bad.append(f"line {row.line}: {error}")
            else:
                if mismatch(row, answer := examples[-1].target.decode()):
                    mistaken.append((row, answer))
            if len(examples) > MAX_ROWS or len(bad) == _SHOWN:
                break
    if bad:
        raise UserError("\n  ".join([f"{path} has rows that cannot be used, such as", *bad]))
    if not 0 < len(examples) <= MAX_ROWS:
        raise UserError(f"{path} must have 1 to {MAX_ROWS:,} examples")
    if mistaken:
        cause = f"line {mistaken[0][0].line}: {mismatch(*mistaken[0])}"
        if reversed_digits(mistaken[:_JUDGED], lambda text: task.read(text, target)):
            cause = "their digits are reversed"
        note = "warning: %s has %s, and the true values are used; %s"
        log.warning(note, path, counted(len(mistaken), "wrong target"), cause)
    return examples


def _hold_out(programs: np.ndarray, splits: np.ndarray, path: str) -> np.ndarray:
    """Fills the held-out splits that are empty. Copies of a program stay together."""
    splits = splits.copy()
    distinct = sorted(set(programs[splits == 0].tolist()), key=lambda p: (zlib.crc32(p), p))
    share = math.ceil(HELD_OUT * len(distinct))
    for split in {1, 2} - set(splits.tolist()):
        splits[np.isin(programs, distinct[(split - 1) * share :][:share]) & (splits == 0)] = split
    if len(set(splits.tolist())) < 3:
        raise UserError(f"{path} has too few different training examples to fill three splits")
    if leaked := len(np.intersect1d(programs[splits == 0], programs[splits > 0])):
        note = "warning: %s has %s both in training and held out"
        log.warning(note, path, counted(leaked, "program"))
    return splits


@functools.lru_cache(maxsize=8)  # A sweep asks for every run. The stamp tells a changed file.
def _load(
    path: str, stamp: tuple, columns: Columns, task: Task, target: Difficulty, traced: bool
) -> Task:
    examples = _read(path, columns, task, target)
    program, answer, split, length, nesting = map(np.array, zip(*examples, strict=True))
    sizes = np.strings.str_len(program)
    if not length.any():  # The shortest share of the texts is length 1, and so on.
        length = 1 + np.searchsorted(np.sort(sizes), sizes) * target.length // len(sizes)
    rows = sampling.Examples(
        program, answer, length.clip(1, target.length), nesting.clip(1, target.nesting)
    )
    split = _hold_out(program, split, path)
    most = int(sizes.max()), int(np.strings.str_len(answer).max())
    fields: dict = vars(task) | {"max_chars": lambda difficulty: most}
    if traced and task.trace:
        longest = max(len(task.trace.write(text.decode())) for text in program)
        fields["trace"] = task.trace._replace(max_chars=lambda difficulty: longest)
    splits = tuple(rows.take(np.flatnonzero(split == index)) for index in range(3))
    checksum = zlib.crc32(repr(examples).encode())
    return sampling.ListedTask(**fields, splits=splits, checksum=checksum)


def task_from_file(
    path: str, columns: Columns, task: Task, target: Difficulty, traced: bool
) -> Task:
    """`task`, with the file's examples in place of its own."""
    path = os.path.expanduser(path)
    if not os.path.isfile(path):
        raise UserError(f"task.data must be a file, and there is none at {path}")
    status = os.stat(path)
    stamp = status.st_ino, status.st_size, status.st_mtime_ns
    return _load(path, stamp, columns, task, target, traced)
