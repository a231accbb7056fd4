"""The process that `workers.py` starts: trains each job that it is sent."""

import contextlib
import os
import sys
import threading
from multiprocessing.connection import Connection

from lte.commands.process import set_up_process
from lte.sweeps import plugins
from lte.sweeps.stacked import train_stacked
from lte.training import signals


def _exit_with_launcher() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)  # A run's folder is sound at every moment.


def serve() -> None:
    threading.Thread(target=_exit_with_launcher, daemon=True).start()
    set_up_process()
    connection = Connection(int(sys.argv[-1]))
    with signals.deferred() as received, contextlib.suppress(EOFError, ConnectionError):
        while True:
            train_stacked(plugins.unpack(connection.recv_bytes()), lambda: bool(received), width=1)
            if received:  # The launcher sees the exit, and either is stopping too or replaces us.
                sys.exit(128 + received[0])
            connection.send_bytes(b"")
