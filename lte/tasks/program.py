"""The program task, as the paper has it and under the `task.` keys that depart from that.

Those choose its operations, its shape, its largest multiplier and the format of its trace.
"""

import functools

from lte.errors import UserError
from lte.tasks import chain, free, text
from lte.tasks.base import InThePaper, ProgramOptions, Task, Trace
from lte.tasks.language import columns, value_trace
from lte.tasks.language.operations import OPERATIONS, THE_PAPERS, Operation
from lte.tasks.language.reading import Language
from lte.tasks.language.spell import VARIABLES

_ALPHABET = text.DIGITS + VARIABLES + "lnoprstx()+-*<>=:; \n"


def with_options(options: ProgramOptions) -> Task:
    """Returns the task for these keys. It draws each operation as often as it is named."""
    if options.shape == "core" or options.one_pass:
        raise UserError("task.shape=core and task.one_pass are for task.name=imperative")
    return _task(tuple(OPERATIONS[name] for name in options.operations), options)


@functools.cache  # The operations are an argument, since a name may be registered anew.
def _task(named: tuple[Operation, ...], options: ProgramOptions) -> Task:
    own = tuple(one for one in dict.fromkeys(named) if one not in THE_PAPERS.values())
    forms = [form for operation in own for form in operation.forms]
    is_free, most = options.shape != "chain", options.max_multiplier
    is_typed = options.shape == "typed"
    shape, language = free if is_free else chain, Language(own, is_free, most, is_typed)
    alphabet = _ALPHABET + "".join(sorted({c for f in forms for c in f.fixed_text} - {*_ALPHABET}))
    if own:
        trace = Trace(value_trace.steps, lambda difficulty: value_trace.no_rule(own[0]))
    elif options.trace_format == "columns":
        bound = functools.partial(columns.max_chars, multiplier_digits=max(2, len(str(most))))
        trace = columns.ColumnTrace(columns.steps, bound, step_pattern=columns.STEP)
        alphabet += columns.ALPHABET
    else:
        bound = functools.partial(chain.max_trace, max_multiplier=most)
        trace = Trace(value_trace.steps, bound, step_pattern=value_trace.STEP)
    operations = (
        free.Mixture.of(named, is_typed) if is_free else named or tuple(THE_PAPERS.values())
    )
    return Task(
        "program",
        alphabet,
        functools.partial(shape.sample, operations=operations, max_multiplier=most),
        functools.partial(shape.max_chars, own=forms, max_multiplier=most),
        shape.LIMIT,
        read=language.read,
        multiline=True,
        operations=language.operations,
        paper=InThePaper(4, "to convergence, on a grid that includes length 6, nesting 3"),
        trace=trace,
        region=language.region,
        with_options=with_options,
        counts=language.counts,
        magnitudes=language.magnitudes,
        statements=language.statements,
    )


TASK = with_options(ProgramOptions())
