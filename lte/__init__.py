"""Learning to Execute: an LSTM reads a short program and writes what it prints.

The names below are the public surface; docs/library.md shows them in use. Each is imported when
it is first used, so that reading a config does not wait for JAX.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lte.config import default_config as default_config
    from lte.config import load_config as load_config
    from lte.curriculum import register_curriculum as register_curriculum
    from lte.errors import UserError as UserError
    from lte.evaluation.model import Model as Model
    from lte.examples import sample as sample
    from lte.probing.evaluate import evaluate_data as evaluate_data
    from lte.probing.evaluate import evaluate_grid as evaluate_grid
    from lte.probing.predict import Prediction as Prediction
    from lte.probing.predict import predict_programs as predict_programs
    from lte.reporting.report import write_report as write_report
    from lte.store.models import export_model as export_model
    from lte.store.models import load_model as load_model
    from lte.sweeps.launch import Launch as Launch
    from lte.sweeps.launch import run_sweep as run_sweep
    from lte.tasks import Difficulty as Difficulty
    from lte.tasks import Task as Task
    from lte.tasks import one_at_a_time as one_at_a_time
    from lte.tasks import register_task as register_task
    from lte.training.single import train as train

_MODULES = {
    "config": ("default_config", "load_config"),
    "curriculum": ("register_curriculum",),
    "errors": ("UserError",),
    "evaluation.model": ("Model",),
    "examples": ("sample",),
    "probing.evaluate": ("evaluate_data", "evaluate_grid"),
    "probing.predict": ("Prediction", "predict_programs"),
    "reporting.report": ("write_report",),
    "store.models": ("export_model", "load_model"),
    "sweeps.launch": ("Launch", "run_sweep"),
    "tasks": ("Difficulty", "Task", "one_at_a_time", "register_task"),
    "training.single": ("train",),
}
__all__ = sorted(name for names in _MODULES.values() for name in names)


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(f"lte.{module}"), name)
    raise AttributeError(f"module 'lte' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
