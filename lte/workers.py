"""Worker processes, which make data for an accelerator or train a sweep's runs on a CPU."""

import os
import signal
import threading
import time
import zlib
from collections.abc import Sequence
from concurrent.futures import Executor

import loky


def usable_cores() -> list[int]:
    """Lists the cores that this process may use: no more than a container's quota allows."""
    has_affinity = hasattr(os, "sched_getaffinity")
    cores = sorted(os.sched_getaffinity(0)) if has_affinity else list(range(os.cpu_count() or 1))
    count = loky.cpu_count()
    # Containers on one host see the same cores, and should not all pick the first ones.
    first = zlib.crc32(os.uname().nodename.encode()) % len(cores)
    return sorted((cores[first:] + cores[:first])[:count])


def exit_with(parent: int) -> None:
    """Makes this process end as soon as its parent has, however that comes about."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(0)  # A run's folder is sound at every moment.

    threading.Thread(target=watch, daemon=True).start()


def _set_up_worker(parent: int, cores: Sequence[int]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR2):  # The parent decides.
        signal.signal(number, signal.SIG_IGN)
    os.setpgrp()
    if hasattr(os, "sched_setaffinity"):  # Before JAX starts, and sizes its threads by it.
        os.sched_setaffinity(0, cores)
    exit_with(parent)


def start_workers(count: int, cores: Sequence[int]) -> Executor:
    """Starts `count` processes on these cores. They use no accelerator, and end with this one.

    loky's processes, unlike the standard library's, never import the user's script again.
    """
    env = {"JAX_PLATFORMS": "cpu", "OPENBLAS_NUM_THREADS": str(max(1, len(cores) // count))}
    return loky.ProcessPoolExecutor(
        count, initializer=_set_up_worker, initargs=(os.getpid(), cores), env=env
    )
