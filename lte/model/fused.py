"""Faster gradients for training. Nothing here changes what a network computes."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

from lte.model import in_place
from lte.model.numerics import matmul

_Tree = TypeVar("_Tree")
ALIGNMENT = 8  # A GPU's fast products need every side to be a multiple of this.


def barrier_on_cpu(arrays: _Tree) -> _Tree:
    """Keeps XLA from fusing what makes these arrays with what reads them, on a CPU.

    There, a product that is fused with a transpose or with arithmetic gets a slow kernel.
    """
    return lax.platform_dependent(arrays, cpu=lax.optimization_barrier, default=lambda x: x)


def _weight_gradient(x: Array, d_y: Array, dtype: Any) -> Array:
    """The gradient of `y = x @ weights` for the weights: one product over all leading axes."""
    x_NI, d_y_NO = (a.reshape(-1, a.shape[-1]).astype(dtype) for a in (x, d_y))
    return matmul(barrier_on_cpu(x_NI.T), d_y_NO).astype(dtype)


def _matmul_backward(saved: tuple[Array, Array], d_y: Array) -> tuple[Array, Array]:
    """Unlike JAX's own rule, this never transposes the large array `d_y`."""
    x, weights = saved
    return matmul(d_y, weights.T).astype(x.dtype), _weight_gradient(x, d_y, weights.dtype)


def _look_up_backward(saved: tuple[Array, Array], d_y: Array) -> tuple[Array, None]:
    """A product with one-hot rows, which is faster than JAX's scatter."""
    table, tokens = saved
    return _weight_gradient(jax.nn.one_hot(tokens, len(table)), d_y, table.dtype), None


def _with_backward(function: Callable, backward: Callable) -> Callable:
    custom = jax.custom_vjp(function)
    custom.defvjp(lambda *arguments: (function(*arguments), arguments), backward)
    return custom


_matmul = _with_backward(matmul, _matmul_backward)
_look_up = _with_backward(lambda x, i: x.at[i].get(mode="promise_in_bounds"), _look_up_backward)


@dataclasses.dataclass(frozen=True)
class Fused:
    """The operations that a bundled network uses in training, in place of the plain ones.

    Attributes:
      unroll: Time steps in each pass of the scan's loop.
      on_accelerator: Whether to save memory traffic at the cost of arithmetic, which a CPU cannot
        spare.
    """

    unroll: int = 1
    on_accelerator: bool = False

    def matmul(self, x: Array, weights: Array) -> Array:
        """`numerics.matmul`."""
        return _matmul(x, weights)

    def affine(self, x: Array, weights: Array, bias: Array) -> Array:
        """`x @ weights + bias` in one product, with the bias as the weights of a column of ones.

        That saves two passes over the result: to add the bias, and to sum its gradient.
        """
        ones = jnp.ones((*x.shape[:-1], ALIGNMENT), x.dtype)
        rows = jnp.pad(bias[None].astype(weights.dtype), ((0, ALIGNMENT - 1), (0, 0)))
        return _matmul(jnp.concatenate([x, ones], -1), jnp.concatenate([weights, rows]))

    def look_up(self, table: Array, tokens: Array) -> Array:
        """`table[tokens]`."""
        spare = -len(table) % ALIGNMENT if self.on_accelerator else 0
        return _look_up(jnp.pad(table, ((0, spare), (0, 0))), tokens)

    def scan(
        self, cell: Callable, weights_HG: Array, inputs_TBG: Array, reset_TB: Array, state: tuple
    ) -> tuple[tuple, dict[str, Array]]:
        """`lstm.scan` for any cell, keeping `hidden` alone. The cell may close over parameters."""

        def next_state(gates_BG: Array, c_BH: Array) -> tuple[Array, Array]:
            values = cell(gates_BG, c_BH)
            return values["cell"], values["hidden"]

        pure, extra = jax.closure_convert(next_state, inputs_TBG[0].astype(jnp.float32), state[0])
        # Each step resets the state for the next one, which saves a pass over it.
        keep_TB1 = jnp.pad(~reset_TB, ((0, 1), (0, 0)), constant_values=True)[..., None]
        state = keep_TB1[0] * state[0], (keep_TB1[0] * state[1]).astype(weights_HG.dtype)
        (c_BH, h_BH), h_TBH = _scan(self, pure, weights_HG, inputs_TBG, keep_TB1[1:], state, extra)
        return (c_BH, h_BH.astype(jnp.float32)), {"hidden": h_TBH}


