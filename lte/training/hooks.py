"""How the caller of the training loop stops it, and hears what happens in it."""

import dataclasses
from collections.abc import Callable

from lte.training.checks import Metrics
from lte.training.run import Run


def _raise(run: Run, error: Exception) -> None:
    raise error


@dataclasses.dataclass(frozen=True)
class Hooks:
    """The functions that the loop calls. A thread may call the first two, if runs are many.

    Attributes:
      should_stop: Is asked between calls to the device. Once it is true, all runs save and stop.
      on_steps: Is told of a run after each call to the device.
      on_start: Is told of a run that is about to train.
      on_check: Is told of a run, and of the line of metrics that it has just logged.
      on_failure: Is told of a run's error. If it returns, the other runs go on.
    """

    should_stop: Callable[[], bool] = lambda: False
    on_steps: Callable[[Run], object] = lambda run: None
    on_start: Callable[[Run], object] = lambda run: None
    on_check: Callable[[Run, Metrics], object] = lambda run, metrics: None
    on_failure: Callable[[Run, Exception], object] = _raise
