"""Settings for a process that is ours: a command or a worker, never a library user's."""

import contextlib
import logging
import os
import sys
import warnings
from pathlib import Path

from absl import logging as absl_logging
from tqdm import tqdm

from lte.log import log


class _AboveProgressBar(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tqdm.write(record.getMessage(), file=sys.stderr)


def _cache_compilations() -> None:
    """The cache holds code that will be run, so it is private to the user."""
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


def _set_up_logging() -> None:
    sys.unraisablehook = _unraisable
    log.handlers, log.propagate = [_AboveProgressBar()], False
    log.setLevel(logging.INFO)
    absl_logging.set_verbosity(absl_logging.FATAL)  # Orbax logs failures that we report ourselves.


def set_up_process() -> None:
    """Logging, and the compilation cache. A cache that fails only costs time."""
    _set_up_logging()
    _cache_compilations()
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
