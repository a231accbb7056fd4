"""The measurements. Each runs in a process of its own, so that it has the device to itself."""

import dataclasses
import functools
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import loky
import numpy as np

import lte
from experiments.benchmark import host, peers
from lte.config import RunConfig, override, resolve
from lte.errors import UserError
from lte.optimizers import soap
from lte.process import set_up_logging
from lte.sweeps.launchers.in_process import fitting_width
from lte.sweeps.plan import make_plan
from lte.training.chips import local_chip
from lte.training.cost import loaded_stack
from lte.training.devices import describe_device, devices_for, make_cores_devices
from lte.training.run import Run
from lte.training.train import Hooks, train_runs
from lte.workers import exit_with, usable_cores

TOLERANCE = 0.01  # Of a device's loss: accelerators round the inputs of their products.
# How PyTorch is timed on a GPU: a precision, and so many models as CUDA graphs (0: one, eagerly).
_GPU_WAYS = [("float16", 0), ("float32", 1), ("float16", 1), ("float16", 9), ("bfloat16", 9)]
Size = tuple[str, dict[str, Any]]  # A config and its overrides.
Configs = Sequence[RunConfig]  # Those of a stack.
_HARD = {"task.length": 6, "task.nesting": 3, "curriculum.strategy": "baseline"}
SIZES: dict[str, Size] = {
    "paper": ("program", _HARD),
    "128 cells": ("program", _HARD | {"model.hidden_size": 128}),
    **{f"{n} cells": ("program", _HARD | {"model.hidden_size": n}) for n in (32, 256)},
    "quick": ("addition:quick", {"curriculum.strategy": "baseline"}),
    "fast": ("program:fast", {"curriculum.strategy": "baseline"}),
    "executor": ("executor", {"curriculum.strategy": "baseline", "train.check_every": 40}),
    "figure 4": ("figure4", {}),
    "figure 4, fast": ("figure4:fast", {}),
}
Result = dict[str, Any]


def _runs(configs: Configs, folder: str = "unused") -> list[Run]:
    return [Run(config, f"{folder}/{index}") for index, config in enumerate(configs)]


def _devices(configs: Configs) -> list[jax.Device]:
    return devices_for(configs[0]) if len(configs) == 1 else jax.local_devices()


def _first_block(config: RunConfig) -> Run:
    run = Run(config, "unused")
    run.request_block()
    run.load_block()
    run.close()
    return run


def _time(call: Callable[[], object], chars: float, seconds: float) -> Result:
    """The mean speed of repeated calls. What the first takes beyond the others is compile time."""
    began = time.perf_counter()
    call()
    warm, calls = time.perf_counter(), 0
    while (spent := time.perf_counter() - warm) < seconds or not calls:
        call()
        calls += 1
    first = max(0.0, warm - began - spent / calls)
    return {"chars_per_second": chars * calls / spent, "compile_seconds": first}


def _timer(configs: Configs, devices: Sequence[jax.Device]) -> Callable[[float], Result]:
    """Loads a stack, and returns a function that times its steps for so many seconds."""
    runs, train = _runs(configs), configs[0].train
    stack = loaded_stack(runs, devices)
    is_slow = jax.default_backend() == "cpu" and train.optimizer != "soap"
    steps = 1 if is_slow else min(soap.REFRESH_EVERY, train.check_every)
    for run in runs:
        run.close()
    chars = sum(int(run.data.block.chars[:steps].sum()) for run in runs)
    return functools.partial(_time, lambda: stack.train(0, steps), chars)


def our_step(configs: Configs, seconds: float) -> Result:
    """Times steps on data that is already on the device. SOAP's include their refreshes."""
    return _timer(configs, _devices(configs))(seconds)


def split_rows(configs: Configs, seconds: float) -> Result:
    """Times a run's steps on one device and with its rows split over all, in turns."""
    timers = [_timer(configs, devices) for devices in (jax.devices()[:1], jax.devices())]
    rounds = [[timer(seconds / 4)["chars_per_second"] for timer in timers] for _ in range(2)]
    one, split = np.mean(rounds, axis=0)
    return {"chars_per_second": split, "ratio": split / one, "devices": jax.device_count()}


