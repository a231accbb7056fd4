"""Decides when a run saves and which checkpoints it keeps, and saves in the background.

Orbax's `CheckpointManager` cannot do this for us. It takes any numbered folder for a whole
checkpoint, where ours may have been cut short before `arrays`, and it has no way to put
`progress.json` beside them, where stored runs have it.
"""

import concurrent.futures
import dataclasses
import time
from typing import Any, NamedTuple

import numpy as np

from lte.runs import checkpoints
from lte.runs.folder import RunFolder
from lte.runs.progress import Progress
from lte.workers import usable_cores

_REST = 4  # A run waits at least this many times as long as its last save took.
# For all runs of a stack. More threads than cores would starve the loop that feeds the device.
_WRITERS = concurrent.futures.ThreadPoolExecutor(min(8, max(2, len(usable_cores()))), "checkpoints")


class Snapshot(NamedTuple):
    """Everything that a run needs to go on."""

    state: Any
    progress: Progress
    leftover: np.ndarray  # What the streams have yet to read.
    trained_on: np.ndarray | None  # See `Model.trained_on`.


class Checkpointer:
    """Keeps a run's latest checkpoint, the one before it, and the best as of each."""

    def __init__(self, folder: RunFolder, save_seconds: float) -> None:
        self._folder, self._save_seconds = folder, save_seconds
        self._last_saved, self._due_at = Progress(), time.monotonic() + save_seconds
        self._writes: list[concurrent.futures.Future] = []
        self._has_read_back = False
        self.unsaved_best: Snapshot | None = None

    def restore(self, like: Any) -> Snapshot | None:
        """Loads the latest sound checkpoint, shaped like this state, and sets later ones aside."""
        folder = self._folder.checkpoints
        if not (saved := checkpoints.load_latest(folder)):
            return None
        arrays, progress = saved[0], Progress.from_json(saved[1])
        state = checkpoints.from_arrays(arrays, like)
        checkpoints.discard_after(folder, progress.step)
        step, accuracy = self._folder.best_checkpoint(progress)
        self._last_saved = dataclasses.replace(progress, best_step=step, best_accuracy=accuracy)
        return Snapshot(state, self._last_saved, arrays["leftover"], arrays.get("trained_on"))

    def is_due(self) -> bool:
        """Tells whether to save now. It raises the error of a save that has failed."""
        if self._save_seconds and not all(write.done() for write in self._writes):
            return False
        self.wait()
        return not self._save_seconds or time.monotonic() >= self._due_at

    def save(self, latest: Snapshot) -> None:
        """Starts writing this snapshot, and after it the best one if that is not on the disk."""
        if latest.progress.step == self._last_saved.step:
            return
        best, before, asked_at = self.unsaved_best, self._last_saved, time.monotonic()
        self.unsaved_best, self._last_saved = None, latest.progress

        def write_latest() -> None:
            self._folder.sync_logs()
            self._write(latest)
            # To the back of the queue: if a kill is coming, every run's latest state comes first.
            self._writes.append(_WRITERS.submit(write_best))

        def write_best() -> None:
            if best:
                self._write(best)
            now = latest.progress
            keep = {now.best_step, before.step, before.best_step}
            checkpoints.prune(self._folder.checkpoints, keep, before=now.step)
            took = time.monotonic() - asked_at
            self._due_at = asked_at + max(self._save_seconds, _REST * took)

        self._writes.append(_WRITERS.submit(write_latest))

    def _write(self, snapshot: Snapshot) -> None:
        folder, step = self._folder.checkpoints, snapshot.progress.step
        if step in checkpoints.steps(folder):
            return
        arrays = checkpoints.to_arrays(snapshot.state) | {"leftover": snapshot.leftover}
        if snapshot.trained_on is not None and snapshot.trained_on.size:
            arrays["trained_on"] = snapshot.trained_on
        progress = dataclasses.asdict(snapshot.progress)
        checkpoints.save(folder, arrays, progress, read_back=not self._has_read_back)
        self._has_read_back = True

    def wait(self) -> None:
        """Returns once every save that was started is on the disk, or raises its error."""
        while self._writes:
            self._writes.pop(0).result()

    def close(self) -> None:
        """Lets the saves that were started come to their end."""
        while self._writes:
            concurrent.futures.wait([self._writes.pop(0)])
