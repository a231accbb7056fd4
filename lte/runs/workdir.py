"""A `--workdir`, on a disk or in a bucket. Either way, commands work in a local folder."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any


class Workdir:
    """One on a disk, where there is nothing to copy. `bucket.Mirror` is the other kind."""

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

    def claimed(self) -> contextlib.AbstractContextManager:
        """Keeps other writers out. On a disk, `files.lock` does that."""
        return contextlib.nullcontext()

    def pushing(self) -> contextlib.AbstractContextManager:
        """Pushes now and then, and at the end, whatever ends it."""
        return contextlib.nullcontext()

    def outside(self, path: Path) -> Any:
        """Where the user finds this part of the folder afterwards."""
        return path


def bucket_url(workdir: str | os.PathLike | None) -> str | None:
    """The URL, if it is a bucket's. A `Path` has lost one of its slashes."""
    found = re.fullmatch(r"gs:/+([^/].*?)/*", os.fspath(workdir or ""))
    return f"gs://{found[1]}" if found else None


@contextlib.contextmanager
def opened(workdir: str | os.PathLike | None) -> Iterator[Workdir]:
    if url := bucket_url(workdir):
        from lte.runs.bucket import mirrored  # fsspec is slow to import.

        with mirrored(url) as mirror:
            yield mirror
    else:
        yield Workdir(workdir)
