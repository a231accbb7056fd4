"""Trains jobs on a CPU, with a worker process for each core."""

import collections
import concurrent.futures
import re
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from lte.process import set_up_process
from lte.sweeps import plugins
from lte.sweeps.launchers.in_process import train_stacked
from lte.sweeps.plan import Job
from lte.training import signals
from lte.workers import start_workers, usable_cores


def _train_job(message: bytes, stop_file: Path) -> None:
    """Runs in a worker. It saves and returns on a signal, or once the stop file is there."""
    set_up_process()
    with signals.deferred() as received:
        train_stacked(plugins.unpack(message), lambda: bool(received) or stop_file.exists(), 1)


def train_in_workers(jobs: Sequence[Job], should_stop: Callable[[], bool], count: int = 0) -> None:
    """Trains the jobs in `count` workers (by default one per core), which share the cores out."""
    cores = usable_cores()
    waiting, count = collections.deque(jobs), min(count or len(cores), len(jobs))
    shares = [cores[index % len(cores) :: count] for index in range(count)]
    # A pool for each worker, because a worker that dies takes its whole pool with it.
    pools = [start_workers(1, share) for share in shares]
    running: dict[int, tuple[Job, concurrent.futures.Future]] = {}
    with tempfile.TemporaryDirectory() as folder:
        stop_file = Path(folder, "stop")
        try:
            while (waiting or running) and not should_stop():
                for index in range(count):
                    if waiting and index not in running:
                        job = waiting.popleft()
                        message = plugins.pack([job])
                        running[index] = job, pools[index].submit(_train_job, message, stop_file)
                futures = [future for _, future in running.values()]
                concurrent.futures.wait(futures, 0.2, concurrent.futures.FIRST_COMPLETED)
                for index in [index for index in running if running[index][1].done()]:
                    job, future = running.pop(index)
                    if error := future.exception():
                        code = re.search(r"exit codes of the workers are \{(.*)\}", str(error))
                        job.fail(f"its worker died: {code[1] if code else error}")
                        pools[index].shutdown()
                        pools[index] = start_workers(1, shares[index])
        finally:
            stop_file.touch()
            for pool in pools:
                pool.shutdown()
