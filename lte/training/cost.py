"""Estimates of what a run costs on this device: its memory, and its time."""

import functools
import time
from typing import Any, NamedTuple

import jax
import numpy as np
from humanize import naturalsize

from lte.config import RunConfig
from lte.data.batching import Batch
from lte.errors import UserError
from lte.model.numerics import standard_numerics
from lte.training.devices import device_bytes
from lte.training.run import Run
from lte.training.stack import Stack
from lte.training.step import Learner

_TIMED_SECONDS = 2.0


class Pace(NamedTuple):
    """Of one step of one run, with its share of the checks."""

    seconds: float
    core_seconds: float  # Summed over the host's cores.
    examples: float


def _bytes(tree: Any) -> int:
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))


@functools.cache
@standard_numerics()
def _bytes_per_run(learner: Learner, asked: int, longest: int) -> int:
    network, shapes = learner.network, learner.network.shapes()
    tokens, flags = (np.zeros((learner.window, learner.rows), kind) for kind in (np.uint8, bool))

    def kept_for_the_gradient(params: Any) -> Any:
        carry, batch = (
            network.zero_carry(learner.rows, learner.window),
            Batch(tokens, tokens, flags, flags),
        )
        return jax.vjp(lambda params: learner.loss(params, carry, batch)[0], params)[1]

    state = _bytes(jax.eval_shape(learner.init, shapes))
    step = 2 * _bytes(jax.eval_shape(kept_for_the_gradient, shapes))
    check = 8 * _bytes(jax.eval_shape(lambda: network.zero_carry(asked, longest)))
    # The state, its update, the best so far and a copy in passing; then a block of data.
    return 4 * state + max(step, check) + 8 * tokens.size * learner.check_every


def bytes_per_run(config: RunConfig) -> int:
    """The device memory that a run needs, alone or in a stack. Nothing is allocated."""
    learner = Learner.of(config)
    return _bytes_per_run(learner, config.eval.validation_examples, config.task.max_chars)


def check_memory(config: RunConfig) -> None:
    needed, available = bytes_per_run(config), device_bytes()
    if needed > available:
        raise UserError(
            f"this model needs about {naturalsize(needed)} of memory, and {naturalsize(available)} "
            "is available: lower model.hidden_size, train.batch_size or train.window"
        )


@standard_numerics()
def time_steps(config: RunConfig, width: int = 1) -> Pace:
    """Times a few real steps in a stack of this width, after one that compiles."""
    run = Run(config, "unused")
    learner, block = run.learner, run.block()
    devices = jax.local_devices()[:width]
    width -= width % len(devices)
    state = learner.init(learner.network.init_params(config.seed))
    stack = Stack(learner, [state], width, devices)
    data = stack.load([run.next_steps()])

    def timed(start: int, steps: int) -> np.ndarray:
        began = np.array([time.perf_counter(), time.process_time()])
        stack.advance(data, start, start + steps)
        stack.wait()
        return ([time.perf_counter(), time.process_time()] - began) / steps

    start = min(1, learner.check_every - 1)  # Step 0 refreshes SOAP's bases, which few steps do.
    timed(start, 1)
    steps = np.clip(int(_TIMED_SECONDS / timed(start, 1)[0]), 1, learner.check_every - start)
    # A check reads two sets of examples, and reading costs about a third of training.
    checked = 2 * config.eval.validation_examples * config.task.max_chars / 3
    seconds, core_seconds = timed(start, steps) * (1 + checked / block.batches.inputs.size) / width
    return Pace(seconds, core_seconds, max(block.examples.mean(), 1e-9))


def budget_seconds(config: RunConfig, pace: Pace) -> float | None:
    """The time until the first limit; None if there is none."""
    train = config.train
    steps = train.max_steps, train.max_examples / pace.examples
    limits = [train.max_seconds, *(count * pace.seconds for count in steps)]
    return min(filter(None, limits), default=None)
