"""What this process has to train on."""

import contextlib
import os

import jax
import psutil

from lte import cuda
from lte.config import RunConfig
from lte.errors import UserError
from lte.wording import counted
from lte.workers import usable_cores

SLOW_ON_CPU = 2_000_000  # A model with more parameters takes hours to train there.
# On a CPU, splitting pays up to this width of layer, and from so many characters in a step.
_MOST_CELLS, _LEAST_CHARS, _MOST_CORES = 192, 1500, 8
_CORE_ROWS, _ACCELERATOR_ROWS = 2, 128  # The fewest that a device is given.
_PATIENT = "--xla_cpu_collective_call_terminate_timeout_seconds=1000000"


def describe_cpu() -> str:
    return f"CPU ({counted(len(usable_cores()), 'core')})"


def describe_device() -> str:
    """Names the accelerator, or counts the CPU's cores."""
    device = jax.local_devices()[0]
    return describe_cpu() if device.platform == "cpu" else device.device_kind


def check_gpu_is_used() -> None:
    """Refuses to train on the CPU beside an NVIDIA GPU, unless the user has asked for that."""
    asked = jax.config.jax_platforms or os.environ.get("JAX_PLATFORM_NAME")  # type: ignore[attr-defined]
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1", "NoDevFiles")
    if asked == "cpu" or is_hidden or jax.default_backend() != "cpu":
        return
    if names := cuda.gpu_names():
        advice = f'pip install ".[{cuda.extra()}]"'
        if others := cuda.in_the_way(cuda.extra()):
            advice = f"pip uninstall {' '.join(others)}, and then {advice}"
        raise UserError(
            f"JAX cannot use this machine's {names[0]}, so training would run on the CPU. In the "
            f"clone, run {advice}. To train on the CPU all the same, set JAX_PLATFORMS=cpu"
        )


def device_bytes() -> int:
    """One accelerator's memory, or what the host has free."""
    stats = jax.local_devices()[0].memory_stats() or {}
    return stats.get("bytes_limit") or psutil.virtual_memory().available


def rows_split(config: RunConfig, platform: str, available: int) -> int:
    """Picks how many of the available devices or cores a single run splits its rows over.

    docs/performance.md has the measurements behind the rule.
    """
    train = config.train
    if train.devices:
        return train.devices
    if config.model.dropout:  # Each device would draw its own, so the run would be another one.
        return 1
    if platform != "cpu":
        return max(1, min(available, train.batch_size // _ACCELERATOR_ROWS))
    if config.model.hidden_size > _MOST_CELLS or train.batch_size * train.window < _LEAST_CHARS:
        return 1
    return max(1, min(available, train.batch_size // _CORE_ROWS, _MOST_CORES))


def make_cores_devices(config: RunConfig) -> None:
    """Makes a CPU device of each core that a run will use, unless JAX has started already."""
    flags = os.environ.get("XLA_FLAGS", "")
    is_chosen = jax.config.jax_num_cpu_devices > 0 or "host_platform_device_count" in flags  # type: ignore[attr-defined]
    count = rows_split(config, "cpu", len(usable_cores()))
    if count > 1 and not is_chosen:
        with contextlib.suppress(RuntimeError):  # It has: leave its devices as they are.
            jax.config.update("jax_num_cpu_devices", count)
    # By default a device that waits 40 s for another ends the process, as after Ctrl-Z.
    if count > 1 and _PATIENT not in flags:
        os.environ["XLA_FLAGS"] = f"{_PATIENT} {flags}"


def devices_for(config: RunConfig) -> list[jax.Device]:
    """Returns those of JAX's devices that a single run trains on."""
    devices = jax.local_devices()
    count = rows_split(config, devices[0].platform, len(devices))
    if count > len(devices):
        raise UserError(f"train.devices is {count}, and JAX has {counted(len(devices), 'device')}")
    return devices[:count]
