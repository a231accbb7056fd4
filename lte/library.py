"""The public functions that take a model. Each also takes whatever `load_model` does."""

import functools
import os
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, TypeVar

from lte.errors import UserError
from lte.inference import grid, predictions
from lte.inference.outsider import AnswerFunction, Outsider
from lte.inference.trained import Model
from lte.inspection import inspection
from lte.runs import exporting
from lte.user_data import scoring

_Rest = ParamSpec("_Rest")
_Result = TypeVar("_Result")
Source = Model | Outsider | str | os.PathLike | AnswerFunction


def _loading(
    function: Callable[Concatenate[Any, _Rest], _Result], scores: bool = False
) -> Callable[Concatenate[Source, _Rest], _Result]:
    """Lets a function take a model's name or path. One that `scores` takes any answers too."""

    @functools.wraps(function, assigned=["__name__", "__qualname__", "__doc__"])
    def call(model: Source, *args: _Rest.args, **kwargs: _Rest.kwargs) -> _Result:
        if isinstance(model, str | os.PathLike):
            model = exporting.load_model(model)
        elif scores and callable(model):
            model = Outsider(getattr(model, "__name__", type(model).__name__), model)
        if not isinstance(model, Model | Outsider if scores else Model):
            raise UserError(f"a model, or its name or path, must come first, not {model!r:.60}")
        return function(model, *args, **kwargs)

    return call


predict_programs = _loading(predictions.predict_programs)
inspect_program = _loading(inspection.inspect_program)
evaluate_data = _loading(scoring.evaluate_data, scores=True)
evaluate_grid = _loading(grid.evaluate_grid, scores=True)
export_model = _loading(exporting.export_model)
