"""Follows a whole sweep by reading the runs' folders, and so serves every launcher."""

import collections
import concurrent.futures
import contextlib
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from lte.display import ProgressDisplay
from lte.runs.status import Status
from lte.sweeps.plan import Job
from lte.training.schedule import progress_at, share_done

Callback = Callable[[dict[str, Any]], object]


class _Follower:
    """Reads what one run has logged since the last look."""

    def __init__(self, job: Job) -> None:
        self.job, self.status, self.share = job, Status.NEW, 0.0
        self._size, self._step = 0, 0

    def news(self) -> list[dict[str, Any]]:
        if self.status == Status.DONE:
            return []
        self.status, folder = self.job.status, self.job.folder
        try:
            size = folder.metrics_file.stat().st_size
            records = folder.metrics() if size != self._size else []
        except OSError:  # It has not started, or its log is being replaced.
            return []
        self._size, fresh = size, [record for record in records if record["step"] > self._step]
        if fresh:
            self._step, config = fresh[-1]["step"], self.job.config
            self.share = share_done(config, progress_at(config, fresh[-1]))
        return fresh


def _show(display: ProgressDisplay, runs: Sequence[_Follower]) -> None:
    counts = collections.Counter(run.status for run in runs)
    text = f"{counts[Status.DONE]} of {len(runs)} runs done, {counts[Status.STARTED]} under way"
    if counts[Status.FAILED]:
        text += f", {counts[Status.FAILED]} failed"
    work = sum(1 if run.status in (Status.DONE, Status.FAILED) else run.share for run in runs)
    display.show(text, work / len(runs))


@contextlib.contextmanager
def following(jobs: Sequence[Job], callback: Callback | None) -> Iterator[Callable[[], bool]]:
    """Shows progress, and passes on new lines of metrics. Yields whether that has failed."""
    runs, over, display = [_Follower(job) for job in jobs], threading.Event(), ProgressDisplay()
    for run in runs:
        run.news()  # What was logged before now is not news.

    def follow() -> None:
        last = False
        while not last:
            last, began = over.is_set(), time.monotonic()
            for run in runs:
                for record in run.news():
                    if callback:
                        callback(record | {"run": run.job.path.name})
            _show(display, runs)
            over.wait(max(1, min(60, 50 * (time.monotonic() - began))))

    with contextlib.closing(display), concurrent.futures.ThreadPoolExecutor(1) as thread:
        followed = thread.submit(follow)
        try:
            yield followed.done
        finally:
            over.set()
    followed.result()
