"""The training loop, from a config to `result.json`.

Training goes a block at a time: `train.check_every` steps on the device (`step.py` has one), and
then a check (`checks.py`). `train` gives the loop one run, and a sweep gives it many to stack,
which keep the device busy by taking turns (`turns.py`).
"""

import concurrent.futures
import contextlib
import dataclasses
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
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
from lte.training import checks, cost, final_test, signals
from lte.training.devices import check_gpu_is_used, devices_for
from lte.training.run import Run
from lte.training.run_display import RunDisplay
from lte.training.turns import Immediately, Trained, Turns
from lte.user_data.training_file import with_located_data
from lte.workers import start_workers, usable_cores

_TESTS_AHEAD = 2  # Ended runs that may await their test, and hold memory, when a new one starts.


def _raise(run: Run, error: Exception) -> None:
    raise error


@dataclasses.dataclass(frozen=True)
class Hooks:
    """What the loop asks its caller, and tells it. `Turns` may call the first and `on_steps` from
    a thread, if there are many runs."""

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
    ready: list[Run] = []  # Those between two blocks. One that ends makes room for the next.
    tests: dict[Run, concurrent.futures.Future] = {}  # Of those that have ended.
    tester = concurrent.futures.ThreadPoolExecutor(1, "tests") if width > 1 else Immediately()
    turns = Turns(devices, width, hooks.should_stop, hooks.on_steps)

    def check_oldest_block() -> None:
        block = turns.collect()
        ready.extend(trained.run for trained in block)
        for trained in block:
            with _failing_alone(run := trained.run, hooks):
                _check(trained, hooks)
                if run.stop_reason:
                    run.save()  # Now, since its test may have to wait.
                    tests[run] = tester.submit(final_test.finish, run)
                    ready.remove(run)
                elif run.checkpointer.is_due():
                    run.save()

    try:
        with _data_workers(width, devices) as workers:
            while not hooks.should_stop():
                ready[:] = _close_those_over(ready)
                if len(ready) + len(turns.runs) < width and (new := next(waiting, None)):
                    _close_those_tested(tests, hooks, _TESTS_AHEAD)
                    ready.append(new)
                    with _failing_alone(new, hooks):
                        _start(new, workers, hooks)
                elif runs := ready[: turns.wanted(len(ready))]:
                    for run in runs:
                        with _failing_alone(run, hooks):
                            run.load_block()
                    if not any(run.is_over for run in runs):
                        turns.give(runs)
                        del ready[: len(runs)]
                elif turns.runs:
                    check_oldest_block()
                    _close_those_tested(tests, hooks, len(tests))
                else:
                    break
            while turns.runs:
                check_oldest_block()
            _save_all(_close_those_over(ready), hooks)
            _close_those_tested(tests, hooks, 0)
    finally:
        turns.close()
        tester.shutdown(cancel_futures=True)
        for run in (*ready, *turns.runs, *tests):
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


def _close_those_tested(
    tests: dict[Run, concurrent.futures.Future], hooks: Hooks, most_left: int
) -> None:
    """Closes the runs whose test is done, and waits for more until at most so many are left."""
    for run, test in list(tests.items()):
        if test.done() or len(tests) > most_left:
            with _failing_alone(run, hooks):
                test.result()
            run.close()
            del tests[run]


def _save_all(runs: Sequence[Run], hooks: Hooks) -> None:
    """Saves runs that have been stopped. All start to save before any is waited for."""
    for run in runs:
        run.save()
    for run in runs:
        with _failing_alone(run, hooks):
            run.checkpointer.wait()


def _start(run: Run, workers: Any, hooks: Hooks) -> None:
    run.open(workers)
    if not run.is_over:
        run.held_out = checks.held_out_sets(run)
        hooks.on_start(run)


def stack_key(run: Run) -> tuple:
    """Returns what runs must have in common to share a stack."""
    return run.step_config, run.config.eval.validation_examples, run.way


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
    """A stack on an accelerator needs processes to make its data: threads share one core."""
    count = min(width, len(usable_cores()))
    if count == 1 or devices[0].platform == "cpu":
        return contextlib.nullcontext()
    return start_workers(count, usable_cores())