def our_loop(configs: Configs, seconds: float) -> Result:
    """Times blocks of real training: data, steps, checks, logs and saves. The first compiles."""
    marks: list[tuple[float, int]] = []
    checked: dict[Run, int] = {}  # Each run's characters as of its last check.

    def on_check(run: Run, metrics: dict) -> None:
        checked[run] = run.chars
        if run is runs[-1]:
            marks.append((time.perf_counter(), sum(checked.values())))

    def should_stop() -> bool:
        return bool(marks) and marks[-1][0] - marks[0][0] > seconds

    with tempfile.TemporaryDirectory() as folder:
        runs = _runs(configs, folder)
        runs.sort(key=lambda run: run.sizes)  # As a sweep does.
        for run in runs:  # Start one step before a check, so that warming up takes one step.
            run.update(step=run.config.train.check_every - 1)
        train_runs(runs, Hooks(should_stop, on_check=on_check), len(runs), _devices(configs))
    return {"chars_per_second": (marks[-1][1] - marks[0][1]) / (marks[-1][0] - marks[0][0])}


def stock_flax(configs: Configs, seconds: float) -> Result:
    """Times the step as most people would write it in Flax."""
    run = _first_block(configs[0])
    block, network = run.data.block, run.step_config.network
    batch = type(block.batches)(*(column[0] for column in block.batches))
    step = peers.stock_flax(batch, network.vocabulary_size, network.config)
    return _time(step, int(block.chars[0]), seconds)


def peer_python() -> str:
    """Returns the Python that has PyTorch: `LTE_PEER_PYTHON`, or else this one."""
    return os.environ.get("LTE_PEER_PYTHON") or sys.executable


def pytorch(configs: Configs, seconds: float) -> Result:
    """Times PyTorch on the same kind of device, in several ways, and takes the fastest."""
    if (backend := jax.default_backend()) not in ("cpu", "gpu"):
        raise UserError(f"PyTorch has no LSTM kernel for a {backend.upper()}")
    run = _first_block(configs[0])
    block, network = run.data.block, run.step_config.network
    job = {
        "device": "cuda" if backend == "gpu" else "cpu",
        "ways": _GPU_WAYS if backend == "gpu" else [("float32", 0)],
        "cells": network.config.hidden_size,
        "vocabulary": network.vocabulary_size,
        "batch": [column[0].tolist() for column in block.batches[:3]],
        "chars": int(block.chars[0]),
        "seconds": seconds / 4 if backend == "gpu" else seconds,
    }
    with tempfile.NamedTemporaryFile("w") as file:
        print(json.dumps(job), file=file, flush=True)
        script = Path(__file__).with_name("pytorch_peer.py")
        done = subprocess.run([peer_python(), script, file.name], capture_output=True, text=True)
    timings = [json.loads(line) for line in done.stdout.splitlines()]
    failure = done.stderr.strip().rpartition("\n")[2] if done.returncode else None
    if not timings:
        raise UserError(failure)
    best = max(timings, key=lambda timing: timing["chars_per_second"])
    return best | {"ways": timings, "failure": failure}


def ceiling(configs: Configs, seconds: float) -> Result:
    """Times one large product, and gives the speed if the LSTM's products were as fast."""
    model, side = configs[0].model, 2048 if jax.default_backend() == "cpu" else 8192
    is_rounded = local_chip().dtype(model.dtype) == "bfloat16"
    matrix = jax.numpy.ones((side, side), "bfloat16" if is_rounded else "float32")
    multiply = jax.jit(lambda a, b: jax.numpy.matmul(a, b, precision=model.precision))
    # Per character: a product of H x 4H forward and two backward, for every input that is no table.
    flops = 3 * 2 * 4 * model.hidden_size**2 * (2 * model.num_layers - 1)
    result = _time(
        lambda: multiply(matrix, matrix).block_until_ready(), 2 * side**3 / flops, seconds / 4
    )
    return result | {"gflops": result["chars_per_second"] * flops / 1e9}


