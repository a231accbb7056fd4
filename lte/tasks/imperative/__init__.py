"""The imperative task: programs with real loops and branches, which the paper does not have.

`length` is the digits of a literal, and `nesting` is the most turns of any loop.
"""

import functools
import random

import numpy as np

from lte.errors import UserError
from lte.tasks import free, program
from lte.tasks.base import Difficulty, ProgramOptions, Request, Task
from lte.tasks.imperative import generator
from lte.tasks.imperative.reading import ONE_PASS_NESTING, Imperative
from lte.tasks.language.core import in_core
from lte.tasks.language.operations import OPERATIONS
from lte.tasks.language.spell import VARIABLES
from lte.tasks.language.writing import Writer

_ALPHABET = "hmw,!/%"  # Beside the program task's.


def _max_program(length: int, nesting: int, is_core: bool) -> int:
    """Returns the most characters of a program. A longer draft is dropped."""
    richness = min(nesting, generator.RICHEST)
    return (50 + 16 * richness) * (3 if is_core else 2) // 2 + length * (4 + richness)


def _example(
    rng: random.Random, length: int, nesting: int, options: ProgramOptions
) -> tuple[str, str]:
    is_core, turns = options.shape == "core", generator.draw_turns(rng, nesting)
    most = options.max_multiplier or 4 * length
    while True:
        tree, printed = generator.draw(rng, length, nesting, most, turns)
        writer = Writer(rng.sample(VARIABLES, len(VARIABLES)), is_core)
        text = writer.write(in_core(tree) if is_core else tree)
        if len(text) <= _max_program(length, nesting, is_core):
            return text, str(printed)


def _sample(
    rng: np.random.Generator, request: Request, options: ProgramOptions, typed: Task
) -> tuple[np.ndarray, np.ndarray]:
    """Writes a program, and what it prints, for each example.

    In training some may be the `typed` task's, but never in a validation or test score.
    """
    is_typed = rng.random(len(request.length)) < options.one_pass * request.is_training
    programs, targets = np.zeros((2, len(is_typed)), object)
    if is_typed.any():
        nesting = np.minimum(request.nesting[is_typed], ONE_PASS_NESTING)
        own = Request(request.length[is_typed], nesting, variety=request.variety)
        programs[is_typed], targets[is_typed] = typed.sample(rng, own)
    quick_rng = random.Random(int(rng.integers(2**63)))  # Far faster for one number at a time.
    for row in np.flatnonzero(~is_typed):
        cell = int(request.length[row]), int(request.nesting[row])
        programs[row], targets[row] = _example(quick_rng, *cell, options)
    return programs.astype(bytes), targets.astype(bytes)


def _max_chars(difficulty: Difficulty, options: ProgramOptions, typed: Task) -> tuple[int, int]:
    length, nesting = difficulty
    own = (
        _max_program(length, nesting, options.shape == "core"),
        length + generator.SPARE_DIGITS + 1,
    )
    if not options.one_pass:
        return own
    theirs = typed.max_chars(Difficulty(length, min(nesting, ONE_PASS_NESTING)))
    return max(own[0], theirs[0]), max(own[1], theirs[1])


def with_options(options: ProgramOptions) -> Task:
    """Returns the task for these keys."""
    if options.shape not in ("chain", "core"):
        raise UserError("the imperative task has only the shapes `core` and the default")
    return _task(program.with_options(options._replace(shape="typed", one_pass=0)), options)


@functools.cache
def _task(typed: Task, options: ProgramOptions) -> Task:
    own = tuple(OPERATIONS[name] for name in options.operations)
    language = Imperative(options.shape == "core", own, typed if options.one_pass else None)
    return Task(
        "imperative",
        typed.alphabet + "".join(char for char in _ALPHABET if char not in typed.alphabet),
        functools.partial(_sample, options=options, typed=typed),
        functools.partial(_max_chars, options=options, typed=typed),
        Difficulty(free.LIMIT.length, 100),
        read=language.read,
        multiline=True,
        operations=language.operations,
        region=language.region,
        with_options=with_options,
        counts=language.counts,
        magnitudes=language.magnitudes,
        statements=language.statements,
        drawn_at_once=64,
    )


TASK = with_options(ProgramOptions())
STANDARD = with_options(ProgramOptions(max_multiplier=99))  # That of `configs/imperative.py`.
