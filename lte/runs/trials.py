"""Tries each kind of part that users can register on fixed inputs, and sums up what came out.

Stored runs hold these summaries, so the inputs must never change. Text and integers give a
checksum. Floats give a list of numbers of about unit size, which may differ by rounding.
"""

import contextlib
import dataclasses
import functools
import zlib
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from lte import curriculum, optimizers
from lte.config import RunConfig, flatten, read_config
from lte.errors import UserError
from lte.inference.scorer import MEASURES
from lte.inference.trained import Model
from lte.model import Network
from lte.model.numerics import standard_numerics
from lte.tasks import Difficulty, Request
from lte.tasks.language.operations import OPERATIONS

Summary = int | list[float]
_EXAMPLES, _CHECKS, _UPDATES = 2000, 240, 12


def _checksum(outputs: object) -> int:
    return zlib.crc32(repr(outputs).encode())


def _noise(like: Any, seed: int) -> Any:
    """Returns a tree of normal numbers. NumPy promises never to change this stream."""
    rng = np.random.RandomState(seed)
    return jax.tree.map(lambda x: rng.normal(size=x.shape).astype(np.float32), like)


def try_task(config: RunConfig, name: str) -> Summary:
    """Has a task write examples of every difficulty up to the target, and any traces."""
    if config.task.data:  # Its examples are the file's, which has a checksum of its own.
        return 0
    task, rng = config.task.generator, np.random.RandomState(0)
    length, nesting = (1 + rng.randint(most, size=_EXAMPLES) for most in config.task.target)
    request = Request(length, nesting, variety=config.curriculum.variety)
    programs, targets = task.sample(np.random.default_rng(0), request)
    trace = task.trace if config.task.trace else None
    traces = [trace.write(text.decode()) for text in programs] if trace else []
    return _checksum((sorted(set(task.alphabet)), programs.tolist(), targets.tolist(), traces))


def try_operation(config: RunConfig, name: str) -> Summary:
    """Writes programs with an operation beside ours, which gives it operands as training does."""
    kept = (
        own for own in config.task.operation_names if own == name or not OPERATIONS.is_users(own)
    )
    return try_task(read_config(flatten(config) | {"task.operations": ",".join(kept)}), name)