def data_supply(configs: Configs, seconds: float) -> Result:
    """Times generating, splitting, encoding and packing programs, on one core."""
    run = _first_block(
        resolve(override(configs[0], {"train.layout": "packed", "train.window": 128}))
    )
    arguments = 0, run.level, run.probabilities, run.leftover
    chars = int(run.data.block.chars.sum())
    return _time(lambda: run.source.make_block(*arguments), chars, seconds / 4)


def agreement(configs: Configs, seconds: float) -> Result:
    """Measures how far the loss on this device is from the CPU's, as a share of it.

    It takes ten steps twice, so that SOAP uses bases that come from real gradients.
    """
    losses = []
    for device in (jax.devices()[0], jax.devices("cpu")[0]):
        stack = loaded_stack(_runs(configs), [device])
        for _ in range(2):
            stack.train(0, min(10, configs[0].train.check_every))
        losses.append(np.array([stack.state(index).tally.loss for index in range(len(configs))]))
    return {"relative_error": float(np.abs(losses[0] / losses[1] - 1).max())}


MEASURES: dict[str, Callable[[Configs, float], Result]] = {
    "agreement": agreement,
    "data supply": data_supply,
    "host at 10M": functools.partial(host.keeping_up, speed=10e6),
    "data for 10M": functools.partial(host.data_cores, speed=10e6),
    "ceiling": ceiling,
    "our step": our_step,
    "our loop": our_loop,
    "split rows": split_rows,
    "stock Flax": stock_flax,
    "PyTorch": pytorch,
}


def stack_that_fits(size: Size) -> Result:
    """Counts a sweep's runs, and how many of them the device has room to stack."""
    jobs = make_plan(lte.load_config(*size)).jobs
    return {"runs": len(jobs), "width": fitting_width(jobs[-1].config, len(jobs))}


def device() -> Result:
    """Names the device, and JAX's release."""
    kind = {"device": describe_device(), "backend": jax.default_backend()}
    return kind | {"devices": jax.device_count(), "jax": jax.__version__}


def measure(name: str, size: Size, width: int, seconds: float) -> Result:
    """Takes a measurement on the first runs of a sweep, or on so many seeds of a single run."""
    config = lte.load_config(*size)
    if "sweep" in config:
        configs = [job.config for job in make_plan(config).jobs[:width]]
    else:
        configs = [dataclasses.replace(resolve(config), seed=seed) for seed in range(width)]
    if name == "split rows":
        make_cores_devices(resolve(override(configs[0], {"train.devices": len(usable_cores())})))
    elif width == 1 and name.startswith("our"):
        make_cores_devices(configs[0])
    result = MEASURES[name](configs, seconds)
    unit = 1 if sys.platform == "darwin" else 1024
    whose = resource.RUSAGE_CHILDREN if name == "PyTorch" else resource.RUSAGE_SELF
    result["peak_host_bytes"] = unit * resource.getrusage(whose).ru_maxrss
    if name != "PyTorch" and (stats := jax.devices()[0].memory_stats()):
        result["peak_device_bytes"] = stats.get("peak_bytes_in_use")
    return result


def _set_up_process(parent: int) -> None:
    set_up_logging()
    exit_with(parent)


def in_own_process(
    function: Callable[..., Result], *arguments: Any, limit: float | None = None
) -> Result:
    """Calls a function in a new process, which has the device to itself and then gives it back.

    After `limit` seconds the process is killed, and this raises `TimeoutError`.
    """
    # JAX must leave the GPU's memory to PyTorch, where that is measured. Compilation is timed too.
    env = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "JAX_ENABLE_COMPILATION_CACHE": "false"}
    pool = loky.ProcessPoolExecutor(
        1, initializer=_set_up_process, initargs=(os.getpid(),), env=env
    )
    future = pool.submit(function, *arguments)
    try:
        return future.result(limit)
    finally:
        pool.shutdown(kill_workers=not future.done())
