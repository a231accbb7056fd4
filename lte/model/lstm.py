"""One LSTM layer as pure functions."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from lte.model.products import product, weight_gradient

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
    def step(state: State, now: tuple[Array, Array]) -> tuple[State, tuple]:
        inputs_BG, keep_B1 = now
        c_BH, h_BH = (keep_B1 * part for part in state)
        gates_BG = activate(inputs_BG + product(h_BH, weights_HG))
        state = cell(gates_BG, c_BH)
        return state, (state[1], gates_BG, c_BH)

    final, (h_TBH, gates_TBG, c_TBH) = lax.scan(step, state, (inputs_TBG, keep_TB1))
    return (final, h_TBH), (weights_HG, keep_TB1, state[1], h_TBH, gates_TBG, c_TBH)


def _backward(saved: tuple, cotangents: tuple[State, Array]) -> tuple:
    """Backpropagation through time, with the weights' gradient as one product at the end.

    Left to itself, JAX would add a thin product to that gradient at every time step.
    """
    weights_HG, keep_TB1, first_h_BH, h_TBH, gates_TBG, c_TBH = saved
    d_final, d_h_TBH = cotangents
    weights_GH = weights_HG.T

    def step(d_state: State, now: tuple[Array, ...]) -> tuple[State, Array]:
        gates_BG, c_BH, keep_B1, d_h_BH = now
        _, pull_back = jax.vjp(cell, gates_BG, c_BH)
        d_gates_BG, d_c_BH = pull_back((d_state[0], d_state[1] + d_h_BH))
        d_z_BG = d_gates_BG * _slope(gates_BG)
        return (keep_B1 * d_c_BH, keep_B1 * product(d_z_BG, weights_GH)), d_z_BG

    sequence = gates_TBG, c_TBH, keep_TB1, d_h_TBH
    d_state, d_z_TBG = lax.scan(step, d_final, sequence, reverse=True)
    before_TBH = keep_TB1 * jnp.concatenate([first_h_BH[None], h_TBH[:-1]])
    return weight_gradient(before_TBH, d_z_TBG, weights_HG.dtype), d_z_TBG, None, d_state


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
