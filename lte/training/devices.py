"""What this process has to train on."""

import jax
import psutil

from lte.wording import counted
from lte.workers import usable_cores


def describe_device() -> str:
    """Names the accelerator, or counts the CPU's cores."""
    device, cores = jax.local_devices()[0], len(usable_cores())
    if device.platform != "cpu":
        return device.device_kind
    return f"CPU ({counted(cores, 'core')})"


def device_bytes() -> int:
    """One accelerator's memory, or what the host has free."""
    stats = jax.local_devices()[0].memory_stats() or {}
    return stats.get("bytes_limit") or psutil.virtual_memory().available
