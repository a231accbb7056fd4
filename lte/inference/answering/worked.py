"""Answering as `pushdown` does: it works the whole program out, and then spells the last number."""

import dataclasses
import functools
import re
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from lte.data.codec import Sizes
from lte.errors import UserError
from lte.inference.answering.way import UNSURE, Attempt, ComparedStep, Way, Work
from lte.inference.decode import Answers, Questions, write_answers
from lte.model.network import Params
from lte.model.pushdown.network import spell_next
from lte.model.pushdown.numbers import as_text
from lte.model.pushdown.room import calls_in

_LONGEST_LABEL = 60


class Worked(Way):
    """The network reads each prompt in one piece, and makes a number at each of its calls."""

    shows = ("steps",)
    may_take_any_size = True
    least_width = 64  # It works through the padding too.

    def with_room(self, programs: np.ndarray, sizes: Sizes) -> Self:
        options = self.network.limits.options_for(programs)
        return dataclasses.replace(self, network=self.network.with_options(options))

    def decode(self, params: Params, questions: Questions) -> Any:
        nothing = self.network.zero_carry(len(questions.padding))
        results, logits_TBV = self.network.read(params, nothing, questions.prompts, questions.first)
        spell = functools.partial(spell_next, self.network.vocabulary)
        answers = write_answers(spell, results, logits_TBV[-1], questions.targets)
        return answers, results.latest_B + 1, results.numbers_BSPD.argmax(-1), results.sure_BS

    def read_out(self, questions: Questions, decoded: Any) -> tuple[Answers, list[Work]]:
        answers, *rows = decoded
        work = [
            Work(numbers=numbers_SP[:calls], sureness=float(sureness_S[:calls].min(initial=1)))
            for calls, numbers_SP, sureness_S in zip(*rows, strict=True)
        ]
        return super().read_out(questions, answers)[0], work

    def steps(self, program: str, work: Work) -> list[ComparedStep] | None:
        steps = []
        for end, number in zip(calls_in(program.encode()), work.numbers, strict=False):
            label, printing = _ending_at(program, end)
            try:
                true = self.task.read(printing, self.task.limit).target
            except UserError:  # A branch that is not taken may divide by zero.
                return None
            if len(label) > _LONGEST_LABEL:
                label = f"{label[: _LONGEST_LABEL // 2 - 2]}...{label[1 - _LONGEST_LABEL // 2 :]}"
            steps.append(ComparedStep(label, true, as_text(number)))
        return steps if all(step.true for step in steps) else None

    def doubts(self, attempt: Attempt, experience: Mapping[str, int]) -> list[str]:
        if (least := attempt.work.sureness) < UNSURE:
            return [f"it was only {int(100 * least)}% sure of a digit or a choice in its steps"]
        return super().doubts(attempt, experience)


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
