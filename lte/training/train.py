"""The training loop, from a config to `result.json`.

Training goes a block at a time: `train.check_every` steps on the device (`step.py` has one), and
then a check (`checks.py`). `train` gives the loop one run, and a sweep gives it many to stack.
"""

import contextlib
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax

from lte.config import resolve
from lte.config.values import AnyConfig
from lte.errors import UserError
from lte.inference.trained import Model
from lte.log import log
from lte.model.numerics import standard_numerics
from lte.runs.bucket import open_workdir
from lte.runs.folder import RunFolder, default_workdir
from lte.runs.upgrade import STALE
from lte.training import checks, cost, signals
from lte.training.devices import check_gpu_is_used, devices_for
from lte.training.hooks import Hooks
from lte.training.roster import Roster
from lte.training.run import Run
from lte.training.run_display import RunDisplay
from lte.training.team import Trained
from lte.training.turns import Turns
from lte.user_data.training_file import with_located_data
from lte.workers import start_workers, usable_cores


class MetricsLine(dict[str, Any]):
    """A line of `metrics.jsonl`, as a callback gets it."""

    run: Run | None = None

    def model(self) -> Model:
        """Returns the model that this line scored. Call it before the callback returns."""
        if self.run is None:
            raise UserError("training has moved on: call model() within the callback")
        return self.run.model()


def train(
    config: AnyConfig,
    workdir: str | os.PathLike | None = None,
    callback: Callable[[MetricsLine], object] | None = None,
) -> dict[str, Any]:
    """Trains one model, or resumes it, and returns the contents of its `result.json`.

    Args:
      config: From `load_config`.
      workdir: The run's folder, on a disk or at `gs://...`; by default one under `runs/`.
      callback: Gets each new line of `metrics.jsonl`, whose `model()` is the model at that step.

    Raises:
      UserError: The config or the folder cannot be used, or the loss turned NaN.
      KeyboardInterrupt: After saving, on Ctrl-C or SIGTERM.
    """
    config = resolve(config)
    with open_workdir(workdir or default_workdir(config)) as storage, storage.locked():
        storage.pull(checkpoints_of=[storage.folder])
        folder = RunFolder(storage.folder)
        run = Run(with_located_data(config, folder.data_file()), folder.path)
        if not folder.result_file.exists():
            check_gpu_is_used()
            cost.check_memory(run.config, len(devices_for(config)))

        def on_check(run: Run, metrics: checks.Metrics) -> None:
            display.on_check(run, metrics)
            if callback:
                line = MetricsLine(metrics)
                line.run = run
                callback(line)
                line.run = None  # Or a list of lines would keep the run alive.

        with storage.pushing():
            with (
                contextlib.closing(RunDisplay()) as display,
                signals.deferred(at_once=lambda: not run.chars) as received,
            ):
                hooks = Hooks(
                    should_stop=lambda: bool(received) or storage.lost,
                    on_steps=display.on_steps,
                    on_start=display.on_start,
                    on_check=on_check,
                )
                train_runs([run], hooks, devices=devices_for(config))
            if storage.lost:
                raise UserError(f"another process has taken over {folder.path}")
            result = folder.result()
            if display.scores or (result and not folder.curve_file.exists()):
                from lte.reports.figures import curves  # Matplotlib is slow to import.

                curves.save_learning_curve(folder)
        if result is None:
            message = f"stopped and saved at step {run.progress.step}; the same command resumes"
            raise signals.Interrupted(message, received[0])
        if "stale" in result:
            log.warning("warning: this run was %s", STALE)
        if not run.progress.step:
            log.info("%s is finished. Raise its limit to train on.", storage.outside(folder.path))
        return result


@standard_numerics()
def train_runs(
    waiting: Iterable[Run],
    hooks: Hooks = Hooks(),  # noqa: B008
    width: int = 1,
    devices: Sequence[jax.Device] | None = None,
) -> None:
    """Trains runs of one `stack_key`, `width` at a time, until all end or the hooks say stop.

    The devices share the runs out, or if `width` is 1, each run's rows.
    """
    devices = devices or jax.local_devices()[:1]
    with (
        _data_workers(width, devices) as workers,
        contextlib.closing(Roster(waiting, width, hooks, workers)) as roster,
        contextlib.closing(Turns(devices, width, hooks)) as turns,
    ):
        while roster.fill() and not hooks.should_stop():
            if runs := turns.next_runs(roster.training):
                if roster.load_blocks(runs):  # Load.
                    turns.give(runs)  # Train.
            else:
                _check_and_save(turns.collect(), roster, hooks)
        while turns.is_busy:  # After a request to stop, the steps that were taken still count.
            _check_and_save(turns.collect(), roster, hooks)
        roster.wind_up()


def stack_key(run: Run) -> tuple:
    """Returns what runs must have in common to share a stack."""
    return run.step_config, run.config.eval.validation_examples, run.way


def _check_and_save(block: list[Trained], roster: Roster, hooks: Hooks) -> None:
    """Checks each run of a block. One that has ended is tested, and the others save when due."""
    for trained in block:
        with roster.failing_alone(run := trained.run):
            _check(trained, hooks)
            if run.stop_reason:
                roster.finish(run)
            elif run.checkpointer.is_due():
                run.save()


def _check(trained: Trained, hooks: Hooks) -> None:
    """Refuses a run that has diverged. Scores it, if a check is due, and asks for more data."""
    run, is_finite, answers = trained
    if not is_finite:
        raise UserError(
            f"the loss or the weights turned NaN or infinite by step {run.progress.step}. The "
            "checkpoints from before that are untouched. Try a lower train.learning_rate."
        )
    if run.check_is_due:
        hooks.on_check(run, checks.check(run, answers))
        if not run.stop_reason:
            run.request_block()


def _data_workers(width: int, devices: Sequence[jax.Device]) -> Any:
    """Starts processes to make the data of a stack on an accelerator: threads share one core."""
    count = min(width, len(usable_cores()))
    if count == 1 or devices[0].platform == "cpu":
        return contextlib.nullcontext()
    return start_workers(count, usable_cores())
