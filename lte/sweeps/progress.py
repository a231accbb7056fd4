"""Follows a whole sweep by reading the runs' folders, and so serves every launcher."""

import collections
import concurrent.futures
import contextlib
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tqdm import tqdm

from lte.log import log
from lte.runs.status import Status, share_used
from lte.sweeps.plan import Job

_REFRESH_SECONDS, _LINE_SECONDS = 1.0, 30.0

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
            self._step = fresh[-1]["step"]
            self.share = share_used(
                self.job.config.train, self._step, fresh[-1]["examples_seen"], 0
            )
        return fresh


class _Display:
    """A progress bar on a terminal; otherwise a line now and then."""

    def __init__(self, runs: int) -> None:
        form = "{desc} {percentage:3.0f}%|{bar}| {elapsed}"
        self.bar = tqdm(total=runs, bar_format=form, dynamic_ncols=True, disable=None)
        self._first: tuple[float, float] | None = None  # A time, and the work done by then.
        self._printed, self._before = 0.0, ""

    def show(self, runs: Sequence[_Follower]) -> None:
        now, counts = time.monotonic(), collections.Counter(run.status for run in runs)
        text = f"{counts[Status.DONE]} of {len(runs)} runs done, {counts[Status.STARTED]} under way"
        if counts[Status.FAILED]:
            text += f", {counts[Status.FAILED]} failed"
        work = sum(1 if r.status in (Status.DONE, Status.FAILED) else r.share for r in runs)
        began, work_then = self._first = self._first or (now, work)
        left = ""
        if work_then < work < len(runs):
            seconds = (len(runs) - work) * (now - began) / (work - work_then)
            left = f", {tqdm.format_interval(seconds)} left"
        if sys.stderr.isatty():
            self.bar.n = work
            self.bar.set_description_str(text + left)
        elif text != self._before or now - self._printed > _LINE_SECONDS:
            log.info("%s (%.0f%%)%s", text, 100 * work / len(runs), left)
            self._printed, self._before = now, text


@contextlib.contextmanager
def following(jobs: Sequence[Job], callback: Callback | None) -> Iterator[Callable[[], bool]]:
    """Shows progress, and passes on new lines of metrics. Yields whether that has failed."""
    runs, over, display = [_Follower(job) for job in jobs], threading.Event(), _Display(len(jobs))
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
            display.show(runs)
            over.wait(max(_REFRESH_SECONDS, min(60, 50 * (time.monotonic() - began))))

    with display.bar, concurrent.futures.ThreadPoolExecutor(1) as thread:
        followed = thread.submit(follow)
        try:
            yield followed.done
        finally:
            over.set()
    followed.result()
