"""Turns `--slurm KEY=VALUE`, spelled as for `sbatch`, into what submitit takes."""

import math
import re
import shlex
from collections.abc import Mapping
from typing import Any

from lte.errors import UserError

_DEFAULTS = {"time": 240, "job_name": "lte"}
_CORES_FOR_A_GPU = 4  # They make the data, score the checks and write the checkpoints.
_LEAST_MEGABYTES = 500  # JAX alone needs about this much.
# What submitit acts on. Any other option goes to sbatch as it stands.
_SUBMITITS = (
    "time", "job_name", "nodes", "num_gpus", "setup", "teardown", "srun_args", "use_srun",
    "signal_delay_s", "array_parallelism", "stderr_to_stdout",
)  # fmt: skip


def _minutes(text: str) -> int:
    """submitit does arithmetic on the limit when it requeues, so it must be a number."""
    found = re.fullmatch(r"(?:(\d+)-)?(\d+(?::\d+){0,2})", text)
    if not found:
        raise UserError(f"--slurm time must be minutes, H:M:S or D-H:M:S, not {text!r}")
    parts = [int(part) for part in found[2].split(":")]
    units = (3600, 60, 1) if found[1] or len(parts) == 3 else (60, 1)
    seconds = sum(part * unit for part, unit in zip(parts, units, strict=False))
    return 24 * 60 * int(found[1] or 0) + math.ceil(seconds / 60)


def _value(key: str, text: str) -> Any:
    if key == "time":
        return _minutes(text)
    if key in ("setup", "teardown"):
        return [text]
    if key == "srun_args":
        return shlex.split(text)
    if key in ("mem", "mem_per_gpu") and text.isdigit() and 0 < int(text) < _LEAST_MEGABYTES:
        raise UserError(f"Slurm reads {key}={text} as megabytes: for gigabytes, write {text}G")
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    return int(text) if text.isdigit() else text


def has_gpu(options: Mapping[str, str]) -> bool:
    """Tells whether these options ask for a GPU."""
    return any("gpus" in key or ("gres" in key and "gpu" in text) for key, text in options.items())


def parameters(options: Mapping[str, str]) -> dict[str, Any]:
    """The arguments of `SlurmExecutor.update_parameters`."""
    named = {key.lstrip("-").replace("-", "_"): str(text) for key, text in options.items()}
    given: dict[str, Any] = _DEFAULTS | {key: _value(key, text) for key, text in named.items()}
    if has_gpu(named) and not {"cpus_per_task", "cpus_per_gpu"} & named.keys():
        given["cpus_per_task"] = _CORES_FOR_A_GPU
    if "cpus_per_task" in given:  # Some releases of Slurm do not pass it on to srun.
        given["srun_args"] = [
            f"--cpus-per-task={given['cpus_per_task']}",
            *given.get("srun_args", []),
        ]
    others = {k: v for k, v in given.items() if k not in _SUBMITITS and v is not False}
    known = {key: value for key, value in given.items() if key in _SUBMITITS}
    return known | {"additional_parameters": {"requeue": True} | others}
