"""Turns a user's file of examples into a task, for `task.data`."""

import dataclasses
import functools
import os
import zlib
from typing import NamedTuple

import numpy as np

from lte.config.schema import RunConfig, TaskConfig
from lte.data import sampling
from lte.errors import UserError
from lte.log import log
from lte.tasks import Difficulty, Task
from lte.user_data.reader import read_rows
from lte.user_data.rows import Columns
from lte.user_data.splits import hold_out
from lte.user_data.text_files import open_text
from lte.user_data.truth import CheckedRow, RowChecker
from lte.wording import counted

MAX_ROWS = 5_000_000
_SHOWN = 5  # Lines with a problem.


class _Example(NamedTuple):
    """Stored runs have a checksum of these as `repr` writes them, so the names must stay."""

    program: bytes
    target: bytes
    split: int
    length: int  # Zero if the file does not say.
    nesting: int


def _example(row: CheckedRow) -> _Example:
    split = sampling.SPLITS.index(row.split or "train")
    return _Example(row.program.encode(), row.target.encode(), split, *row.difficulty())


def _read(path: str, columns: Columns, task: Task, target: Difficulty) -> list[_Example]:
    """A bad row stops the run, so that no part of a file is left out unnoticed."""
    examples, messages = list[_Example](), list[str]()
    checker = RowChecker(path, lambda text: task.read(text, target), task.alphabet, messages.append)
    with open_text(path) as file:
        for row in checker.check(read_rows(file, path, columns)):
            examples.append(_example(row))
            if len(examples) > MAX_ROWS or checker.counts["bad_rows"] >= _SHOWN:
                break
    if bad := [problem for problem in checker.problems if problem["kind"] == "bad_rows"]:
        lines = (f"line {problem['line']}: {problem['message']}" for problem in bad[:_SHOWN])
        raise UserError("\n  ".join([f"{path} has rows that cannot be used, such as", *lines]))
    if not 0 < len(examples) <= MAX_ROWS:
        raise UserError(f"{path} must have 1 to {MAX_ROWS:,} examples")
    if messages:
        count = counted(checker.counts["target_mismatches"], "wrong target")
        log.warning("warning: the true values are used for %s. %s", count, messages[0])
    return examples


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
    split = hold_out(program, split)
    leaked = (split > 0) & np.isin(program, program[split == 0])
    if leaked.any():
        count = counted(int(leaked.sum()), "held-out row")
        log.info("%s: not scoring %s whose program is also a training row", path, count)
    splits = tuple(rows.take(np.flatnonzero((split == index) & ~leaked)) for index in range(3))
    if not all(len(own.program) for own in splits):
        raise UserError(f"{path} has too few different examples to fill three splits")
    most = int(sizes.max()), int(np.strings.str_len(answer).max())
    fields: dict = vars(task) | {"max_chars": lambda difficulty: most}
    if traced and task.trace:
        longest = max(len(task.trace.write(text.decode())) for text in program)
        fields["trace"] = task.trace._replace(max_chars=lambda difficulty: longest)
    checksum = zlib.crc32(repr(examples).encode())
    return sampling.ListedTask(**fields, splits=splits, checksum=checksum)


def training_task(config: TaskConfig) -> Task:
    """Returns the task that a run trains and is tested on: its file's, or the generator."""
    if not config.data:
        return config.generator
    path = os.path.abspath(os.path.expanduser(config.data))
    if not os.path.isfile(path):
        raise UserError(f"task.data must be a file, and there is none at {path}")
    status, columns = os.stat(path), Columns.named(config.program_column, config.target_column)
    stamp = status.st_ino, status.st_size, status.st_mtime_ns
    return _load(path, stamp, columns, config.generator, config.target, config.trace)


def check_unchanged(config: TaskConfig, checksum: int | None) -> None:
    """Refuses a data file whose examples are not those with which a stored run began."""
    if getattr(training_task(config), "checksum", None) != checksum:
        raise UserError(
            f"the examples in {config.data} have changed since this run began: restore the file, "
            "or choose another --workdir"
        )


def with_located_data(config: RunConfig, last_used: str = "") -> RunConfig:
    """Makes `task.data` absolute. If no file is there, the one that the run `last_used` serves."""
    if not config.task.data:
        return config
    path = os.path.abspath(os.path.expanduser(config.task.data))
    if not os.path.isfile(path) and os.path.basename(path) == os.path.basename(last_used):
        path = os.path.abspath(last_used)
    return dataclasses.replace(config, task=dataclasses.replace(config.task, data=path))
