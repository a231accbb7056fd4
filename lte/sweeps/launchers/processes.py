"""Trains jobs on a CPU, with a worker process for each core."""

import collections
import contextlib
import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection, Pipe, wait

from lte.process import set_up_process
from lte.sweeps import plugins
from lte.sweeps.launchers.in_process import train_stacked
from lte.sweeps.plan import Job
from lte.training import signals
from lte.training.devices import usable_cores

# A worker finds lte, and whatever users' tasks import, where the launcher does.
_START = """import json, sys
sys.path[:] = json.loads(sys.argv[1])
from lte.sweeps.launchers.processes import serve
serve()"""


def _exit_with_launcher() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)  # A run's folder is sound at every moment.


def serve() -> None:
    """What a worker process runs: trains each job that it is sent."""
    threading.Thread(target=_exit_with_launcher, daemon=True).start()
    set_up_process()
    connection = Connection(int(sys.argv[-1]))
    with signals.deferred() as received, contextlib.suppress(EOFError, ConnectionError):
        while True:
            train_stacked(plugins.unpack(connection.recv_bytes()), lambda: bool(received), width=1)
            if received:  # The launcher sees the exit, and either is stopping too or replaces us.
                sys.exit(128 + received[0])
            connection.send_bytes(b"")


class _Worker:
    def __init__(self, cores: Sequence[int]) -> None:
        self.cores, (self.connection, theirs) = cores, Pipe()
        self.job: Job | None = None
        self.process = subprocess.Popen(
            [sys.executable, "-c", _START, json.dumps(sys.path), str(theirs.fileno())],
            stdin=subprocess.PIPE,  # It closes when the launcher dies, and the worker exits.
            pass_fds=[theirs.fileno()],
            env=os.environ | {"JAX_PLATFORMS": "cpu", "OPENBLAS_NUM_THREADS": str(len(cores))},
            process_group=0,  # Ctrl-C reaches the launcher alone, which passes it on once.
        )
        theirs.close()
        if hasattr(os, "sched_setaffinity"):  # Long before JAX starts, and sizes its threads by it.
            os.sched_setaffinity(self.process.pid, cores)

    def fileno(self) -> int:
        return self.connection.fileno()

    def give(self, job: Job) -> None:
        self.job = job
        with contextlib.suppress(OSError):  # If it has died, `succeeded` will tell.
            self.connection.send_bytes(plugins.pack([job]))

    def succeeded(self) -> bool:
        try:
            self.connection.recv_bytes()
        except (EOFError, OSError):
            return False
        return True

    def close(self) -> None:
        self.connection.close()
        self.process.communicate()


def train_in_workers(jobs: Sequence[Job], should_stop: Callable[[], bool], count: int = 0) -> None:
    """Trains the jobs in `count` workers (by default one per core), which share the cores out."""
    cores = usable_cores()
    waiting, count = collections.deque(jobs), min(count or len(cores), len(jobs))
    workers = [_Worker(cores[index % len(cores) :: count]) for index in range(count)]
    stopping = False
    try:
        while True:
            if not stopping and should_stop():
                stopping = True
                waiting.clear()
                for worker in workers:
                    worker.process.terminate()
            for worker in workers:
                if waiting and not worker.job:
                    worker.give(waiting.popleft())
            if not (busy := {worker.fileno(): worker for worker in workers if worker.job}):
                return
            for ready in wait(list(busy), timeout=0.2):
                worker = busy[ready]  # type: ignore[index]
                job, worker.job = worker.job, None
                if not worker.succeeded() and job and not stopping:
                    job.fail(f"its worker died with status {worker.process.wait()}")
                    worker.close()
                    workers[workers.index(worker)] = _Worker(worker.cores)
    finally:
        for worker in workers:
            worker.close()
