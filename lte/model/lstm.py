"""One LSTM layer as pure functions."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from lte.model.products import stored_product, weight_gradient

State = tuple[Array, Array]  # c_BH, h_BH


def _gains(gates_BG: Array) -> np.ndarray:
    """sigmoid(x) is tanh(x / 2) / 2 + 1 / 2, so one scaled tanh activates all four gates."""
    return np.repeat(np.array([0.5, 0.5, 0.5, 1.0], np.float32), gates_BG.shape[-1] // 4)


def activate(z_BG: Array) -> Array:
    """The gates i, f, o (sigmoid) and g (tanh)."""
    gain = _gains(z_BG)
    return gain * jnp.tanh(gain * z_BG) + (1 - gain)


def _slope(gates_BG: Array) -> Array:
    """The derivative of `activate`, from its output."""
    gain = _gains(gates_BG)
    return (1 - gates_BG) * (gates_BG + (2 * gain - 1))


def cell(gates_BG: Array, c_BH: Array) -> State:
    """The new state, from the activated gates and the old memory."""
    i, f, o, g = jnp.split(gates_BG, 4, axis=-1)
    c_BH = f * c_BH + i * g
    return c_BH, o * jnp.tanh(c_BH)


def _forward(
    weights_HG: Array, inputs_TBG: Array, keep_TB1: Array, state: State
) -> tuple[tuple[State, Array], tuple]:
    """What is kept for each time step has the weights' type. The running memory is float32."""
    stored = weights_HG.dtype

    def step(state: State, now: tuple[Array, Array]) -> tuple[State, tuple]:
        (c_BH, h_BH), (inputs_BG, keep_B1) = state, now
        z_BG = inputs_BG + keep_B1 * stored_product(h_BH, weights_HG)
        # Without the barrier, a GPU would pass the gates on as float32, at twice the traffic.
        gates_BG = lax.optimization_barrier(activate(z_BG).astype(stored))
        c_BH, h_BH = cell(gates_BG.astype(jnp.float32), keep_B1 * c_BH)
        return (c_BH, h_BH.astype(stored)), (gates_BG, c_BH.astype(stored), h_BH.astype(stored))

    first = state[0], state[1].astype(stored)
    (c_BH, h_BH), (gates_TBG, c_TBH, h_TBH) = lax.scan(step, first, (inputs_TBG, keep_TB1))
    final = c_BH, h_BH.astype(jnp.float32)
    return (final, h_TBH), (weights_HG, keep_TB1, first, gates_TBG, c_TBH, h_TBH)


def _backward(saved: tuple, cotangents: tuple[State, Array]) -> tuple:
    """Backpropagation through time, with the weights' gradient as one product at the end.

    Left to itself, JAX would add a thin product to that gradient at every time step.
    """
    weights_HG, keep_TB1, first, gates_TBG, c_TBH, h_TBH = saved
    (d_c_BH, d_h_BH), d_h_TBH = cotangents
    weights_GH, stored = weights_HG.T, weights_HG.dtype

    def step(d_next: State, now: tuple[Array, ...]) -> tuple[State, Array]:
        gates_BG, old_c_BH, tanh_c_BH, d_h_BH, passed_B1 = (x.astype(jnp.float32) for x in now)
        i, f, o, g = jnp.split(gates_BG, 4, axis=-1)
        d_h_BH += passed_B1 * d_next[1]
        d_c_BH = passed_B1 * d_next[0] + d_h_BH * o * (1 - tanh_c_BH**2)
        d_gates_BG = jnp.hstack([d_c_BH * g, d_c_BH * old_c_BH, d_h_BH * tanh_c_BH, d_c_BH * i])
        d_z_BG = (d_gates_BG * _slope(gates_BG)).astype(stored)
        return (d_c_BH * f, stored_product(d_z_BG, weights_GH)), d_z_BG

    def before(first_BH: Array, x_TBH: Array) -> Array:
        return (keep_TB1 * jnp.concatenate([first_BH[None], x_TBH[:-1]])).astype(stored)

    passed_TB1 = jnp.concatenate([keep_TB1[1:], jnp.ones_like(keep_TB1[:1])])
    sequence = gates_TBG, before(first[0], c_TBH), jnp.tanh(c_TBH), d_h_TBH, passed_TB1
    d_first, d_z_TBG = lax.scan(step, (d_c_BH, d_h_BH.astype(stored)), sequence, reverse=True)
    d_weights_HG = weight_gradient(before(first[1], h_TBH), d_z_TBG, stored)
    return d_weights_HG, d_z_TBG, None, tuple(keep_TB1[0] * part for part in d_first)


@jax.custom_vjp
def layer(
    weights_HG: Array, inputs_TBG: Array, keep_TB1: Array, state: State
) -> tuple[State, Array]:
    """Runs the cell over a sequence, and returns the final state and the outputs h_TBH.

    Args:
      weights_HG: The recurrent weights of the gates i, f, o and g, side by side.
      inputs_TBG: The rest of the gates' affine map: the projected layer below, and the bias.
      keep_TB1: Zero where the state is reset before the input is read, otherwise one.
      state: The state before the first input.
    """
    return _forward(weights_HG, inputs_TBG, keep_TB1, state)[0]


layer.defvjp(_forward, _backward)