def _forward_on_cpu(
    unroll: int, cell: Callable, weights_HG: Array,
    inputs_TBG: Array, keep_TB1: Array, first: tuple, extra: list,
) -> tuple[tuple, Array, Any]:  # fmt: skip
    """Is `in_place.forward`, but keeps JAX's derivative of the cell at each time step."""
    stored = weights_HG.dtype

    def step(state: tuple, now: tuple[Array, Array]) -> tuple[tuple, tuple]:
        inputs_BG, keep_B1 = now
        gates_BG = inputs_BG + matmul(state[1], weights_HG).astype(stored)
        (c_BH, h_BH), pullback = jax.vjp(cell, gates_BG.astype(jnp.float32), state[0], *extra)
        return (keep_B1 * c_BH, (keep_B1 * h_BH).astype(stored)), (h_BH.astype(stored), pullback)

    final, (h_TBH, pullbacks) = lax.scan(step, first, (inputs_TBG, keep_TB1), unroll=unroll)
    return final, h_TBH, pullbacks


def _backward_on_cpu(
    unroll: int, cell: Callable, weights_HG: Array,
    pullbacks: Any, keep_TB1: Array, d_final: tuple, d_h_TBH: Array,
) -> tuple[tuple, Array, list]:  # fmt: skip
    """Is `in_place.backward`, but applies the derivatives that were kept."""
    weights_GH, stored = weights_HG.T, weights_HG.dtype

    def step(d_next: tuple, now: tuple) -> tuple[tuple, tuple]:
        pullback, d_h_BH, keep_B1 = now
        d_h_BH = d_h_BH.astype(jnp.float32) + keep_B1 * d_next[1]
        d_gates_BG, d_c_BH, *d_extra = pullback((keep_B1 * d_next[0], d_h_BH))
        d_gates_BG = d_gates_BG.astype(stored)
        return (d_c_BH, matmul(d_gates_BG, weights_GH).astype(stored)), (d_gates_BG, d_extra)

    sequence = pullbacks, d_h_TBH, keep_TB1
    d_first, (d_gates_TBG, d_extra) = lax.scan(step, d_final, sequence, reverse=True, unroll=unroll)
    return d_first, d_gates_TBG, d_extra


def _forward(
    options: Fused, cell: Callable, weights_HG: Array,
    inputs_TBG: Array, keep_TB1: Array, first: tuple, extra: list,
) -> tuple:  # fmt: skip
    """Runs the scan. Returns its outputs, and what `_backward` needs."""
    run = in_place.forward if options.on_accelerator else _forward_on_cpu
    final, h_TBH, kept = run(options.unroll, cell, weights_HG, inputs_TBG, keep_TB1, first, extra)
    return (final, h_TBH), (weights_HG, keep_TB1, first[1], h_TBH, kept)


def _backward(options: Fused, cell: Callable, saved: tuple, cotangents: tuple) -> tuple:
    """Backpropagates through time, with the weights' gradient as one product at the end.

    Left to itself, JAX would add a thin product to that gradient at every time step.
    """
    weights_HG, keep_TB1, first_BH, h_TBH, kept = saved
    run, stored = in_place.backward if options.on_accelerator else _backward_on_cpu, h_TBH.dtype
    d_first, d_gates_TBG, d_extra = run(
        options.unroll, cell, weights_HG, kept, keep_TB1, *cotangents
    )
    previous_TBH = jnp.concatenate([first_BH[None], (keep_TB1 * h_TBH)[:-1].astype(stored)])
    d_weights_HG = _weight_gradient(previous_TBH, d_gates_TBG, stored)
    return d_weights_HG, d_gates_TBG, None, d_first, [d.sum(axis=0) for d in d_extra]


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _scan(options: Fused, *arguments: Any) -> tuple:
    """Runs the scan where no gradient is taken."""
    if options.on_accelerator:
        return in_place.outputs(options.unroll, *arguments)
    return _forward(options, *arguments)[0]


_scan.defvjp(_forward, _backward)
