"""The program task under the `task.` keys that depart from the paper.

They choose its operations, its shape, its largest multiplier and the format of its trace.
"""

import dataclasses
import functools

import numpy as np

from lte.errors import UserError
from lte.tasks import free, program, text
from lte.tasks.base import Difficulty, Request, Task, Trace, Variant
from lte.tasks.language import columns
from lte.tasks.language.reading import Reading, operations, read_python, read_verbatim
from lte.tasks.language.steps import region, steps
from lte.tasks.operation import Operation


def _chains(chosen: tuple, most: int) -> Task:
    """Makes the task of the paper's shape, with these operations and multipliers up to `most`."""
    own = tuple(operation for operation in chosen if isinstance(operation, Operation))
    steps_of = tuple(functools.partial(program.apply_own, op) if op in own else op for op in chosen)
    return dataclasses.replace(
        program.TASK,
        sample=functools.partial(program.sample, operations=steps_of, max_multiplier=most),
        max_chars=functools.partial(program.max_chars, own=own, max_multiplier=most),
        read=functools.partial(read_python, max_multiplier=most),
        trace=Trace(steps, functools.partial(program.max_trace, max_multiplier=most)),
    )


def _sample_free(
    rng: np.random.Generator, request: Request, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """Writes free programs. A quarter are chains, which would be rare by chance."""
    is_chain = (rng.random(len(request.length)) < 0.25) & (request.length <= text.MAX_DIGITS)
    programs, targets = np.zeros(len(is_chain), "S1"), np.zeros(len(is_chain), "S1")
    for rows, write in ((is_chain, program.sample), (~is_chain, free.sample)):
        if rows.any():
            own = Request(request.length[rows], request.nesting[rows], variety=request.variety)
            new = write(rng, own, max_multiplier=most)
            programs, targets = text.put(programs, rows, new[0]), text.put(targets, rows, new[1])
    return programs, targets


def _free_programs(most: int) -> Task:
    """Makes the task of `task.shape=free`, with multipliers up to `most`."""
    return dataclasses.replace(
        program.TASK,
        sample=functools.partial(_sample_free, most=most),
        max_chars=functools.partial(free.max_chars, max_multiplier=most),
        limit=free.LIMIT,
        read=functools.partial(read_python, free=True, max_multiplier=most),
        operations=functools.partial(operations, free=True),
        region=functools.partial(region, free=True),
        trace=None,  # The trace of values needs a loop's count to be written out.
    )


def _with_columns(task: Task, most: int) -> Task:
    """Gives a task the trace of `task.trace_format=columns`."""
    bound = functools.partial(columns.max_chars, multiplier_digits=max(2, len(str(most))))
    trace = columns.ColumnTrace(columns.steps, bound)
    return dataclasses.replace(task, trace=trace, alphabet=task.alphabet + columns.ALPHABET)


def _read_any(text: str, trained: Difficulty) -> Reading:
    """Reads Python if it can. A program with a user's operation is passed on as it stands."""
    try:
        return read_python(text, trained)
    except UserError:
        return read_verbatim(text, trained)


def _outside_the_language(task: Task, own: list[Operation]) -> Task:
    """Adds the characters of users' operations to a task, and drops what needs our parser."""
    added = set("".join(operation.fixed_text for operation in own)) - set(task.alphabet)
    alphabet = task.alphabet + "".join(sorted(added))
    return dataclasses.replace(task, alphabet=alphabet, read=_read_any, trace=None, region=None)


@functools.cache
def _variant(chosen: tuple, options: Variant) -> Task:
    most = options.max_multiplier
    task = _free_programs(most) if options.shape == "free" else _chains(chosen, most)
    if own := [operation for operation in chosen if isinstance(operation, Operation)]:
        return _outside_the_language(task, own)
    return _with_columns(task, most) if options.trace_format == "columns" else task


def variant(options: Variant) -> Task:
    """Returns the task for these keys. It draws each operation as often as it is named."""
    if options.operations and options.shape == "free":
        raise UserError("task.operations chooses among the paper's: it needs task.shape=chain")
    chosen = tuple(program.OPERATIONS[name] for name in options.operations)
    return _variant(chosen or program.THE_PAPERS, options)


TASK = dataclasses.replace(program.TASK, variant=variant)
