"""The one training loop. `lte.main` gives it one run, and a sweep gives it many."""

import concurrent.futures
import itertools
import time
from collections.abc import Callable, Iterable, Iterator, Sequence

import jax
import numpy as np

from lte.errors import UserError
from lte.evaluation import scores
from lte.training.learning_progress import Reply
from lte.training.run import Run, usable_cores
from lte.training.stack import Stack
from lte.training.step import State

_DISPATCH_SECONDS = 2.0  # How long the device is left alone; a request to stop waits this long.


class Watcher:
    """What the loop tells its caller, and asks of it. By default a failure is raised."""

    def __init__(self, should_stop: Callable[[], bool] = lambda: False) -> None:
        self.should_stop = should_stop

    def started(self, run: Run) -> None:
        """The run has its folder, and the state to go on from."""

    def advanced(self, run: Run, chars: int) -> None:
        """The run has trained on this many more characters."""

    def checked(self, run: Run) -> None:
        """The run has a new `record`."""

    def failed(self, run: Run, error: Exception) -> None:
        """The run has left the stack. If this returns, the others go on."""
        raise error


class _Loop:
    def __init__(self, watcher: Watcher, pool: concurrent.futures.Executor) -> None:
        self.watcher, self.pool = watcher, pool
        self.runs: list[Run] = []  # In the order of the stack.
        self.gone: set[Run] = set()
        self.stride = 1
        self.clock = time.monotonic()

    def attempt(self, run: Run, action: Callable, *arguments: object) -> object:
        """Does something for one run, whose failure must not harm the others."""
        if run in self.gone:
            return None
        try:
            return action(*arguments)
        except Exception as error:
            self.gone.add(run)
            self.watcher.failed(run, error)
            return None

    def refill(self, stack: Stack | None, waiting: Iterator[Run], width: int) -> list[State]:
        """Gives the places of runs that have left to waiting ones, and returns all the states."""
        states = [
            stack.state(i) for i, run in enumerate(self.runs) if stack and run not in self.gone
        ]
        for run in self.gone:
            run.folder.close()
        self.runs, self.gone = [run for run in self.runs if run not in self.gone], set()
        while len(self.runs) < width and not self.watcher.should_stop():
            if (new := next(waiting, None)) is None:
                break
            self.runs.append(new)
            state = self.attempt(new, new.open)
            if isinstance(state, State):
                states.append(state)
                self.watcher.started(new)
            else:
                self.gone.discard(new)
                self.runs.pop().folder.close()
        return states

    def train_block(self, stack: Stack) -> None:
        """Takes every run to its next check or its limit, unless time or the user stops it."""
        plans = list(self.pool.map(lambda run: self.attempt(run, run.plan), self.runs))
        if self.gone:
            return
        active = np.stack([plan[2] for plan in plans])  # type: ignore[index]
        active[[run.stop_reason is not None for run in self.runs]] = False
        data = stack.put([(*plan[:2], row) for plan, row in zip(plans, active, strict=True)])  # type: ignore[index]
        positions = np.flatnonzero(active.any(axis=0)).tolist()
        if not positions:
            return
        # The next blocks are made while the device works. If that fails, it fails again in `plan`.
        prefetch = [self.pool.submit(run.block, 1) for run in self.runs]
        start, end = positions[0], positions[-1] + 1
        while start < end:
            stop, began = min(end, start + self.stride), time.monotonic()
            stack.advance(data, start, stop)
            concurrent.futures.wait(prefetch)
            stack.wait()
            now = time.monotonic()
            self.stride = max(1, int(_DISPATCH_SECONDS * (stop - start) / (now - began)))
            for run, taken in zip(self.runs, active[:, start:stop].sum(axis=1), strict=True):
                self.watcher.advanced(run, run.took(int(taken), now - self.clock))
            self.clock, start = now, stop
            if self.watcher.should_stop() or any(r.stop_reason == "max_seconds" for r in self.runs):
                return

    def check(self, stack: Stack, moved: Sequence[bool]) -> None:
        """Scores, saves and finishes the runs for which that is due."""
        for run, finite in zip(self.runs, stack.finite(), strict=True):
            if not finite:
                self.attempt(run, _diverged, run)
        due = [
            run not in self.gone and (run.stop_reason if run.position else has_moved)
            for run, has_moved in zip(self.runs, moved, strict=True)
        ]
        if any(due):
            self._score(stack, due)
        for index, run in enumerate(self.runs):
            if run.stop_reason:
                self.attempt(run, run.finish, stack.state(index))
                self.gone.add(run)
            elif run.save_is_due:
                self.attempt(run, run.save, stack.state(index))

    def _ask(self, stack: Stack) -> list[list[Reply]]:
        """Answers every run's sets of questions. A run with fewer borrows a stand-in."""
        widths = np.max([run.config.task.max_sizes for run in self.runs], axis=0).tolist()
        asked: Iterable = self.pool.map(
            lambda run: self.attempt(run, run.questions, widths) or (), self.runs
        )
        replies: list[list[Reply]] = [[] for _ in self.runs]
        for sets in itertools.zip_longest(*asked):
            stand_in = next(filter(None, sets))
            answered = stack.answer([questions or stand_in for questions in sets])
            for own, questions, answers in zip(replies, sets, answered, strict=True):
                if questions:
                    own.append((questions, answers))
        return replies

    def _score(self, stack: Stack, due: Sequence[object]) -> None:
        replies = self._ask(stack)
        for index, (run, tally) in enumerate(zip(self.runs, stack.tallies(), strict=True)):
            if due[index] and run not in self.gone:
                end_token, own = run.config.task.codec.end_token, replies[index]
                marked = (scores.score(scores.mark(*reply, end_token)) for reply in own[:2])
                self.attempt(run, run.check, stack.state(index), tally, *marked, own[2:])
                self.watcher.checked(run)


def _diverged(run: Run) -> None:
    raise UserError(
        f"the loss or the weights turned NaN or infinite by step {run.progress.step}. The "
        "checkpoints from before that are untouched. Try a lower train.learning_rate."
    )


def stack_key(run: Run) -> tuple:
    """Runs with equal keys can share a stack."""
    return run.learner, run.config.eval.validation_examples


def train_stack(
    runs: Iterable[Run],
    watcher: Watcher,
    width: int = 1,
    devices: Sequence[jax.Device] | None = None,
) -> None:
    """Trains runs of one `stack_key`, `width` at a time, until all end or the watcher stops it."""
    devices = devices or jax.local_devices()[:1]
    waiting, stack = iter(runs), None
    with concurrent.futures.ThreadPoolExecutor(min(width, usable_cores())) as pool:
        loop = _Loop(watcher, pool)
        try:
            while True:
                if stack is None or loop.gone:
                    if not (states := loop.refill(stack, waiting, width)):
                        return
                    # A new width means compiling again, so the stack shrinks only by halves.
                    places = stack.width if stack and 2 * len(states) > stack.width else len(states)
                    used = devices[: min(len(devices), places)]
                    places = -(-places // len(used)) * len(used)
                    stack = Stack(loop.runs[0].learner, states, places, used)
                    del states
                if watcher.should_stop():
                    for index, run in enumerate(loop.runs):
                        loop.attempt(run, run.save, stack.state(index))
                    return
                before = [run.progress.step for run in loop.runs]
                loop.train_block(stack)
                loop.check(
                    stack, [r.progress.step > s for r, s in zip(loop.runs, before, strict=True)]
                )
        finally:
            for run in loop.runs:
                run.folder.close()
