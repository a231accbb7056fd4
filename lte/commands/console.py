"""Predictions on a terminal: the prompt that takes programs, and how an answer is shown."""

import contextlib
import re
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from tabulate import tabulate

if TYPE_CHECKING:
    from lte.inference.predictions import Prediction, TracedStep


def _steps(steps: "list[TracedStep]") -> list[str]:
    """The model's trace beside the true one, with the first step that went wrong marked."""
    rows = [[s.step or "(no such step)", s.true or "", s.model or "(nothing)", ""] for s in steps]
    for row, step in zip(rows, steps, strict=True):
        if step.model != step.true:
            row[-1] = "<- first wrong step"
            break
    header, align = ["step", "true", "model", ""], ["left", "right", "right", "left"]
    table = tabulate(rows, header, "plain", disable_numparse=True, colalign=align)
    return [" " * 13 + line for line in table.splitlines()]


def render(answer: "Prediction") -> str:
    """The answer under the true value, digit by digit."""
    width = max(len(answer.prediction), len(answer.target or ""))

    def row(label: str, cells: list[str] | str, end: str = "") -> str:
        return (
            f"{label:11}" + "".join(f"{cell:>5}" for cell in cells).rjust(5 * width) + end
        ).rstrip()

    verdict = {True: "   correct", False: "   wrong", None: ""}[answer.correct]
    said = answer.prediction or "no answer"
    lines = ["model read   " + (answer.model_input or "nothing").replace("\n", "\n" + " " * 13)]
    if answer.steps:
        lines += _steps(answer.steps)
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


def prompt(multiline: bool) -> Iterator[str]:
    """The programs that the user types, until Ctrl-D."""
    with contextlib.suppress(ImportError):
        import readline  # noqa: F401  Gives `input` line editing and history.
    print(
        "Type a sum, or a program up to print(...) or an empty line. Ctrl-D quits.", file=sys.stderr
    )
    lines: list[str] = []
    while True:
        try:
            line = input("... " if lines else ">>> ")
        except EOFError:
            print(file=sys.stderr)
            return
        except KeyboardInterrupt:
            print(file=sys.stderr)
            lines = []
            continue
        lines += [line] if line.strip() else []
        prints = re.match(r"(?!if\b|else\b)(\S.*)?\bprint\s*\(.*\)", line)
        is_sum = len(lines) == 1 and re.fullmatch(r"[-+*()\d\s]+=?", line)
        if lines and (prints or is_sum or not line.strip() or not multiline):
            yield "\n".join(lines)
            lines = []
