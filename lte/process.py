"""Settings for a process that is ours: a command or a worker, never a library user's."""

import contextlib
import logging
import os
import sys
import warnings
from pathlib import Path
from typing import Any

from tqdm import tqdm

from lte.log import log


class _AboveProgressBar(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tqdm.write(record.getMessage(), file=sys.stderr)


def _configure_jax(name: str, value: Any) -> None:
    """Sets an option for JAX, which is slow to import: if need be, it will read it later."""
    if "jax" in sys.modules:
        sys.modules["jax"].config.update(name, value)
    else:
        os.environ[name.upper()] = str(value)


def cache_compilations() -> None:
    """Keeps compiled programs in a private folder. If that fails, only time is lost."""
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
    if "JAX_PERSISTENT_CACHE_ENABLE_XLA_CACHES" not in os.environ:
        # By default XLA's autotuner writes there too, and a failed write ends a run on a GPU.
        _configure_jax("jax_persistent_cache_enable_xla_caches", "none")
    if os.environ.get("JAX_COMPILATION_CACHE_DIR") == "":  # JAX takes this for the current folder.
        _configure_jax("jax_enable_compilation_cache", False)
    if "JAX_COMPILATION_CACHE_DIR" in os.environ:
        return
    with contextlib.suppress(OSError, RuntimeError):  # No home folder, or a read-only one.
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "lte")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if folder.stat().st_uid == os.getuid():  # It holds code that will be run.
            _configure_jax("jax_compilation_cache_dir", str(folder))
            _configure_jax("jax_persistent_cache_min_compile_time_secs", 0.1)


def fall_back_to_cpu() -> None:
    """Starts JAX for looking at a model, without getting in the way of a run that is training."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import jax

    try:
        jax.devices()
    except RuntimeError:
        log.info("The accelerator is busy or missing, so this runs on the CPU.")
        jax.config.update("jax_platforms", "cpu")


def _unraisable(event: "sys.UnraisableHookArgs") -> None:
    """After a failed read or write, Orbax's other transfers report to a loop that is gone."""
    if str(event.exc_value) != "Event loop is closed":
        sys.__unraisablehook__(event)


def set_up_logging(verbosity: int | None = None) -> None:
    """Sends our log to stderr. Given absl's `--verbosity`, every library logs at that level."""
    sys.unraisablehook = _unraisable
    # loky replaces a worker whose memory has grown, between two jobs.
    warnings.filterwarnings("ignore", "A worker (stopped|was restarted) while some jobs")
    log.handlers, log.propagate = [_AboveProgressBar()], False
    log.setLevel(logging.INFO if verbosity is None else logging.NOTSET)
    if verbosity is None:
        logging.root.setLevel(logging.WARNING)
        for name in ("absl", "asyncio"):  # Orbax's failures are logged there, and we report them.
            logging.getLogger(name).setLevel(logging.CRITICAL)


def set_up_process() -> None:
    """Sets up the log and the compilation cache."""
    set_up_logging()
    cache_compilations()
