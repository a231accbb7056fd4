"""Trains jobs in this process, stacking those of one shape across the local devices."""

import collections
import math
from collections.abc import Callable, Sequence

import jax

from lte.errors import UserError
from lte.sweeps.plan import Job
from lte.training.loop import Watcher, stack_key, train_stack
from lte.training.run import Run

_CPU_MEMORY = 4 * 2**30  # A CPU device does not report a limit.
_USABLE = 0.8


class _KeepGoing(Watcher):
    def failed(self, run: Run, error: Exception) -> None:
        cause = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
        Job(run.config, run.folder.path).fail(cause)


def bytes_per_run(run: Run) -> int:
    """An upper estimate of the device memory that one run of a stack needs."""
    learner, validation = run.learner, run.config.eval.validation_examples
    state = jax.eval_shape(learner.init, learner.network.shapes())
    stored = sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(state))
    model, chars = learner.network.config, max(learner.rows * learner.window, 4 * validation)
    # Per cell and character: the gates, the state and their gradients, in float32.
    activations = 4 * chars * model.hidden_size * (12 * model.num_layers + 16)
    # The state, its update, the best so far and a copy in passing; then a block of data.
    return 4 * stored + activations + 8 * chars * learner.check_every


def stack_width(run_bytes: int, runs: int, device_bytes: int, devices: int) -> int:
    """As many runs as fit, evened out so that the last round is no narrower than it must be."""
    most = max(1, int(_USABLE * device_bytes) // run_bytes) * devices
    return math.ceil(runs / math.ceil(runs / most))


def train_stacked(jobs: Sequence[Job], should_stop: Callable[[], bool], width: int = 0) -> None:
    """Trains the jobs; a failure is recorded in the run's folder. Width 0 fits the memory."""
    groups: dict[tuple, collections.deque[Run]] = collections.defaultdict(collections.deque)
    for job in jobs:
        run = Run(job.config, job.path)
        groups[stack_key(run)].append(run)
    devices, watcher = jax.local_devices(), _KeepGoing(should_stop)
    memory = (devices[0].memory_stats() or {}).get("bytes_limit", _CPU_MEMORY)
    for runs in groups.values():
        places = width or stack_width(bytes_per_run(runs[0]), len(runs), memory, len(devices))
        # Runs are handed over one by one, so that a finished one's data can be freed.
        train_stack((runs.popleft() for _ in range(len(runs))), watcher, places, devices)