def _made_up_check(config: RunConfig, index: int, level: Difficulty) -> curriculum.Check:
    """Makes up a check. Accuracy is at times random, at times rising, and at times flat."""
    rng, target, step = np.random.RandomState(index), config.task.target, 100 * (index + 1)
    accuracy = [rng.rand(), index % 40 / 39, 0.5][index // 40 % 3]
    scores = dict.fromkeys((*MEASURES, "trace_match"), accuracy) | {"loss": 2 * (1 - accuracy)}
    scores |= {"examples": 100, "distinct_examples": 100}
    metrics: dict[str, Any] = dict.fromkeys(("train", "at_level", "validation"), scores)
    metrics |= {"step": step, "examples_seen": 100 * step, "level": level._asdict()}
    metrics |= {"learning_rate": 0.1, "extra": dict.fromkeys(config.eval.extras, scores)}
    metrics["shares"] = {f"{a + 1}x{b + 1}": rng.rand() for a, b in np.ndindex(target)}
    return curriculum.Check(step, target, metrics, rng.rand(*target))


def _rounded(shares: np.ndarray) -> list[int]:
    return (shares * 10_000 + 0.123).astype(int).tolist()  # No round share is near an edge.


def try_strategy(config: RunConfig, name: str) -> Summary:
    """Asks a strategy for its weights at each level, through several series of made-up checks."""
    strategy, target, state = curriculum.STRATEGIES[name], config.task.target, None

    def shares_after(index: int) -> list[int]:
        nonlocal state
        level = curriculum.difficulty_at(index * curriculum.num_levels(target) // _CHECKS, target)
        if isinstance(strategy, curriculum.Curriculum):
            state = state if index % 20 else strategy.start(target)
            state = strategy.update(state, _made_up_check(config, index, level))
        mix_fraction = config.curriculum.mix_fraction
        return _rounded(curriculum.probabilities(name, level, target, mix_fraction, state))

    outcomes = []
    for index in range(_CHECKS):
        with contextlib.suppress(Exception):  # A made-up check may be more than it can take.
            outcomes.append(shares_after(index))
    return _checksum(outcomes)


def _made_up_runs(count: int) -> list[np.ndarray]:
    """Makes up the errors of several runs, each as [check, score], for so many different scores."""
    rng = np.random.RandomState(0)
    pace = rng.uniform(0.8, 1.2, count)
    stuck = np.tile(pace / 2, (520, 1))  # Long enough to wear out any usual patience.
    steady = 1 - np.arange(100)[:, None] * pace / 100
    converging = 0.3 * 0.975 ** (np.arange(300)[:, None] * pace)  # It tells 0.999 from 0.998.
    erratic = rng.rand(12, 10, count) ** 2
    return [stuck, steady.clip(0), converging, 0.4 + converging[::2], *erratic]


def try_curriculum(config: RunConfig, name: str) -> Summary:
    """Takes a strategy with a memory through made-up runs, in which no two scores are the same.

    This reaches what `try_strategy` does not: which score it reads, a long patience, and a
    threshold close to 1.
    """
    strategy, target = curriculum.STRATEGIES[name], config.task.target
    if not isinstance(strategy, curriculum.Curriculum):
        return 0
    splits, measures = ("train", "at_level", "validation", "extra"), (*MEASURES, "trace_match")
    sizes = {"examples": 100, "distinct_examples": 100}
    cells = [f"{a + 1}x{b + 1}" for a, b in np.ndindex(target)]
    ease = np.linspace(0.5, 2, len(cells)).reshape(target)

    def check(step: int, level: Difficulty, errors: np.ndarray, drawn: list) -> curriculum.Check:
        metrics: dict[str, Any] = {}
        for split, (loss, *own) in zip(
            splits, errors.reshape(len(splits), -1).tolist(), strict=True
        ):
            scores = {measure: 1 - error for measure, error in zip(measures, own, strict=True)}
            metrics[split] = scores | {"loss": 3 * loss} | sizes
        metrics["extra"] = dict.fromkeys(config.eval.extras, metrics["extra"])
        metrics |= {"step": step, "examples_seen": 100 * step, "level": level._asdict()}
        metrics |= {"learning_rate": 10 / step, "shares": dict(zip(cells, drawn, strict=True))}
        return curriculum.Check(step, target, metrics, (1 - errors[0] * ease).clip(0))

    outcomes, mix_fraction = [], config.curriculum.mix_fraction
    for run in _made_up_runs(len(splits) * (len(measures) + 1)):
        with contextlib.suppress(Exception):  # A made-up check may be more than it can take.
            state = strategy.start(target)
            for index, errors in enumerate(run):
                reached = index * curriculum.num_levels(target) // len(run)
                level = curriculum.difficulty_at(reached, target)
                shares = curriculum.probabilities(name, level, target, mix_fraction, state).ravel()
                outcomes.append(_rounded(shares))
                latest = check(100 * (index + 1), level, errors, shares.tolist())
                state = strategy.update(state, latest)
    return _checksum(outcomes)


def _network(config: RunConfig, vocabulary: str = "") -> Network:
    exact = dataclasses.replace(config.model, dtype="float32")
    return Network.of(exact, vocabulary or config.task.codec.vocabulary)


def _outputs(network: Network, params: Any, dropout_key: jax.Array | None) -> jax.Array:
    """Has a network read a short text, and sums each position's logits up in one number."""
    tokens_TB = jnp.arange(16 * 4).reshape(16, 4) % network.vocabulary_size
    reset_TB = (jnp.arange(16)[:, None] == jnp.array([0, 0, 0, 5])).at[0].set(True)
    weights_V = _noise(np.zeros(network.vocabulary_size), 1)
    carry = network.zero_carry(4, 16)
    return network.read(params, carry, tokens_TB, reset_TB, None, dropout_key)[1] @ weights_V


@functools.cache
@standard_numerics()
def _read_a_text(network: Network) -> Summary:
    def read(params: Any) -> tuple[jax.Array, jax.Array]:
        outputs_TB = _outputs(network, params, jax.random.key(0, impl="threefry2x32"))
        return jnp.mean(outputs_TB**2), outputs_TB

    def disturbed(value: np.ndarray, noise: np.ndarray) -> np.ndarray:  # Or zeros would hide terms.
        return value + 0.5 * noise / (len(value) ** 0.5 if value.ndim > 1 else 1)

    params = jax.device_get(network.init_params(0))
    params = jax.tree.map(disturbed, params, _noise(params, 0))
    (square, outputs_TB), gradient = jax.jit(jax.value_and_grad(read, has_aux=True))(params)
    sizes = np.log([square, optax.tree.norm(gradient)])
    return [*sizes.tolist(), *(np.ravel(outputs_TB) / np.sqrt(square)).tolist()]


def try_network(config: RunConfig, name: str, vocabulary: str = "") -> Summary:
    """Has a new network read a short text as in training, and takes a gradient."""
    return _read_a_text(_network(config, vocabulary))


@standard_numerics()
def try_model(model: Model) -> Summary:
    """Has a network read a short text with its trained weights, as it does when it answers."""
    network = _network(model.config, model.codec.vocabulary)
    outputs_TB = jax.jit(functools.partial(_outputs, network))(model.params, None)
    return (np.ravel(outputs_TB) / np.std(outputs_TB).clip(1e-6)).tolist()


@functools.cache
@standard_numerics()
def _take_steps(builder: optimizers.Builder, network: Network) -> np.ndarray:
    """Returns, as [step, array, 2], each direction's part along the gradient and its whole size."""
    optimizer = optimizers.build(builder, network.config, "eigh", None)
    params, slope, wobble = (_noise(network.shapes(), seed) for seed in range(3))

    def along(direction: jax.Array, gradient: jax.Array) -> jax.Array:
        part = jnp.sum(direction * gradient) / jnp.linalg.norm(gradient.ravel())
        return jnp.array([part, jnp.linalg.norm(direction.ravel())])

    @jax.jit
    def update(state: Any, index: int, params: Any, slope: Any, wobble: Any) -> tuple[Any, Any]:
        size, turn = 0.01 * 3.0 ** (index % 4), 0.5 * jnp.sin(index)
        gradient = jax.tree.map(lambda a, b: size * a * (1 + turn * jnp.tanh(b)), slope, wobble)
        with jax.default_matmul_precision("highest"):
            direction, state = optimizer.update(gradient, state, params, position=index)
        speed = 1 + (index >= _UPDATES)  # Later on, step counts double, to reach any schedule.
        state = jax.tree.map(lambda x: x * speed if x.dtype == jnp.int32 else x, state)
        return state, jnp.stack(jax.tree.leaves(jax.tree.map(along, direction, gradient)))

    state, figures = optimizer.init(params), []
    for index in range(2 * _UPDATES):
        state, own = update(state, index, params, slope, wobble)
        figures.append(own)
    return np.array(figures)


def try_optimizer(config: RunConfig, name: str) -> Summary:
    """Gives an optimizer a series of gradients. Refuses one that would make the loss rise."""
    figures = _take_steps(optimizers.OPTIMIZERS[name], _network(config))
    along, size = figures.sum(axis=0).T
    if (along < -0.5 * size).any():
        raise UserError(
            f"optimizer {name!r} would train uphill: it has a rate and a minus sign of its own, "
            "and lte applies train.learning_rate after it. Register its scale_by_* form, such as "
            "optax.scale_by_adam (for SGD, optax.identity), or give it a rate of -1"
        )
    return np.log(abs(figures).sum(axis=1) + 1e-12).ravel().tolist()
