"""The one training loop. `lte train` gives it one run, and a sweep gives it many."""

import concurrent.futures
import contextlib
import time
from collections.abc import Iterable, Sequence

import jax
import numpy as np

from lte.errors import UserError
from lte.model.numerics import standard_numerics
from lte.training import checks, final_test
from lte.training.roster import Roster, Watcher
from lte.training.run import Run
from lte.training.step import State, Steps

_DISPATCH_SECONDS = 2.0  # How long the device is left alone; a request to stop waits this long.


@standard_numerics()
def train_stack(
    runs: Iterable[Run],
    watcher: Watcher,
    width: int = 1,
    devices: Sequence[jax.Device] | None = None,
) -> None:
    """Trains runs of one `stack_key`, `width` at a time, until all end or the watcher stops it."""
    devices = devices or jax.local_devices()[:1]
    with contextlib.closing(Roster(runs, watcher, width, devices)) as roster:
        while roster.refill():
            if watcher.should_stop():
                _save_all(roster)
                return
            steps = roster.each(Run.next_steps)  # Feed: a block of batches for each run.
            if steps:
                moved = _advance(roster, steps)
                _check(roster, moved)
                _save(roster)


def stack_key(run: Run) -> tuple:
    """Runs with equal keys can share a stack."""
    return run.learner, run.config.eval.validation_examples, run.config.task.trace


def _advance(roster: Roster, steps: list[Steps]) -> set[Run]:
    """Takes the runs to their next check, unless a limit comes first. Returns those that moved."""
    stack, runs, moved = roster.stack, roster.runs, set[Run]()
    active = np.stack([own.active for own in steps])
    positions = np.flatnonzero(active.any(axis=0)).tolist()
    if not positions:
        return moved
    on_device, start, end = stack.load(steps), positions[0], positions[-1] + 1
    # The next blocks are made while the device works. If that fails, it fails again when fed.
    next_blocks = [roster.pool.submit(r.look_ahead, r.block_index, r.odds) for r in runs]
    while start < end:
        stop, began = min(end, start + roster.stride), time.monotonic()
        stack.advance(on_device, start, stop)
        stack.wait()
        now = time.monotonic()
        for run, taken in zip(runs, active[:, start:stop].sum(axis=1).tolist(), strict=True):
            roster.watcher.advanced(run, run.took(taken, now - roster.clock))
            if taken:
                moved.add(run)
        roster.stride = max(1, int(_DISPATCH_SECONDS * (stop - start) / (now - began)))
        roster.clock, start = now, stop
        if roster.watcher.should_stop() or any(run.stop_reason == "max_seconds" for run in runs):
            break
    concurrent.futures.wait(next_blocks)
    return moved


def _check(roster: Roster, moved: set[Run]) -> None:
    """Scores the runs that have come to the end of a block, or of their training."""
    stack, runs = roster.stack, roster.runs
    for run, finite in zip(runs, stack.finite(), strict=True):
        if not finite:
            roster.attempt(run, _diverged)
    due = {run for run in runs if (run.stop_reason if run.position else run in moved)}
    if not due - roster.gone:
        return
    widths = np.max([run.widths for run in runs], axis=0).tolist()
    asked = list(roster.pool.map(lambda r: roster.attempt(r, checks.quizzes, widths) or {}, runs))
    replies: list[dict[str, checks.Reply]] = [{} for _ in runs]
    for name in dict.fromkeys(name for own in asked for name in own):
        stand_in = next(own[name] for own in asked if name in own)  # For runs that ask less.
        answered = stack.answer([own.get(name, stand_in).questions for own in asked])
        for own, replied, answers in zip(asked, replies, answered, strict=True):
            if name in own:
                replied[name] = checks.Reply(own[name], answers)
    for index, (run, tally) in enumerate(zip(runs, stack.tallies(), strict=True)):
        if run in due:
            state = stack.state(index)
            if record := roster.attempt(run, checks.check, state, tally, replies[index]):
                roster.watcher.checked(run, record, state)


def _save(roster: Roster) -> None:
    """Starts the saves that are due, and tests the runs that have ended."""
    for index, run in enumerate(roster.runs):
        if run.stop_reason:
            roster.attempt(run, final_test.finish, roster.stack.state(index))
            roster.gone.add(run)
        elif roster.attempt(run, lambda run: run.keeper.is_due()):
            roster.attempt(run, _start_saving, roster.stack.state(index))


def _save_all(roster: Roster) -> None:
    """Returns once every run is on the disk."""
    for index, run in enumerate(roster.runs):
        roster.attempt(run, _start_saving, roster.stack.state(index))
    for run in roster.runs:
        roster.attempt(run, lambda run: run.keeper.wait())


def _start_saving(run: Run, state: State) -> None:
    run.keeper.start_saving(run.snapshot(state))


def _diverged(run: Run) -> None:
    raise UserError(
        f"the loss or the weights turned NaN or infinite by step {run.progress.step}. The "
        "checkpoints from before that are untouched. Try a lower train.learning_rate."
    )
