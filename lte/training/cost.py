"""Estimates of what a run costs on this device: its memory, and its time."""

import functools
import math
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from humanize import naturalsize

from lte.config import RunConfig, override, resolve
from lte.data.batching import Batch
from lte.errors import UserError
from lte.model.numerics import standard_numerics
from lte.training.chips import Chip, local_chip
from lte.training.devices import device_bytes
from lte.training.run import Run
from lte.training.stack import Stack
from lte.training.step import StepConfig, init_state, loss_fn
from lte.user_data.training_file import training_task

_TIMED_SECONDS = 2.0


class Pace(NamedTuple):
    """The cost of one step of one run, with its share of the checks."""

    seconds: float
    core_seconds: float  # Summed over the host's cores.
    examples: float


def _bytes(tree: Any) -> int:
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))


@functools.cache
@standard_numerics()
def _bytes_per_run(config: StepConfig, check_size: int, longest: int) -> int:
    network, shapes = config.network, config.network.shapes()
    tokens, flags = (np.zeros((config.window, config.rows), kind) for kind in (np.uint8, bool))

    def kept_for_the_gradient(params: Any) -> Any:
        carry = network.zero_carry(config.rows, config.window)
        batch = Batch(tokens, tokens, flags, flags)
        return jax.vjp(lambda params: loss_fn(params, network, carry, batch)[0], params)[1]

    state = _bytes(jax.eval_shape(functools.partial(init_state, config), shapes))
    step = 2 * _bytes(jax.eval_shape(kept_for_the_gradient, shapes))
    check = 8 * _bytes(jax.eval_shape(lambda: network.zero_carry(check_size, longest)))
    # The state in the stack, its update, the run's copy and the best so far; then a block of data.
    return 4 * state + max(step, check) + 8 * tokens.size * config.check_every


def bytes_per_run(config: RunConfig, platform: str = "") -> int:
    """Estimates the device memory that a run needs, alone or in a stack. Nothing is allocated."""
    step_config = StepConfig.of(config).on(Chip(platform) if platform else local_chip())
    extras = (
        config.task.max_sizes(config.task.generator, at) for at in config.eval.extras.values()
    )
    longest = max(map(sum, [config.task.max_sizes(training_task(config.task)), *extras]))
    return _bytes_per_run(step_config, config.eval.validation_examples, longest)


def check_memory(config: RunConfig, devices: int = 1) -> None:
    """Refuses a run that would not fit, with its rows split over so many devices."""
    if jax.default_backend() != "cpu":  # Cores share one memory.
        rows = math.ceil(config.train.batch_size / devices)
        config = resolve(override(config, {"train.batch_size": rows}))
    needed, available = bytes_per_run(config), device_bytes()
    if needed > available:
        raise UserError(
            f"this model needs about {naturalsize(needed)} of memory, and {naturalsize(available)} "
            "is available: lower model.hidden_size, train.batch_size or train.window"
        )


@standard_numerics()
def loaded_stack(runs: Sequence[Run], devices: Sequence[jax.Device]) -> Stack:
    """Stacks new runs with their first blocks, for timing. Nothing is written."""
    config = runs[0].step_config
    states = [init_state(config, config.network.init_params(run.config.seed)) for run in runs]
    stack = Stack(config, states, devices, split_rows=len(runs) == 1)
    for run in runs:
        run.request_block()
        run.load_block()
    stack.load([run.steps() for run in runs])
    return stack


@standard_numerics()
def time_steps(config: RunConfig, devices: Sequence[jax.Device], width: int = 1) -> Pace:
    """Times a few real steps in a stack of this width, after one that compiles."""
    run, check_every = Run(config, "unused"), config.train.check_every
    stack = loaded_stack([run] * width, devices)
    run.close()

    def timed(start: int, steps: int) -> np.ndarray:
        began = np.array([time.perf_counter(), time.process_time()])
        stack.train(start, start + steps)
        return ([time.perf_counter(), time.process_time()] - began) / steps

    start = min(1, check_every - 1)  # Step 0 refreshes SOAP's bases, which few steps do.
    timed(start, 1)
    steps = np.clip(int(_TIMED_SECONDS / timed(start, 1)[0]), 1, check_every - start)
    # A check reads two sets of examples, and reading costs about a third of training.
    checked, block = 2 * config.eval.validation_examples * sum(run.sizes) / 3, run.data.block
    seconds, core_seconds = timed(start, steps) * (1 + checked / block.batches.inputs.size) / width
    return Pace(seconds, core_seconds, max(block.examples.mean(), 1e-9))


def budget_seconds(config: RunConfig, pace: Pace) -> float | None:
    """The time until the first limit; None if there is none."""
    train = config.train
    steps = train.max_steps, train.max_examples / pace.examples
    limits = [train.max_seconds, *(count * pace.seconds for count in steps)]
    return min(filter(None, limits), default=None)
