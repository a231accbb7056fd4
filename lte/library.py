"""The public functions that take a model. Each also takes whatever `load_model` does."""

import functools
import os
from collections.abc import Callable
from typing import Concatenate, ParamSpec, TypeVar

from lte.errors import UserError
from lte.inference import grid, predictions
from lte.inference.trained import Model
from lte.inspection import inspection
from lte.runs import exporting
from lte.user_data import scoring

_Rest = ParamSpec("_Rest")
_Result = TypeVar("_Result")
Source = Model | str | os.PathLike


def _loading(
    function: Callable[Concatenate[Model, _Rest], _Result],
) -> Callable[Concatenate[Source, _Rest], _Result]:
    @functools.wraps(function, assigned=["__name__", "__qualname__", "__doc__"])
    def call(model: Source, *args: _Rest.args, **kwargs: _Rest.kwargs) -> _Result:
        if not isinstance(model, Source):
            raise UserError(f"a model, or its name or path, must come first, not {model!r:.60}")
        loaded = model if isinstance(model, Model) else exporting.load_model(model)
        return function(loaded, *args, **kwargs)

    return call


predict_programs = _loading(predictions.predict_programs)
inspect_program = _loading(inspection.inspect_program)
evaluate_data = _loading(scoring.evaluate_data)
evaluate_grid = _loading(grid.evaluate_grid)
export_model = _loading(exporting.export_model)
