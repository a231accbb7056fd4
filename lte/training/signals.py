"""Turns SIGTERM and Ctrl-C into a request to stop, so that training can save first."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator, Sequence


class Interrupted(KeyboardInterrupt):
    """Training was stopped by a signal, and has saved."""

    def __init__(self, message: str, signal_number: int) -> None:
        super().__init__(message)
        self.exit_status = 128 + signal_number


@contextlib.contextmanager
def deferred(
    numbers: Sequence[int] = (signal.SIGINT, signal.SIGTERM),
    at_once: Callable[[], bool] = lambda: False,
) -> Iterator[list[int]]:
    """Yields the list of the signals received. A second Ctrl-C does not wait.

    Nor does any signal while `at_once` says that there is nothing to save.
    """
    received: list[int] = []

    def note(number: int, frame: object) -> None:
        if at_once():
            raise Interrupted("stopped before the first step", number)
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)

    in_main_thread = threading.current_thread() is threading.main_thread()
    previous = {number: signal.signal(number, note) for number in numbers if in_main_thread}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
