"""Chooses the build of JAX that this machine's NVIDIA GPUs can run.

It needs only the standard library, so that it can be run before anything is installed. It then
prints the extra to install; or, given an extra, the packages to remove before that is installed.
"""

import importlib.metadata
import re
import shutil
import subprocess
import sys

# The oldest driver and compute capability that CUDA 13 runs on. A V100 has 7.0, and a T4 7.5.
_DRIVER, _CAPABILITY = 580, 7.5


def _ask(field: str) -> list[str]:
    """Returns a field of `nvidia-smi` for each GPU, or nothing if it has none to report."""
    if not shutil.which("nvidia-smi"):
        return []
    query = "nvidia-smi", f"--query-gpu={field}", "--format=csv,noheader"
    reply = subprocess.run(query, capture_output=True, text=True)
    return [] if reply.returncode else reply.stdout.splitlines()


def gpu_names() -> list[str]:
    """Names the machine's NVIDIA GPUs."""
    return _ask("name")


def extra() -> str:
    """Returns `cuda13` if the driver and every GPU can run that, and otherwise `cuda`."""

    def lowest(field: str) -> float:
        return min(map(float, re.findall(r"(?m)^\d+\.\d+", "\n".join(_ask(field)))), default=0)

    is_recent = lowest("driver_version") >= _DRIVER and lowest("compute_cap") >= _CAPABILITY
    return "cuda13" if is_recent else "cuda"


def in_the_way(wanted: str) -> list[str]:
    """Lists the installed packages that must go before this extra is installed.

    JAX loads every CUDA plugin that it finds, and fails if one cannot run. Some of NVIDIA's
    packages write the same files for both releases, so both go, and the extra brings its own back.
    """
    installed = {own.name.replace("_", "-") for own in importlib.metadata.distributions()}
    other = 12 if "cuda13" in wanted else 13
    plugin = installed & {f"jax-cuda{other}-plugin", f"jax-cuda{other}-pjrt"}
    shared = {name for name in installed if re.fullmatch(r"nvidia-(cudnn|nccl|nvshmem)-cu1.", name)}
    return sorted(plugin | shared) if plugin else []


if __name__ == "__main__":
    print(*in_the_way(sys.argv[1]) if sys.argv[1:] else [extra()])
