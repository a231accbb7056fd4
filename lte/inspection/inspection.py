"""What a model reads and writes for one program, with the values inside it at each character."""

import html
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from lte.data.codec import END_OF_ANSWER, END_OF_INPUT
from lte.errors import UserError
from lte.inference.predictions import answer_readings, unreadable
from lte.inference.trained import Model
from lte.inspection import page
from lte.inspection.recording import Recording
from lte.inspection.values import MAX_CHARS, values_inside
from lte.runs import files

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SUFFIXES = (".html", ".png", ".pdf")


class Inspection(Recording):
    """A look inside a model: a `Recording` that can be drawn, saved and shown in a notebook."""

    def figure(self, names: Sequence[str] = ()) -> "Figure":
        """Draws the named arrays along the text; by default, each layer's cells and attention."""
        from lte.inspection.figure import draw  # Matplotlib is slow to import.

        return draw(self, names)

    def save(self, path: str | os.PathLike, names: Sequence[str] = ()) -> None:
        """Writes the page, as `.html`, or the `figure` of these arrays, as `.png` or `.pdf`."""
        from lte.reports.figures import style

        file = files.local_path(path)
        check_suffix(file.suffix)
        if file.suffix.lower() == ".html":
            files.check_ours(file, page.SIGNATURE)
            files.write_whole(file, page.as_html(self, names))
        else:
            style.save(self.figure(names), file.with_suffix(""), [file.suffix[1:]], dpi=300)

    def _repr_html_(self) -> str:
        style = "width:100%;height:640px;border:0;resize:vertical"
        source = html.escape(page.as_html(self))
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{source}"></iframe>'


def check_suffix(suffix: str) -> None:
    """Refuses a kind of file that an inspection cannot be saved as."""
    if suffix.lower() not in SUFFIXES:
        raise UserError(f"the output's name must end in one of {', '.join(SUFFIXES)}")


def _whole_text(model: Model, program: str, trace: str | None, answer: str) -> str:
    """Returns all that the model reads and writes, if it gives this trace and this answer."""
    parts = (np.array([text], bytes) for text in (program, answer, trace) if text is not None)
    return model.codec.texts(*parts)[0].decode()


def inspect_program(model: Model, program: str, answer: str | int | None = None) -> Inspection:
    """Lets a model answer a program, and returns the values inside it at every character.

    Args:
      model: The model to look into.
      program: Ordinary Python, as for `predict_programs`.
      answer: One to feed it in place of its own. It still writes its own trace before that.
    """
    reading, given = model.read(program), None if answer is None else str(answer)
    if problem := unreadable(model, reading.program):
        raise UserError(problem)
    if given is not None and (problem := unreadable(model, given) if given else "it is empty"):
        raise UserError(f"that answer cannot be fed: {problem}")
    prompt = model.codec.prompt(reading.program) + END_OF_INPUT
    if len(prompt) > MAX_CHARS:
        raise UserError(f"an inspection is limited to {MAX_CHARS:,} characters, read and written")
    [prediction] = answer_readings(model, [reading])
    trace = prediction.trace
    if trace and not prediction.prediction:  # It may never have ended, so show how it began.
        trace = trace[: max(0, MAX_CHARS // 2 - len(prompt))]
    if given is not None:
        trace = model.way.trace_for(given, trace)
    text = _whole_text(model, reading.program, trace, given or prediction.prediction)

    arrays, vocabulary = values_inside(model, text), model.codec.vocabulary
    end = len(text) - (2 if text.endswith(END_OF_INPUT + END_OF_ANSWER) and trace else 1)
    if given is None and vocabulary[arrays["probabilities"][end - 1].argmax()] != text[end]:
        text = text[:end]  # It ran out of room, and never wrote the marks that end a text.
        arrays = values_inside(model, text)

    first_wrong, true_trace = None, model.way.true_trace(reading.program)
    if reading.target is not None:
        truth = _whole_text(model, reading.program, true_trace or trace, reading.target)
        differs = (ours != true for ours, true in zip(text, truth, strict=False))
        first_wrong = next((index for index, wrong in enumerate(differs) if wrong), None)
    return Inspection(text, arrays, vocabulary, len(prompt), first_wrong, prediction, given)
