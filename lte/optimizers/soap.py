"""SOAP (Vyas et al., arXiv:2409.11321): Adam in the eigenbases of the gradient's covariances.

A matrix is cut into blocks of columns, so that each LSTM gate has its own pair of bases. All the
blocks of one shape are updated together, as one array [block, row, column].
"""

import collections
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from lte.model.fused import barrier_on_cpu
from lte.optimizers.bases import REFRESHES
from lte.optimizers.sharing import collect, my_share

B1, B2, COVARIANCE_DECAY, EPSILON = 0.95, 0.99, 0.99, 1e-10
REFRESH_EVERY = 20


class _Moments(NamedTuple):
    """Adam's moments, rotated into the bases. Vectors have no bases."""

    mean: Array
    square: Array
    covariances: tuple[Array, ...] = ()  # Of the rows and of the columns.
    bases: tuple[Array, ...] = ()


class SoapState(NamedTuple):
    """The count of steps, and the moments of each group of blocks."""

    steps: Array
    moments: dict[str, _Moments]


def _to_blocks(parameter: Array, width: int) -> tuple[str, Array]:
    """The name of the parameter's group, and its blocks. A tensor is seen as a squarish matrix."""
    if parameter.ndim < 2:
        return "vectors", parameter.ravel()
    splits = (math.prod(parameter.shape[:axis]) for axis in range(1, parameter.ndim))
    rows = min(splits, key=lambda rows: rows + parameter.size // rows)
    columns = parameter.size // rows
    width = columns if columns % width else width
    return f"{rows}x{width}", parameter.reshape(rows, -1, width).swapaxes(0, 1)


def _group(params: Any, width: int) -> dict[str, Array]:
    groups = collections.defaultdict(list)
    for parameter in jax.tree.leaves(params):
        group, blocks = _to_blocks(parameter, width)
        groups[group].append(blocks)
    return {group: jnp.concatenate(blocks) for group, blocks in groups.items()}


def _ungroup(groups: dict[str, Array], like: Any, width: int) -> Any:
    used = collections.Counter[str]()

    def take(parameter: Array) -> Array:
        group, blocks = _to_blocks(parameter, width)
        blocks = groups[group][used[group] :][: len(blocks)]
        used[group] += len(blocks)
        return (blocks if blocks.ndim == 1 else blocks.swapaxes(0, 1)).reshape(parameter.shape)

    return jax.tree.map(take, like)


def _init(blocks: Array) -> _Moments:
    zeros = jnp.zeros_like(blocks)
    bases = tuple(jnp.tile(jnp.eye(size), (len(zeros), 1, 1)) for size in zeros.shape[1:])
    return _Moments(zeros, zeros, tuple(jnp.zeros_like(basis) for basis in bases), bases)


def _adam(gradient: Array, moments: _Moments, steps: Array) -> tuple[Array, _Moments]:
    mean = B1 * moments.mean + (1 - B1) * gradient
    square = B2 * moments.square + (1 - B2) * gradient**2
    ahead = B1 * mean + (1 - B1) * gradient  # Nesterov's momentum.
    direction = ahead / (1 - B1**steps) / (jnp.sqrt(square / (1 - B2**steps)) + EPSILON)
    return direction, moments._replace(mean=mean, square=square)


def _update(gradient: Array, moments: _Moments, steps: Array) -> tuple[Array, _Moments]:
    if not moments.bases:
        return _adam(gradient, moments, steps)
    left, right = moments.bases
    left_T, gradient_T = barrier_on_cpu((left.mT, gradient.mT))
    rotated, *products = barrier_on_cpu(
        (left_T @ gradient @ right, gradient @ gradient_T, gradient_T @ gradient)
    )
    direction, moments = _adam(rotated, moments, steps)
    pairs = zip(moments.covariances, products, strict=True)
    covariances = tuple(COVARIANCE_DECAY * old + new for old, new in pairs)
    return left @ barrier_on_cpu(direction) @ right.mT, moments._replace(covariances=covariances)


def _refresh(moments: _Moments, method: str) -> _Moments:
    """Brings the bases up to date and carries both moments over into them."""
    if not moments.bases:
        return moments
    bases = tuple(map(REFRESHES[method], moments.covariances, moments.bases))
    left, right = (new.mT @ old for new, old in zip(bases, moments.bases, strict=True))
    mean, square = left @ moments.mean @ right.mT, left**2 @ moments.square @ right.mT**2
    return _Moments(mean, square, moments.covariances, bases)


def share_state(state: Any, axis_name: str) -> Any:
    """Takes this device's blocks of SOAP's state. Another optimizer's state stays whole."""
    if not isinstance(state, SoapState):
        return state
    return state._replace(moments=jax.tree.map(lambda x: my_share(x, axis_name), state.moments))


def collect_state(state: Any, like: Any, axis_name: str) -> Any:
    """The inverse of `share_state`, for a whole state that is shaped like this."""
    if not isinstance(state, SoapState):
        return state
    moments = jax.tree.map(lambda x, y: collect(x, len(y), axis_name), state.moments, like.moments)
    return state._replace(moments=moments)


def scale_by_soap(
    block_width: int,
    refresh: str = "eigh",
    axis_name: str | None = None,
    precision: str = "highest",
) -> optax.GradientTransformationExtraArgs:
    """SOAP's direction for any tree of parameters. `precision` is JAX's, for its products.

    `update` takes `position`, a step counter that all runs of a stack share, and refreshes the
    bases by it. On a run's own counter, `vmap` would compute the refresh at every step.

    With `axis_name`, each device of a `shard_map` updates a share of the blocks. They all give
    `update` the same gradient, and each its `share_state`.
    """

    def init(params: Any) -> SoapState:
        groups = _group(params, block_width)
        return SoapState(jnp.int32(0), {group: _init(blocks) for group, blocks in groups.items()})

    @jax.default_matmul_precision(precision)
    def update(updates: Any, state: Any, params: Any = None, **extra: Any) -> tuple[Any, SoapState]:
        steps, directions, moments = state.steps + 1, {}, {}
        due = extra["position"] % REFRESH_EVERY == 0
        old = jax.lax.cond(
            due, lambda m: {k: _refresh(m[k], refresh) for k in m}, lambda m: m, state.moments
        )
        for group, gradient in _group(updates, block_width).items():
            own = my_share(gradient, axis_name) if axis_name else gradient
            own, moments[group] = _update(own, old[group], steps)
            directions[group] = collect(own, len(gradient), axis_name) if axis_name else own
        return _ungroup(directions, updates, block_width), SoapState(steps, moments)

    return optax.GradientTransformationExtraArgs(init, update)
