"""Trains jobs in this process, stacking those of one shape across the local devices."""

import collections
import math
from collections.abc import Callable, Sequence

import jax

from lte.config import RunConfig
from lte.errors import UserError
from lte.sweeps.plan import Job
from lte.training import cost
from lte.training.devices import check_gpu_is_used, device_bytes
from lte.training.run import Run
from lte.training.train import Hooks, stack_key, train_runs

_CPU_MEMORY = 4 * 2**30  # Wider stacks gain nothing on a CPU.
_USABLE = 0.8


def _record_failure(run: Run, error: Exception) -> None:
    cause = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
    Job(run.config, run.folder.path).fail(cause)


def stack_width(run_bytes: int, runs: int, memory: int, devices: int) -> int:
    """As many runs as fit, evened out so that the last round is no narrower than it must be."""
    most = max(1, int(_USABLE * memory) // run_bytes) * devices
    return math.ceil(runs / math.ceil(runs / most))


def fitting_width(config: RunConfig, runs: int) -> int:
    """Returns how many of so many runs like this one to stack on the local devices."""
    memory = _CPU_MEMORY if jax.default_backend() == "cpu" else device_bytes()
    return stack_width(cost.bytes_per_run(config), runs, memory, jax.local_device_count())


def train_stacked(jobs: Sequence[Job], should_stop: Callable[[], bool], width: int = 0) -> None:
    """Trains the jobs; a failure is recorded in the run's folder. Width 0 fits the memory."""
    groups: dict[tuple, list[Run]] = collections.defaultdict(list)
    for job in jobs:
        try:
            check_gpu_is_used()
            cost.check_memory(job.config)
            run = Run(job.config, job.path)
        except UserError as error:
            job.fail(str(error))
            continue
        groups[stack_key(run)].append(run)
    devices, hooks = jax.local_devices(), Hooks(should_stop, on_failure=_record_failure)
    widths = {
        key: width or fitting_width(runs[0].config, len(runs)) for key, runs in groups.items()
    }
    for key, runs in groups.items():
        # A stack's checks read as far as its longest programs, so like goes with like.
        runs.sort(key=lambda run: run.sizes)
        # Runs are handed over one by one, so that a finished one's data can be freed.
        waiting = (runs.pop(0) for _ in range(len(runs)))
        train_runs(waiting, hooks, widths[key], devices[: widths[key]])
