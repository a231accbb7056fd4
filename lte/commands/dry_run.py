"""What `--dry_run` shows: the settings, and the memory and time that they would take."""

import collections
import shlex
import sys
from collections.abc import Iterable, Mapping
from typing import Any

import jax
import numpy as np
from humanize import naturaldelta, naturalsize

from lte.config import RunConfig, flatten, resolve
from lte.config.schema import DEFAULTS
from lte.config.values import AnyConfig
from lte.runs import files
from lte.runs.bucket import bucket_url, open_workdir
from lte.runs.folder import default_workdir
from lte.runs.status import Status
from lte.sweeps.launch import Launch
from lte.sweeps.launchers import slurm
from lte.sweeps.launchers.in_process import fitting_width
from lte.sweeps.launchers.slurm_options import has_gpu, parameters
from lte.sweeps.plan import Job, Plan, make_plan
from lte.training import cost
from lte.training.devices import check_gpu_is_used, describe_device, device_bytes, devices_for
from lte.training.origin import starting_model
from lte.training.step import StepConfig
from lte.wording import counted
from lte.workers import usable_cores

_MOST_TIMED = 3  # Sizes of one kind of run. The others are interpolated by their work.


def _settings(values: Mapping[str, Any]) -> str:
    return "\n".join(f"{key}: {value}" for key, value in values.items())


def _memory(needed: int) -> str:
    return f"Memory: about {naturalsize(needed)}, of {naturalsize(device_bytes())} available"


def _speed(seconds: float) -> str:
    return f"Speed: about {seconds:.3g} s a step ({3600 / seconds:,.0f} steps an hour)"


def _time(budgets: Mapping[RunConfig, float | None]) -> str:
    unlimited = [config for config, seconds in budgets.items() if seconds is None]
    if not unlimited:
        total = sum(filter(None, budgets.values()))
        return f"Time: about {naturaldelta(total)}, if the whole budget is used"
    if all(config.ends_by_decay for config in unlimited):
        return "Time: no fixed budget; training ends when the rate has decayed"
    return "Time: no fixed budget and no stopping rule; training goes on until you stop it"


def show_run(settings: AnyConfig, workdir: str | None) -> None:
    """Prints a run's settings, its folder and its expected cost."""
    config = resolve(settings)
    check_gpu_is_used()
    if config.train.init_from:
        starting_model(config)
    print(_settings(flatten(config)))
    folder = bucket_url(workdir) or files.local_path(workdir or default_workdir(config))
    print(f"\nRun folder: {folder}")
    print(f"Device: {describe_device()}\nParameters: {StepConfig.of(config).network.size():,}")
    print(_memory(cost.bytes_per_run(config)), flush=True)
    cost.check_memory(config, len(devices := devices_for(config)))
    pace = cost.time_steps(config, devices)
    print(_speed(pace.seconds), _time({config: cost.budget_seconds(config, pace)}), sep="\n")


def _work(config: RunConfig) -> int:
    """Measures a step's size, as the parameters times the characters that it reads."""
    step = StepConfig.of(config)
    return step.network.size() * step.rows * step.window


def _sizes_by_kind(configs: Iterable[RunConfig]) -> list[list[RunConfig]]:
    """Lists a run of each size, smallest first, for each network and optimizer.

    Only within such a kind does a run's work say how much time and memory it takes.
    """
    kinds = collections.defaultdict(list)
    for config in {StepConfig.of(config): config for config in configs}.values():
        kinds[config.model.name, config.model.options, config.train.optimizer].append(config)
    return [sorted(sizes, key=_work) for sizes in kinds.values()]


def _largest(kinds: list[list[RunConfig]], platform: str = "") -> RunConfig:
    """Returns the run that needs the most memory."""
    return max((sizes[-1] for sizes in kinds), key=lambda run: cost.bytes_per_run(run, platform))


def _paces(sizes: list[RunConfig], width: int) -> dict[StepConfig, cost.Pace]:
    """Times a few sizes of one kind in stacks of this width, and interpolates the others."""
    evenly_spaced = np.linspace(0, len(sizes) - 1, min(len(sizes), _MOST_TIMED), dtype=int)
    timed = [sizes[index] for index in evenly_spaced]
    paces = [cost.time_steps(config, jax.local_devices()[:width], width) for config in timed]
    works = [_work(config) for config in timed]
    return {
        StepConfig.of(config): cost.Pace(
            float(np.interp(_work(config), works, [pace.seconds for pace in paces])),
            float(np.interp(_work(config), works, [pace.core_seconds for pace in paces])),
            paces[-1].examples,
        )
        for config in sizes
    }


