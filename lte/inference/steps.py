"""Sets the values that a model made on its way to an answer beside the true ones."""

import contextlib
import dataclasses
import itertools
import re
from collections.abc import Iterator

from lte.errors import UserError
from lte.inference.attempts import Attempt
from lte.inference.trained import Model

_LONGEST_LABEL = 60


@dataclasses.dataclass(frozen=True)
class ComparedStep:
    """One intermediate value. A field is None where a trace has too many steps, or too few."""

    step: str | None  # Such as `12 + 30`.
    true: str | None
    model: str | None


def _of_trace(model: Model, program: str, written: str) -> list[ComparedStep] | None:
    if (trace := model.task.trace) is None or model.true_trace(program) is None:
        return None
    pairs = itertools.zip_longest(trace.steps(program), trace.values(written), fillvalue=None)
    return [
        ComparedStep(true[0] if true else None, true[1] if true else None, value)
        for true, value in pairs
    ]


def _ending_at(program: str, end: int) -> tuple[str, str]:
    """Returns the line or the bracket that ends at a position, and a program that prints it."""
    line_start = program.rfind("\n", 0, end) + 1
    if program[end] == "\n":
        line = program[line_start:end]
        return line, f"{program[:end]}\nprint({line.rpartition(':')[2][:1]})"
    start = end
    while start > line_start and program.count("(", start, end) <= program.count(")", start, end):
        start -= 1
    function = re.split("[^a-z]", program[line_start:start])[-1]
    bracket = program[start : end + 1]
    value = bracket if function in ("print", "range") else function + bracket
    return function + bracket, f"{program[:line_start]}print({value})"


def _of_numbers(model: Model, program: str, made: dict[int, str]) -> Iterator[ComparedStep]:
    for end, value in made.items():
        label, printing = _ending_at(program, end)
        true = model.task.read(printing, model.config.task.target).target
        if len(label) > _LONGEST_LABEL:
            label = f"{label[: _LONGEST_LABEL // 2 - 2]}...{label[1 - _LONGEST_LABEL // 2 :]}"
        yield ComparedStep(label, true, value)


def compare_steps(model: Model, program: str, attempt: Attempt) -> list[ComparedStep] | None:
    """Lists the steps of an attempt, if the model takes any and their true values are known."""
    if attempt.trace is not None:
        return _of_trace(model, program, attempt.trace)
    if attempt.made is not None:
        with contextlib.suppress(UserError):  # A branch that is not taken may divide by zero.
            steps = list(_of_numbers(model, program, attempt.made))
            return steps if all(step.true for step in steps) else None
    return None
