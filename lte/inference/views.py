"""How predictions and models are shown: as text on a terminal, and as HTML in a notebook."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
from tabulate import tabulate

if TYPE_CHECKING:
    from lte.inference.predictions import Prediction, TracedStep


def render(template: Path, **values: Any) -> str:
    """Fills an HTML template in, and escapes all text."""
    return jinja2.Template(template.read_text("utf-8"), autoescape=True, trim_blocks=True).render(
        values
    )


def as_html(**shown: Any) -> str:
    """Shows a `prediction` or a `model` in a notebook."""
    return render(Path(__file__).with_suffix(".html"), **shown)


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


def as_text(answer: "Prediction") -> str:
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