def _slurm_plan(jobs: list[Job], launch: Launch) -> str:
    """Describes a job array by calculation alone, since it will not run on this machine."""
    shares, options = slurm.share_out(jobs, launch.width or 1), parameters(launch.slurm)
    options |= options.pop("additional_parameters")
    words = (f"--{key.replace('_', '-')}={value}" for key, value in options.items())
    platform, size = "gpu" if has_gpu(launch.slurm) else "cpu", len(shares[0])
    largest = _largest(_sizes_by_kind(job.config for job in jobs), platform)
    needed = size * cost.bytes_per_run(largest, platform)
    lines = [
        f"Slurm: an array of {counted(len(shares), 'task')} with up to {counted(size, 'run')} each",
        f"Options for sbatch and submitit: {shlex.join(words)}",
        f"Memory: about {naturalsize(needed)} of a task's {platform.upper()} memory",
        "Time: for that, make a dry run on a node, with --launcher=stack",
    ]
    return "\n".join(lines)


def _sweep_cost(configs: list[RunConfig], launch: Launch) -> str:
    """Estimates the memory and the time of these runs on this machine."""
    kinds = _sizes_by_kind(configs)
    largest = _largest(kinds)
    cost.check_memory(largest)
    in_workers, fitting = launch.chosen == "workers", fitting_width(largest, len(configs))
    width = min(len(configs), launch.width or (len(usable_cores()) if in_workers else fitting))
    # Stacking gains nothing on a CPU, and no more runs are timed than fit in the memory.
    stacked = 1 if in_workers or jax.default_backend() == "cpu" else min(width, fitting)
    paces = {step: pace for sizes in kinds for step, pace in _paces(sizes, stacked).items()}
    if in_workers:  # Each has a core to itself.
        cores = min(width, len(usable_cores()))
        paces = {s: pace._replace(seconds=pace.core_seconds / cores) for s, pace in paces.items()}
    seconds = float(np.mean([pace.seconds for pace in paces.values()]))
    lines = [
        f"Device: {describe_device()}, with {counted(width, 'run')} at once",
        _memory(width * cost.bytes_per_run(largest)),
        f"{_speed(seconds)}, counting all runs' steps",
        _time({run: cost.budget_seconds(run, paces[StepConfig.of(run)]) for run in configs}),
    ]
    return "\n".join(lines)


def _sweep_settings(plan: Plan) -> str:
    """Lists the config's settings and axes, and then what each arm changes."""
    usual, arms = DEFAULTS | plan.grid.base, plan.grid.arms
    if not arms[0].name:
        return _settings(DEFAULTS | arms[0].shared | plan.grid.axes)
    lines = [_settings(usual | plan.grid.axes)]
    for arm in arms:
        config = next(job.config for job in plan.jobs if job.arm == arm.name)
        own = [f"{key}={value}" for key, value in arm.shared.items() if value != usual.get(key)]
        size = counted(StepConfig.of(config).network.size(), "parameter")
        lines.append(f"Arm {arm.name}: {', '.join([size, *own])}")
    return "\n".join(lines)


def show_sweep(config: AnyConfig, workdir: str | None, launch: Launch) -> None:
    """Prints a sweep's runs to stdout, a line each, and its settings and cost to stderr."""
    with open_workdir(workdir) as storage:
        storage.pull()
        plan = make_plan(config, storage.folder)
        plan.check_folder()
        plan.check_parts()
        statuses = [job.status for job in plan.jobs]
    for job, status in zip(plan.jobs, statuses, strict=True):
        print(f"{status:8}{job.path.name}  {plan.extra_axes(job)}".rstrip(), flush=True)
    print(_sweep_settings(plan), file=sys.stderr)
    counts = ", ".join(f"{n} {status}" for status, n in collections.Counter(statuses).items())
    total = counted(len(statuses), "run")
    print(f"\n{total} in {storage.outside(plan.root)}: {counts}", file=sys.stderr)
    todo = [job for job, status in zip(plan.jobs, statuses, strict=True) if status != Status.DONE]
    if todo and launch.launcher == "slurm":
        print(_slurm_plan(todo, launch), file=sys.stderr)
    elif todo:
        print(_sweep_cost([job.config for job in todo], launch), file=sys.stderr)
