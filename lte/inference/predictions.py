"""A model's answers to users' programs."""

import contextlib
import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tabulate import tabulate

from lte.errors import UserError
from lte.inference import views
from lte.inference.answering.way import Attempt, ComparedStep
from lte.inference.attempts import attempt_all
from lte.inference.survey import warnings_for
from lte.inference.trained import Model
from lte.tasks import Reading, read_as_written


@dataclasses.dataclass(frozen=True)
class Prediction:
    """One answer.

    Attributes:
      program: The program in the generator's spelling.
      model_input: What the model read: that text after reversing and doubling.
      prediction: Its answer; empty if it cannot take the program. The last warning then says why.
      target: What the program prints; None if that cannot be worked out.
      correct: Whether the two are equal.
      confidence: The probability that the model gave each character of its answer.
      wrong: The indices of those that differ from the target's digit of the same place value.
      warnings: How the program is unlike the training examples, and other reasons for doubt.
      trace: If the model writes a trace, what it wrote.
      steps: That trace's values, or the numbers that it made on the way, beside the true ones.
    """

    program: str
    model_input: str
    prediction: str
    target: str | None
    correct: bool | None
    confidence: list[float]
    wrong: list[int]
    warnings: list[str]
    trace: str | None = None
    steps: list[ComparedStep] | None = None

    def __str__(self) -> str:
        return _as_text(self)

    def _repr_html_(self) -> str:
        return views.as_html(prediction=self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """IPython shows each prediction of a list this way."""
        printer.text(str(self))


def _steps_table(steps: list[ComparedStep]) -> list[str]:
    """The model's steps beside the true ones, with the first step that went wrong marked."""
    rows = [[s.step or "(no such step)", s.true or "", s.model or "(nothing)", ""] for s in steps]
    for row, step in zip(rows, steps, strict=True):
        if step.model != step.true:
            row[-1] = "<- first wrong step"
            break
    header, align = ["step", "true", "model", ""], ["left", "right", "right", "left"]
    table = tabulate(rows, header, "plain", disable_numparse=True, colalign=align)
    return [" " * 13 + line for line in table.splitlines()]


def _as_text(answer: Prediction) -> str:
    """Shows the answer under the true value, digit by digit."""
    width = max(len(answer.prediction), len(answer.target or ""))

    def row(label: str, cells: list[str] | str, end: str = "") -> str:
        return (
            f"{label:11}" + "".join(f"{cell:>5}" for cell in cells).rjust(5 * width) + end
        ).rstrip()

    verdict = {True: "   correct", False: "   wrong", None: ""}[answer.correct]
    said = answer.prediction or "no answer"
    lines = ["model read   " + (answer.model_input or "nothing").replace("\n", "\n" + " " * 13)]
    if answer.steps:
        lines += _steps_table(answer.steps)
    truth = f", true value {answer.target}" if answer.target else ""
    lines.append(f"answer       {said}{truth}{verdict}")
    if answer.prediction:
        lines += [row("true", answer.target)] if answer.target else []
        lines.append(row("model", answer.prediction))
        lines.append(row("confidence", [f"{share:.0%}" for share in answer.confidence]))
    if answer.wrong:
        lines.append(
            row("wrong", ["^" if i in answer.wrong else "" for i in range(len(answer.prediction))])
        )
    return "\n".join(lines) + "\n"


def unreadable(model: Model, text: str) -> str | None:
    """Why the model cannot read this text at all, if it cannot."""
    if foreign := sorted(set(text) - set(model.codec.alphabet)):
        name, shown = model.config.task.name, " ".join(map(repr, foreign))
        return f"the model was trained on {name} and has no token for {shown}"
    return None


def _wrong(prediction: str, target: str | None) -> list[int]:
    aligned = target and target.rjust(len(prediction))[-len(prediction) :]
    return [i for i, char in enumerate(prediction) if aligned and char != aligned[i]]


def _unanswered(reading: Reading, reason: str) -> Prediction:
    warnings = [*map(str, reading.warnings), f"{reason}, so it gives no answer"]
    correct = None if reading.target is None else False
    return Prediction(reading.program, "", "", reading.target, correct, [], [], warnings)


def _answered(model: Model, reading: Reading, attempt: Attempt) -> Prediction:
    (program, target, surprises), answer = reading, attempt.prediction
    confidence = attempt.confidence[: len(answer)]
    return Prediction(
        program=program,
        model_input=model.codec.prompt(program),
        prediction=answer,
        target=target,
        correct=None if target is None else answer == target,
        confidence=confidence[::-1] if model.codec.reverse_answer else confidence,
        wrong=_wrong(answer, target),
        warnings=[*map(str, surprises), *warnings_for(model, program, attempt)],
        trace=attempt.work.trace,
        steps=model.way.steps(program, attempt.work),
    )


def answer_readings(model: Model, readings: Sequence[Reading]) -> list[Prediction]:
    """Answers programs that `Model.read` has prepared."""
    problems = [unreadable(model, reading.program) for reading in readings]
    legible = [own for own, problem in zip(readings, problems, strict=True) if not problem]
    programs, targets = [r.program for r in legible], [r.target or "" for r in legible]
    attempts = iter(attempt_all(model, programs, targets))
    return [
        _unanswered(reading, problem) if problem else _answered(model, reading, next(attempts))
        for reading, problem in zip(readings, problems, strict=True)
    ]


def _refused(model: Model, text: str, error: UserError) -> Prediction:
    """Describes a program that the model did not read. It has a true value if it is valid."""
    reading = Reading(text, None, [])
    with contextlib.suppress(UserError):
        reading = read_as_written(model.task, text)._replace(warnings=[])
    return _unanswered(reading, str(error))


def predict_programs(
    model: Model, programs: str | Iterable[str | Mapping[str, Any]]
) -> list[Prediction]:
    """Answers programs written in ordinary Python. They are parsed, never run.

    A program in a list that is refused gets an empty answer, and a warning that says why.

    Args:
      model: The model to ask.
      programs: One program's text; or several, as texts or as examples from `sample`.

    Raises:
      UserError: Something is not a text, or a program that is given alone is refused.
    """
    is_one = isinstance(programs, str | Mapping) or not isinstance(programs, Iterable)
    readings, refusals = list[Reading](), dict[int, Prediction]()
    for index, given in enumerate([programs] if is_one else programs):
        try:
            readings.append(model.read(given))
        except UserError as error:
            text = given.get("program") if isinstance(given, Mapping) else given
            if is_one or not isinstance(text, str):
                raise UserError(f"programs[{index}], which is {given!r:.60}: {error}") from None
            refusals[index] = _refused(model, text, error)
    answers = iter(answer_readings(model, readings))
    return [refusals.get(index) or next(answers) for index in range(len(readings) + len(refusals))]
