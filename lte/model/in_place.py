"""The two passes of `Fused.scan` on an accelerator, with their large arrays kept in place.

`lax.scan` stacks its outputs with time first. Under `vmap` they become [time, run, row, ...], and
XLA then transposes and copies each on its way to and from the large products. An array that is
carried through the scan stays [run, time, row, ...], and needs none of that.

Array names end in their axes, as in `lstm.py`. `keep_TB1` is false where the next step is reset,
and `extra` holds the parameters that the cell closes over.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax

from lte.model.numerics import matmul


def get(x_TBH: Array, t: Array) -> Array:
    """Returns one time step of an array."""
    return lax.dynamic_index_in_dim(x_TBH, t, keepdims=False, allow_negative_indices=False)


@jax.custom_batching.custom_vmap
def put(x_TBH: Array, t: Array, value_BH: Array) -> Array:
    """Returns an array with one time step replaced. XLA does that in place."""
    value_BH, axis = value_BH.astype(x_TBH.dtype), x_TBH.ndim - 3
    return lax.dynamic_update_index_in_dim(x_TBH, value_BH, t, axis, allow_negative_indices=False)


@put.def_vmap
def _put_in_every_run(runs: int, is_stacked: list, x: Array, t: Array, value: Array) -> tuple:
    """All runs are at the same time step. Left to itself, `vmap` would make a slower scatter."""
    x = x if is_stacked[0] else jnp.broadcast_to(x, (runs, *x.shape))
    value = value if is_stacked[2] else jnp.broadcast_to(value, (runs, *value.shape))
    return put(x, t, value), True


def _advance(cell: Callable, gates_BG: Array, c_BH: Array, keep_B1: Array, extra: list) -> tuple:
    """Applies the cell. Returns the state for the next step, and this step's output."""
    c_BH, h_BH = cell(gates_BG.astype(jnp.float32), c_BH, *extra)
    h_BH = h_BH.astype(gates_BG.dtype)
    return lax.optimization_barrier(((keep_B1 * c_BH, keep_B1 * h_BH), h_BH))


def outputs(
    unroll: int, cell: Callable, weights_HG: Array,
    inputs_TBG: Array, keep_TB1: Array, first: tuple, extra: list,
) -> tuple[tuple, Array]:  # fmt: skip
    """Runs a cell over time where no gradient will be taken. Returns the final state and h_TBH."""

    def step(carry: tuple, t: Array) -> tuple[tuple, None]:
        (c_BH, h_BH), h_TBH = carry
        product_BG = lax.optimization_barrier(matmul(h_BH, weights_HG).astype(h_BH.dtype))
        state, h_BH = _advance(cell, get(inputs_TBG, t) + product_BG, c_BH, get(keep_TB1, t), extra)
        return (state, put(h_TBH, t, h_BH)), None

    start = first, jnp.broadcast_to(first[1], (len(inputs_TBG), *first[1].shape))
    return lax.scan(step, start, jnp.arange(len(inputs_TBG)), unroll=unroll)[0]


def forward(
    unroll: int, cell: Callable, weights_HG: Array,
    inputs_TBG: Array, keep_TB1: Array, first: tuple, extra: list,
) -> tuple[tuple, Array, tuple]:  # fmt: skip
    """Runs a cell over time. Returns the final state, h_TBH, and what `backward` needs.

    That is only each step's gates and memory, since the chip waits for its memory and not for its
    arithmetic. One array holds the inputs, then the gates, and at last their gradient. Each barrier
    makes what comes before it one kernel, which XLA would otherwise repeat for every reader.
    """
    stored, T = weights_HG.dtype, len(inputs_TBG)

    def step(carry: tuple, t: Array) -> tuple[tuple, None]:
        (c_BH, h_BH), gates_TBG, c_TBH, h_TBH = carry
        gates_BG = get(gates_TBG, t) + matmul(h_BH, weights_HG).astype(stored)
        gates_TBG = lax.optimization_barrier(put(gates_TBG, t, gates_BG))
        state, h_BH = _advance(cell, get(gates_TBG, t), c_BH, get(keep_TB1, t), extra)
        return (state, gates_TBG, put(c_TBH, t, c_BH), put(h_TBH, t, h_BH)), None

    # Both are overwritten. If they were zeros, XLA would make one array, and copy it.
    c_TBH, h_TBH = (jnp.broadcast_to(part.astype(stored), (T, *part.shape)) for part in first)
    start = first, inputs_TBG, c_TBH, h_TBH
    (final, gates_TBG, c_TBH, h_TBH), _ = lax.scan(step, start, jnp.arange(T), unroll=unroll)
    return final, h_TBH, (gates_TBG, c_TBH, extra)


def backward(
    unroll: int, cell: Callable, weights_HG: Array,
    kept: tuple, keep_TB1: Array, d_final: tuple, d_h_TBH: Array,
) -> tuple[tuple, Array, list]:  # fmt: skip
    """Backpropagates through time, computing the cell again at each step.

    Returns the gradients of the first state, of the gates, and of each step's `extra`.
    """
    (gates_TBG, c_TBH, extra), (H, G), stored = kept, weights_HG.shape, weights_HG.dtype

    def step(carry: tuple, t: Array) -> tuple[tuple, list]:
        (d_c_BH, d_h_BH), gates_TBG = carry
        gates_BG, c_BH = (get(x, t).astype(jnp.float32) for x in (gates_TBG, c_TBH))
        pullback, keep_B1 = jax.vjp(cell, gates_BG, c_BH, *extra)[1], get(keep_TB1, t)
        d_h_BH = get(d_h_TBH, t).astype(jnp.float32) + keep_B1 * d_h_BH
        d_gates_BG, d_c_BH, *d_extra = pullback((keep_B1 * d_c_BH, d_h_BH))
        each_gate = jnp.split(d_gates_BG.astype(stored), list(range(H, G, H)), axis=1)
        each_gate, d_c_BH = lax.optimization_barrier((each_gate, d_c_BH))
        d_gates_BG = lax.optimization_barrier(jnp.hstack(each_gate))
        d_state = d_c_BH, matmul(d_gates_BG, weights_HG.T).astype(stored)
        return (d_state, put(gates_TBG, t, d_gates_BG)), d_extra

    start, times = (d_final, gates_TBG), jnp.arange(len(gates_TBG))
    (d_first, d_gates_TBG), d_extra = lax.scan(step, start, times, reverse=True, unroll=unroll)
    return d_first, d_gates_TBG, d_extra
