"""Decides which checkpoints a run keeps, and when it saves."""

import concurrent.futures
import dataclasses
import time
from typing import Any, NamedTuple

import numpy as np

from lte.runs import checkpoints
from lte.runs.folder import RunFolder
from lte.runs.progress import Progress

_REST = 4  # A run waits at least this many times as long as its last save took.
# Checkpoints are written one at a time, while training goes on.
_WRITER = concurrent.futures.ThreadPoolExecutor(1, "checkpoints")


class Snapshot(NamedTuple):
    """Everything that a run needs to go on."""

    state: Any
    leftover: np.ndarray
    progress: Progress


class Keeper:
    """Keeps the latest checkpoint, the one before it, and the best as of each."""

    def __init__(self, folder: RunFolder, save_seconds: float) -> None:
        self._folder, self._save_seconds = folder, save_seconds
        self._last_saved, self._due_at = Progress(), time.monotonic() + save_seconds
        self._writing: concurrent.futures.Future | None = None
        self.unsaved_best: Snapshot | None = None

    def restore(self, like: Any) -> Snapshot | None:
        """The latest sound checkpoint, if there is any. Later, damaged ones are set aside."""
        folder = self._folder.checkpoints
        if not (saved := checkpoints.load_latest(folder)):
            return None
        arrays, progress = saved
        state, self._last_saved = (
            checkpoints.from_arrays(arrays, like),
            Progress.from_json(progress),
        )
        for step in checkpoints.steps(folder):
            if step > self._last_saved.step:
                checkpoints.set_aside(folder, step)
        return Snapshot(state, arrays["leftover"], self._last_saved)

    def is_due(self) -> bool:
        """Whether to save now. It raises the error of a save that has failed."""
        if self._writing and not self._writing.done() and self._save_seconds:
            return False
        self.wait()
        return not self._save_seconds or time.monotonic() >= self._due_at

    def start_saving(self, latest: Snapshot) -> None:
        self.wait()
        if latest.progress.step != self._last_saved.step:
            best, self.unsaved_best = self.unsaved_best, None
            self._writing = _WRITER.submit(self._write, best, latest, time.monotonic())

    def wait(self) -> None:
        """Returns once the save that was started is on the disk, or raises its error."""
        writing, self._writing = self._writing, None
        if writing:
            writing.result()

    def close(self) -> None:
        """Drops a save that has not begun, and lets one that has come to its end."""
        if self._writing and not self._writing.cancel():
            concurrent.futures.wait([self._writing])

    def _write(self, best: Snapshot | None, latest: Snapshot, asked_at: float) -> None:
        folder, now, before = self._folder.checkpoints, latest.progress, self._last_saved
        self._folder.sync_logs()
        for snapshot in (best, latest):
            if snapshot and snapshot.progress.step not in checkpoints.steps(folder):
                arrays = checkpoints.to_arrays(snapshot.state) | {"leftover": snapshot.leftover}
                checkpoints.save(folder, arrays, dataclasses.asdict(snapshot.progress))
        checkpoints.prune(folder, {now.step, now.best_step, before.step, before.best_step})
        took = time.monotonic() - asked_at  # With its wait behind the other runs' saves.
        self._last_saved, self._due_at = now, asked_at + max(self._save_seconds, _REST * took)
