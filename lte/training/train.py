"""The training loop, from a config to `result.json`.

Training goes a block at a time: `train.check_every` steps on the device (`step.py` has one), and
then a check (`checks.py`). `train` gives the loop one run, and a sweep gives it many to stack.
"""

import contextlib
import dataclasses
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from lte.config import resolve
from lte.config.values import AnyConfig
from lte.errors import UserError
from lte.inference.trained import Model
from lte.log import log
from lte.model.numerics import standard_numerics
from lte.runs.bucket import open_workdir
from lte.runs.folder import RunFolder, default_workdir
from lte.runs.upgrade import STALE
from lte.training import checks, cost, final_test, signals
from lte.training.devices import check_gpu_is_used, devices_for
from lte.training.run import Run
from lte.training.run_display import RunDisplay
from lte.training.stack import Stack
from lte.user_data.training_file import with_located_data
from lte.workers import start_workers, usable_cores

_CALL_SECONDS = 2.0  # Of one call to the device. A request to stop waits this long.


def _raise(run: Run, error: Exception) -> None:
    raise error


@dataclasses.dataclass(frozen=True)
class Hooks:
    """What the loop asks its caller, and tells it."""

    should_stop: Callable[[], bool] = lambda: False
    on_start: Callable[[Run], object] = lambda run: None
    on_steps: Callable[[Run], object] = lambda run: None
    on_check: Callable[[Run, checks.Metrics], object] = lambda run, metrics: None
    on_failure: Callable[[Run, Exception], object] = _raise  # If it returns, the others go on.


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
                    lambda: bool(received) or storage.lost,
                    display.on_start, display.on_steps, on_check,
                )  # fmt: skip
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
    waiting, devices = iter(waiting), devices or jax.local_devices()[:1]
    runs: list[Run] = []  # Those that are training. One that ends makes room for the next.
    stacked: list[Run] = []  # Those that the stack was made for.
    stack: Stack | None = None
    with _data_workers(width, devices) as workers:
        try:
            while not hooks.should_stop():
                if len(runs) < width and (new := next(waiting, None)):
                    runs.append(new)
                    with _failing_alone(new, hooks):
                        _start(new, workers, hooks)
                    runs = _close_those_over(runs)
                    continue
                if not runs:
                    return

                for run in runs:  # Fetch.
                    with _failing_alone(run, hooks):
                        run.load_block()
                if not (runs := _close_those_over(runs)):
                    continue

                if stack is None or runs != stacked:
                    old_width, stack = stack.width if stack else 0, None  # Its memory is freed.
                    states = (run.state for run in runs)
                    stack = Stack(runs[0].step_config, [*states], devices, old_width, width == 1)
                    stacked, timer = [*runs], _Timer(time.monotonic())
                _train_block(stack, runs, hooks, timer)  # Step.

                answers = checks.answer_checks(stack, runs)
                for run in runs:
                    with _failing_alone(run, hooks):
                        _check(run, answers[run], hooks)
                        if run.stop_reason:
                            final_test.finish(run)
                        elif run.checkpointer.is_due():
                            run.save()
                runs = _close_those_over(runs)
            for run in runs:  # All start to save before any is waited for.
                run.save()
            for run in runs:
                with _failing_alone(run, hooks):
                    run.checkpointer.wait()
        finally:
            for run in runs:
                run.close()


@contextlib.contextmanager
def _failing_alone(run: Run, hooks: Hooks) -> Iterator[None]:
    """Passes an error to `hooks.on_failure`. Unless that raises it, only this run ends."""
    try:
        yield
    except Exception as error:
        hooks.on_failure(run, error)
        run.is_over = True


def _close_those_over(runs: Sequence[Run]) -> list[Run]:
    """Closes the runs that have finished or failed, and returns the others."""
    for run in runs:
        if run.is_over:
            run.close()
    return [run for run in runs if not run.is_over]


def _start(run: Run, workers: Any, hooks: Hooks) -> None:
    run.open(workers)
    if not run.is_over:
        run.held_out = checks.held_out_sets(run)
        hooks.on_start(run)


def stack_key(run: Run) -> tuple:
    """Returns what runs must have in common to share a stack."""
    return run.step_config, run.config.eval.validation_examples, run.way


@dataclasses.dataclass
class _Timer:
    """How much of a stack's time its runs have been charged, and how fast it goes."""

    charged_until: float
    compile_seconds: float = 0.0  # The stack's, up to then.
    steps_per_call: int = 1


def _train_block(stack: Stack, runs: Sequence[Run], hooks: Hooks, timer: _Timer) -> None:
    """Takes the runs to their next check, unless a limit or a request to stop comes first."""
    steps = [run.steps() for run in runs]
    stack.load(steps)
    active = np.stack([own.active for own in steps])  # [run, step]
    to_take = np.flatnonzero(active.any(axis=0)).tolist()
    while to_take:
        start, stop = to_take[0], to_take[: timer.steps_per_call][-1] + 1
        began = time.monotonic()
        stack.train(start, stop)
        now, compiling = time.monotonic(), stack.compile_seconds - timer.compile_seconds
        timer.compile_seconds = stack.compile_seconds
        counts = active[:, start:stop].sum(axis=1).tolist()
        for run, taken, loss in zip(runs, counts, stack.losses(), strict=False):
            run.loss = loss
            # Where time is the budget, a run that has to compile must not get less of it.
            uncharged = compiling if "max_seconds" in run.config.scheduled_budget else 0
            run.count(taken, now - timer.charged_until - uncharged)
            hooks.on_steps(run)
        to_take, timer.charged_until = to_take[timer.steps_per_call :], now
        timer.steps_per_call = max(1, int(_CALL_SECONDS * (stop - start) / (now - began)))
        if hooks.should_stop() or any(run.stop_reason == "max_seconds" for run in runs):
            break
    for index, run in enumerate(runs):
        run.state = stack.state(index)


def _check(run: Run, answers: dict[str, checks.Answered], hooks: Hooks) -> None:
    """Refuses a run that has diverged. Scores it, if a check is due, and asks for more data."""
    if not _all_finite((run.state.params, run.state.tally.loss)):
        raise UserError(
            f"the loss or the weights turned NaN or infinite by step {run.progress.step}. The "
            "checkpoints from before that are untouched. Try a lower train.learning_rate."
        )
    if run.check_is_due:
        hooks.on_check(run, checks.check(run, answers))
        if not run.stop_reason:
            run.request_block()


@jax.jit
def _all_finite(tree: Any) -> jax.Array:
    return jnp.stack([jnp.isfinite(leaf).all() for leaf in jax.tree.leaves(tree)]).all()


def _data_workers(width: int, devices: Sequence[jax.Device]) -> Any:
    """A stack on an accelerator needs processes to make its data: threads share one core."""
    count = min(width, len(usable_cores()))
    if count == 1 or devices[0].platform == "cpu":
        return contextlib.nullcontext()
    return start_workers(count, usable_cores())
