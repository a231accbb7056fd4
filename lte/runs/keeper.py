"""Decides which checkpoints a run keeps, and when it saves."""

import dataclasses
import time
from typing import Any, NamedTuple

import numpy as np

from lte.runs import checkpoints
from lte.runs.folder import RunFolder
from lte.runs.progress import Progress


class Snapshot(NamedTuple):
    """Everything that a run needs to go on."""

    state: Any
    leftover: np.ndarray
    progress: Progress


class Keeper:
    """Keeps the latest checkpoint, the one before it, and the best as of each."""

    def __init__(self, folder: RunFolder, save_seconds: float) -> None:
        self._folder, self._save_seconds = folder, save_seconds
        self._last_saved, self._saved_at = Progress(), time.monotonic()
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

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self._saved_at >= self._save_seconds

    def save(self, latest: Snapshot) -> None:
        folder, now, before = self._folder.checkpoints, latest.progress, self._last_saved
        if now.step == before.step:
            return
        self._folder.sync_logs()
        for snapshot in (self.unsaved_best, latest):
            if snapshot and snapshot.progress.step not in checkpoints.steps(folder):
                arrays = checkpoints.to_arrays(snapshot.state) | {"leftover": snapshot.leftover}
                checkpoints.save(folder, arrays, dataclasses.asdict(snapshot.progress))
        checkpoints.prune(folder, {now.step, now.best_step, before.step, before.best_step})
        self.unsaved_best, self._last_saved, self._saved_at = None, now, time.monotonic()
