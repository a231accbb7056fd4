"""The measurements. Each runs in a process of its own, so that it has the device to itself."""

import dataclasses
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

import lte
from experiments.benchmark import host, peers
from lte.config import RunConfig, resolve
from lte.optimizers import soap
from lte.sweeps.plan import make_plan
from lte.training.checks import Record
from lte.training.devices import describe_device
from lte.training.loop import train_stack
from lte.training.roster import Watcher
from lte.training.run import Run
from lte.training.stack import Stack
from lte.training.step import State

_HARD = {"task.length": 6, "task.nesting": 3, "curriculum.strategy": "baseline"}
SIZES: dict[str, tuple[str, dict[str, Any]]] = {
    "paper": ("program", _HARD),
    "paper, bfloat16": ("program", _HARD | {"model.dtype": "bfloat16"}),
    "128 cells": ("program", _HARD | {"model.hidden_size": 128}),
    "fast": ("program:fast", {"curriculum.strategy": "baseline"}),
    "figure 4": ("figure4:fast", {}),
}
Result = dict[str, Any]


def _configs(size: str, count: int) -> list[RunConfig]:
    """The first runs of a sweep, or so many seeds of a single run."""
    config = lte.load_config(*SIZES[size])
    if "sweep" in config:
        return [job.config for job in make_plan(config).jobs[:count]]
    return [dataclasses.replace(resolve(config), seed=seed) for seed in range(count)]


def _runs(size: str, count: int, folder: str) -> list[Run]:
    return [Run(config, f"{folder}/{index}") for index, config in enumerate(_configs(size, count))]


def _stack(runs: list[Run], device: jax.Device) -> tuple[Stack, Any]:
    learner = runs[0].learner
    states = [learner.init(learner.network.init_params(run.config.seed)) for run in runs]
    stack = Stack(learner, states, len(runs), [device])
    return stack, stack.load([run.next_steps() for run in runs])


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


def our_step(size: str, width: int, seconds: float) -> Result:
    """Steps on data that is already on the device. SOAP's come 20 at a time, with one refresh."""
    runs = _runs(size, width, "unused")
    stack, data = _stack(runs, jax.devices()[0])
    is_slow = jax.default_backend() == "cpu" and runs[0].learner.optimizer != "soap"
    steps = 1 if is_slow else soap.REFRESH_EVERY

    def call() -> None:
        stack.advance(data, 0, steps)
        stack.wait()

    return _time(call, sum(int(run.block().chars[:steps].sum()) for run in runs), seconds)


def our_loop(size: str, width: int, seconds: float) -> Result:
    """Blocks of real training: data, steps, checks, logs and saves. The first only compiles."""
    marks: list[tuple[float, int]] = []

    class Clock(Watcher):
        chars = 0

        def advanced(self, run: Run, chars: int) -> None:
            self.chars += chars

        def checked(self, run: Run, record: Record, state: State) -> None:
            if run is runs[-1]:
                marks.append((time.perf_counter(), self.chars))

    with tempfile.TemporaryDirectory() as folder:
        runs = _runs(size, width, folder)
        for run in runs:  # Start one step before a check, so that warming up takes one step.
            run.note(step=run.learner.check_every - 1)
        train_stack(
            runs, Clock(lambda: bool(marks) and marks[-1][0] - marks[0][0] > seconds), width
        )
    return {"chars_per_second": (marks[-1][1] - marks[0][1]) / (marks[-1][0] - marks[0][0])}


def _peer(make: Callable[..., peers.Step]) -> Callable[[str, int, float], Result]:
    def measure(size: str, width: int, seconds: float) -> Result:
        [run] = _runs(size, 1, "unused")
        block, network = run.block(), run.learner.network
        batch = type(block.batches)(*(column[0] for column in block.batches))
        step = make(batch, network.vocabulary_size, network.config.hidden_size)
        return _time(step, int(block.chars[0]), seconds)

    return measure


def ceiling(size: str, width: int, seconds: float) -> Result:
    """The speed if the step were only its LSTM products, each as fast as one large product."""
    model, side = _runs(size, 1, "unused")[0].config.model, 2048
    if jax.default_backend() != "cpu":
        side = 8192
    matrix = jax.numpy.ones((side, side), model.dtype)
    multiply = jax.jit(lambda a, b: jax.numpy.matmul(a, b, precision=model.precision))
    # Per character: a product of H x 4H forward and two backward, for every input that is no table.
    flops = 3 * 2 * 4 * model.hidden_size**2 * (2 * model.num_layers - 1)
    result = _time(
        lambda: multiply(matrix, matrix).block_until_ready(), 2 * side**3 / flops, seconds / 4
    )
    return result | {"gflops": result["chars_per_second"] * flops / 1e9}


def data_supply(size: str, width: int, seconds: float) -> Result:
    """Generating, splitting, encoding and packing programs of length 6, nesting 3, on one core."""
    packed = _HARD | {"train.layout": "packed", "train.window": 128}
    run = Run(resolve(lte.load_config("program", packed)), "unused")
    feed, chars = run.feed, int(run.block().chars.sum())
    return _time(lambda: feed.make_block(0, run.odds, feed.leftover), chars, seconds / 4)


def host_beside(speed: float) -> Callable[[str, int, float], Result]:
    return lambda size, width, seconds: host.keeping_up(_configs(size, width), speed, seconds)


def agreement(size: str, width: int, seconds: float) -> Result:
    """How far the loss on this device is from the CPU's, as a share of it.

    It takes steps until SOAP has used bases that come from real gradients.
    """
    losses = []
    for device in (jax.devices()[0], jax.devices("cpu")[0]):
        stack, data = _stack(_runs(size, width, "unused"), device)
        stack.advance(data, 0, min(soap.REFRESH_EVERY + 5, data.active.shape[1]))
        losses.append(np.array([tally.loss for tally in stack.tallies()]))
    return {"relative_error": float(np.abs(losses[0] / losses[1] - 1).max())}


MEASURES = {
    "agreement": agreement,
    "data supply": data_supply,
    "host at 10M": host_beside(10e6),
    "host at 2M": host_beside(2e6),
    "ceiling": ceiling,
    "our step": our_step,
    "our loop": our_loop,
    "stock Flax": _peer(peers.stock_flax),
    "PyTorch": _peer(peers.pytorch),
}


def device() -> Result:
    return {"device": describe_device(), "backend": jax.default_backend(), "jax": jax.__version__}


def measure(name: str, size: str, width: int, seconds: float) -> Result:
    result = MEASURES[name](size, width, seconds)
    unit = 1 if sys.platform == "darwin" else 1024
    result["peak_host_bytes"] = unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    if name != "PyTorch" and (stats := jax.devices()[0].memory_stats()):
        result["peak_device_bytes"] = stats.get("peak_bytes_in_use")
    return result
