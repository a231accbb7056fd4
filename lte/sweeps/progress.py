"""One display for a whole sweep. It reads the runs' folders, so it serves every launcher."""

import contextlib
import json
import os
import sys
import threading
import time
from collections.abc import Iterator, Sequence

from tqdm import tqdm

from lte.log import log
from lte.sweeps.plan import Job
from lte.training.schedule import share_used

_REFRESH_SECONDS, _LINE_SECONDS = 1.0, 30.0


def _share_done(job: Job) -> float:
    """From the end of the run's log; 0 if it has no budget in steps or examples."""
    train = job.config.train
    try:
        with job.folder.metrics_file.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - 2048))
            last = json.loads(file.read().splitlines()[-1])
    except (OSError, ValueError, IndexError):
        return 0.0
    return share_used(train, last["step"], last["examples_seen"], 0)


def _watch(jobs: Sequence[Job], over: threading.Event) -> None:
    statuses = ["new"] * len(jobs)
    bar, printed, before, first = None, 0.0, "", None
    while True:
        last, began = over.is_set(), time.monotonic()
        statuses = [s if s == "done" else job.status for s, job in zip(statuses, jobs, strict=True)]
        done, failed, started = map(statuses.count, ("done", "failed", "started"))
        text = f"{done} of {len(jobs)} runs done, {started} under way" + f", {failed} failed" * (
            failed > 0
        )
        partial = sum(_share_done(j) for j, s in zip(jobs, statuses, strict=True) if s == "started")
        work = done + failed + partial
        first = first or (began, work)
        left = ""
        if first[1] < work < len(jobs):
            seconds = (len(jobs) - work) * (began - first[0]) / (work - first[1])
            left = f", {tqdm.format_interval(seconds)} left"
        if sys.stderr.isatty():
            if bar is None:
                form = "{desc} {percentage:3.0f}%|{bar}| {elapsed}"
                bar = tqdm(
                    total=len(jobs), initial=work, bar_format=form, smoothing=0, dynamic_ncols=True
                )
            bar.n = work
            bar.set_description_str(text + left)
        elif text != before or began - printed > _LINE_SECONDS:
            log.info("%s (%.0f%%)%s", text, 100 * work / len(jobs), left)
            printed, before = began, text
        if last:
            break
        over.wait(max(_REFRESH_SECONDS, 50 * (time.monotonic() - began)))
    if bar is not None:
        bar.close()


@contextlib.contextmanager
def display(jobs: Sequence[Job]) -> Iterator[None]:
    over = threading.Event()
    thread = threading.Thread(target=_watch, args=(jobs, over), daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()
