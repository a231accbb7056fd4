"""Answering as `pushdown` does: it works the whole program out, and then spells the last number."""

import dataclasses
import functools
import itertools
import re
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from lte.data.codec import Sizes
from lte.errors import UserError
from lte.inference.answering.way import UNSURE, Attempt, ComparedStep, Way, Work
from lte.inference.decode import Answers, Questions, write_answers
from lte.model.network import Params
from lte.model.pushdown.limits import MAX_PLACES, MAX_STEPS
from lte.model.pushdown.network import spell_next
from lte.model.pushdown.numbers import as_text
from lte.model.pushdown.room import calls_in, has_blocks
from lte.tasks.imperative.steps import true_steps

_LONGEST_LABEL = 60
_FIRST_LINES, _LAST_LINES = 12, 4  # That are shown of a long run.


class Worked(Way):
    """The network reads each prompt in one piece, and makes a number at each of its calls."""

    shows = ("steps",)
    may_take_any_size = True
    least_width = 64  # It works through the padding too.
    hasty_rows = 128  # Its many layers are slow to optimize.

    def with_room(self, programs: np.ndarray, sizes: Sizes) -> Self:
        options = self.network.limits.options_for(programs)
        return dataclasses.replace(self, network=self.network.with_options(options))

    def for_try(self, programs: np.ndarray, tries: int) -> Self:
        options = self.network.limits.options_for(programs, tries)
        return dataclasses.replace(self, network=self.network.with_options(options))

    def decode(self, params: Params, questions: Questions) -> Any:
        nothing = self.network.zero_carry(len(questions.padding))
        results, logits_TBV = self.network.read(params, nothing, questions.prompts, questions.first)
        spell = functools.partial(spell_next, self.network.vocabulary)
        answers = write_answers(spell, results, logits_TBV[-1], questions.targets)
        done = results.executed
        return (
            answers,
            results.latest_B + 1,
            done._replace(numbers_BSPD=done.numbers_BSPD.argmax(-1)),
        )

    def read_out(self, questions: Questions, decoded: Any) -> tuple[Answers, list[Work]]:
        answers, calls_B, done = decoded
        work = [
            Work(
                numbers=numbers_SP[:calls],
                sureness=float(sure_S[:calls].min(initial=1)),
                is_cut_off=bool(is_cut_off),
                wants_room=bool(is_full),
                lines=lines_U[lines_U >= 0],
            )
            for calls, numbers_SP, sure_S, lines_U, is_cut_off, is_full in zip(
                calls_B, *done, strict=True
            )
        ]
        return super().read_out(questions, answers)[0].without(done.is_cut_off_B), work

    def steps(self, program: str, work: Work) -> list[ComparedStep] | None:
        if has_blocks(program.encode()):
            return _lines_beside(program, work.lines) if len(work.lines) else None
        steps = []
        for end, number in zip(calls_in(program.encode()), work.numbers, strict=False):
            label, printing = _ending_at(program, end)
            try:
                true = self.task.read(printing, self.task.limit).target
            except UserError:  # A branch that is not taken may divide by zero.
                return None
            steps.append(ComparedStep(_shortened(label), true, as_text(number)))
        return steps if all(step.true for step in steps) else None

    def doubts(self, attempt: Attempt, experience: Mapping[str, int]) -> list[str]:
        if attempt.work.wants_room:
            return [f"it gave no answer, because a number grew past {MAX_PLACES // 2} digits"]
        if attempt.work.is_cut_off:
            return [f"it gave no answer, because it was still running after {MAX_STEPS:,} steps"]
        if (least := attempt.work.sureness) < UNSURE:
            return [f"it was only {int(100 * least)}% sure of a digit or a choice in its steps"]
        return super().doubts(attempt, experience)


def _shortened(label: str) -> str:
    if len(label) <= _LONGEST_LABEL:
        return label
    return f"{label[: _LONGEST_LABEL // 2 - 2]}...{label[1 - _LONGEST_LABEL // 2 :]}"


def _lines_beside(program: str, ran: Sequence[int]) -> list[ComparedStep] | None:
    """Sets the lines that the model ran beside those that really run.

    Of a long run it keeps the start, the end, and the place where the two first differ.
    """
    try:
        true = [step.line for step in true_steps(program)]
    except UserError:
        return None
    texts = [line.strip() for line in program.split("\n")]
    pairs = list(itertools.zip_longest(true, ran))
    wrong = next((index for index, (one, other) in enumerate(pairs) if one != other), 0)

    def is_shown(index: int) -> bool:
        return not _FIRST_LINES <= index < len(pairs) - _LAST_LINES or abs(index - wrong) <= 2

    steps = []
    for shown, group in itertools.groupby(range(len(pairs)), is_shown):
        stretch = [pairs[index] for index in group]
        if not shown and len(stretch) > 1:
            steps.append(ComparedStep(f"({len(stretch):,} more)", "...", "..."))
            continue
        for pair in stretch:
            label = None if pair[0] is None else _shortened(texts[pair[0]])
            steps.append(
                ComparedStep(label, *(None if n is None else f"line {n + 1}" for n in pair))
            )
    return steps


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
