"""What this process has to train on."""

import os

import jax
import psutil

from lte.wording import counted


def usable_cores() -> list[int]:
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


def describe_device() -> str:
    device, cores = jax.local_devices()[0], len(usable_cores())
    if device.platform != "cpu":
        return device.device_kind
    return f"CPU ({counted(cores, 'core')})"


def device_bytes() -> int:
    """One accelerator's memory, or what the host has free."""
    stats = jax.local_devices()[0].memory_stats() or {}
    return stats.get("bytes_limit") or psutil.virtual_memory().available
