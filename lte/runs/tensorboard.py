"""TensorBoard events, written in the caller's thread so that a failed write is its error.

`SummaryWriter` writes in a thread of its own. A full disk kills that, and the run then hangs.
"""

import time
from collections.abc import Mapping
from pathlib import Path

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.summary import scalar


class Board:
    """A run's event file."""

    def __init__(self, folder: Path, first_step: int) -> None:
        """Starts a new event file, which tells TensorBoard to forget `first_step` and later."""
        count = len(list(folder.glob("events.out.*")))
        self._writer = EventsWriter(str(folder / "events"), f".{count:04d}")
        self._write(first_step, session_log=SessionLog(status=SessionLog.START))

    def _write(self, step: int, **content: object) -> None:
        self._writer.write_event(Event(wall_time=time.time(), step=step, **content))

    def add(self, step: int, scalars: Mapping[str, float]) -> None:
        """Writes a check's scalars, by dotted name."""
        for name, value in scalars.items():
            self._write(step, summary=scalar(name.replace(".", "/"), value))
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()
