"""Starts runs as there is room for them, and closes each once it is tested or has failed."""

import contextlib
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor

from lte.training import checks, final_test
from lte.training.hooks import Hooks
from lte.training.run import Run

_MOST_UNTESTED = 2  # Ended runs that may await their test, and hold memory, when a new one starts.


class Roster:
    """The runs that wait, those that are training, and those that have ended and await their test.

    Args:
      waiting: The runs, in the order in which they start.
      width: The most that train at once.
      hooks: Are told of each start and each failure.
      workers: Make the runs' data. Without them, each run has a thread for that.
    """

    def __init__(
        self, waiting: Iterable[Run], width: int, hooks: Hooks, workers: Executor | None
    ) -> None:
        self._waiting, self._width = iter(waiting), width
        self._hooks, self._workers = hooks, workers
        self.training: list[Run] = []
        self._tests: dict[Run, Future] = {}
        self._tester = ThreadPoolExecutor(1, "tests")

    @contextlib.contextmanager
    def failing_alone(self, run: Run) -> Iterator[None]:
        """Passes an error to `hooks.on_failure`. Unless that raises it, only this run ends."""
        try:
            yield
        except Exception as error:
            self._hooks.on_failure(run, error)
            self._close_run(run)

    def fill(self) -> bool:
        """Starts waiting runs until `width` are training, and tells whether any run is training."""
        self._close_tested(most_left=len(self._tests))
        while len(self.training) < self._width and not self._hooks.should_stop():
            if not (run := next(self._waiting, None)):
                break
            self._close_tested(most_left=_MOST_UNTESTED)
            self._start(run)
        return bool(self.training)

    def _start(self, run: Run) -> None:
        self.training.append(run)
        with self.failing_alone(run):
            if run.open(self._workers):
                run.held_out = checks.held_out_sets(run)
                self._hooks.on_start(run)
            else:
                self._close_run(run)

    def load_blocks(self, runs: list[Run]) -> bool:
        """Waits for the data of these runs' current blocks, and tells whether none has failed."""
        for run in runs:
            with self.failing_alone(run):
                run.load_block()
        return all(run in self.training for run in runs)

    def finish(self, run: Run) -> None:
        """Saves and tests a run that has ended. If others train beside it, they do not wait."""
        run.save()
        if self._width == 1:  # In this thread, where a signal can interrupt it.
            final_test.finish(run)
            self._close_run(run)
        else:
            self._tests[run] = self._tester.submit(final_test.finish, run)
            self.training.remove(run)

    def wind_up(self) -> None:
        """Saves the runs that are still training, and waits for all saves and tests."""
        for run in self.training:  # All start to save before any is waited for.
            run.save()
        for run in list(self.training):
            with self.failing_alone(run):
                run.checkpointer.wait()
        self._close_tested(most_left=0)

    def close(self) -> None:
        """Drops the tests that have not begun, and closes every run that is open."""
        self._tester.shutdown(cancel_futures=True)
        for run in (*self.training, *self._tests):
            run.close()

    def _close_tested(self, most_left: int) -> None:
        """Closes the runs whose test is done, and waits for more until at most so many are left."""
        for run, test in list(self._tests.items()):
            if test.done() or len(self._tests) > most_left:
                with self.failing_alone(run):
                    test.result()
                    self._close_run(run)

    def _close_run(self, run: Run) -> None:
        run.close()
        self._tests.pop(run, None)
        if run in self.training:
            self.training.remove(run)
