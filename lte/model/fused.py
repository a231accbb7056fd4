"""Faster gradients for training. Nothing here changes what a network computes."""

import dataclasses
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

from lte.model.numerics import matmul

_Tree = TypeVar("_Tree")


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
      remat: Whether the backward pass computes the cell again, and so stores less. That pays
        on an accelerator, which waits for its memory, and not on a CPU.
    """

    unroll: int = 1
    remat: bool = False

    def matmul(self, x: Array, weights: Array) -> Array:
        """`numerics.matmul`."""
        return _matmul(x, weights)

    def look_up(self, table: Array, tokens: Array) -> Array:
        """`table[tokens]`."""
        return _look_up(jnp.asarray(table), tokens)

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


def _forward(
    options: Fused, cell: Callable, weights_HG: Array,
    inputs_TBG: Array, keep_TB1: Array, first: tuple, extra: list,
) -> tuple:  # fmt: skip
    """Runs the scan, and keeps JAX's derivative of the cell at each time step."""
    stored = weights_HG.dtype

    def differentiate(gates_BG: Array, c_BH: Array, extra: list) -> tuple:
        return jax.vjp(cell, gates_BG.astype(jnp.float32), c_BH.astype(jnp.float32), *extra)

    def recompute(gates_BG: Array, c_BH: Array, extra: list, d_state: tuple) -> tuple:
        return differentiate(gates_BG, c_BH, extra)[1](d_state)

    def step(state: tuple, now: tuple[Array, Array]) -> tuple[tuple, tuple]:
        inputs_BG, keep_B1 = now
        gates_BG = inputs_BG + matmul(state[1], weights_HG).astype(stored)
        if options.remat:  # Or else every kernel that reads the gates would add them up again.
            gates_BG = lax.optimization_barrier(gates_BG)
        (c_BH, h_BH), pullback = differentiate(gates_BG, state[0], extra)
        if options.remat:
            pullback = jax.tree_util.Partial(recompute, gates_BG, state[0].astype(stored), extra)
        return (keep_B1 * c_BH, (keep_B1 * h_BH).astype(stored)), (h_BH.astype(stored), pullback)

    final, outputs = lax.scan(step, first, (inputs_TBG, keep_TB1), unroll=options.unroll)
    h_TBH, pullbacks = outputs
    return (final, h_TBH), (weights_HG, keep_TB1, first[1], h_TBH, pullbacks)


def _backward(options: Fused, cell: Callable, saved: tuple, cotangents: tuple) -> tuple:
    """Backpropagates through time, with the weights' gradient as one product at the end.

    Left to itself, JAX would add a thin product to that gradient at every time step.
    """
    weights_HG, keep_TB1, first_BH, h_TBH, pullbacks = saved
    (d_final, d_h_TBH), weights_GH, stored = cotangents, weights_HG.T, weights_HG.dtype

    def step(d_next: tuple, now: tuple) -> tuple[tuple, tuple]:
        pullback, d_h_BH, keep_B1 = now
        d_h_BH = d_h_BH.astype(jnp.float32) + keep_B1 * d_next[1]
        d_gates_BG, d_c_BH, *d_extra = pullback((keep_B1 * d_next[0], d_h_BH))
        d_gates_BG = d_gates_BG.astype(stored)
        if options.remat:  # The barrier makes all of the above one kernel, with small outputs.
            H = d_c_BH.shape[1]
            each_gate = jnp.split(d_gates_BG, list(range(H, d_gates_BG.shape[1], H)), axis=1)
            each_gate, d_c_BH = lax.optimization_barrier((each_gate, d_c_BH))
            d_gates_BG = jnp.hstack(each_gate)
        return (d_c_BH, matmul(d_gates_BG, weights_GH).astype(stored)), (d_gates_BG, d_extra)

    sequence = pullbacks, d_h_TBH, keep_TB1
    d_first, (d_gates_TBG, d_extra) = lax.scan(
        step, d_final, sequence, reverse=True, unroll=options.unroll
    )
    previous_TBH = jnp.concatenate([first_BH[None], (keep_TB1 * h_TBH)[:-1].astype(stored)])
    d_weights_HG = _weight_gradient(previous_TBH, d_gates_TBG, stored)
    return d_weights_HG, d_gates_TBG, None, d_first, [d.sum(axis=0) for d in d_extra]


_scan = jax.custom_vjp(lambda *arguments: _forward(*arguments)[0], nondiff_argnums=(0, 1))
_scan.defvjp(_forward, _backward)
