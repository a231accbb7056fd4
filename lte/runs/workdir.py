"""A `--workdir`, on a disk or in a bucket. Either way, commands work in a local folder."""

import contextlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any


class Workdir:
    """A workdir on a disk, where there is nothing to copy. `bucket.Mirror` is the other kind."""

    def __init__(self, folder: Any) -> None:
        self.folder = folder  # As the user gave it, so None stands for the command's default.

    @property
    def lost(self) -> bool:
        """Whether another process has taken over, so that training should stop."""
        return False

    def pull(self, checkpoints_of: Iterable[Path] = ()) -> None:
        """Brings the folder up to date, leaving out the checkpoints of all but these runs."""

    def push(self) -> None:
        """Stores what has changed in the folder."""

    def locked(self) -> contextlib.AbstractContextManager:
        """Keeps other writers out. On a disk, `files.lock` does that."""
        return contextlib.nullcontext()

    def pushing(self) -> contextlib.AbstractContextManager:
        """Pushes now and then, and at the end, whatever ends it."""
        return contextlib.nullcontext()

    def outside(self, path: Path) -> Any:
        """Where the user finds this part of the folder afterwards."""
        return path
