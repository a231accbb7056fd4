"""Processes that make data for a stack on an accelerator. Threads would share one core."""

import concurrent.futures
import signal


def _leave_signals_to_the_trainer() -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR2):
        signal.signal(number, signal.SIG_IGN)


def start(count: int) -> concurrent.futures.Executor:
    """Unlike the standard library's, these never import the user's script, and end when idle."""
    import loky

    return loky.ProcessPoolExecutor(count, timeout=60, initializer=_leave_signals_to_the_trainer)
