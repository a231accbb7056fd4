"""Settings for a process that is ours: a command or a worker, never a library user's."""

import contextlib
import logging
import os
import sys
import warnings
from pathlib import Path

from tqdm import tqdm

from lte.log import log


class _AboveProgressBar(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tqdm.write(record.getMessage(), file=sys.stderr)


def cache_compilations() -> None:
    """The cache holds code that will be run, so it is private. If it fails, only time is lost."""
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
    if "JAX_COMPILATION_CACHE_DIR" in os.environ:
        return
    with contextlib.suppress(OSError, RuntimeError):  # No home folder, or a read-only one.
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "lte")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if folder.stat().st_uid == os.getuid():
            import jax

            jax.config.update("jax_compilation_cache_dir", str(folder))
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)


def _unraisable(event: "sys.UnraisableHookArgs") -> None:
    """After a failed read or write, Orbax's other transfers report to a loop that is gone."""
    if str(event.exc_value) != "Event loop is closed":
        sys.__unraisablehook__(event)


def set_up_logging(verbosity: int | None = None) -> None:
    """Sends our log to stderr. Given absl's `--verbosity`, every library logs at that level."""
    sys.unraisablehook = _unraisable
    log.handlers, log.propagate = [_AboveProgressBar()], False
    log.setLevel(logging.INFO if verbosity is None else logging.NOTSET)
    if verbosity is None:
        logging.root.setLevel(logging.WARNING)
        logging.getLogger("absl").setLevel(logging.CRITICAL)  # We report Orbax's failures.


def set_up_process() -> None:
    set_up_logging()
    cache_compilations()
