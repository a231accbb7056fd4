"""The form that every number has, whether it is a literal or a result.

It is an array [..., P + 1, D]: a distribution over the ten digits at each place, from the units up,
and then one whose first two entries are the chances of plus and minus.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

ZERO_D = np.eye(10, dtype=np.float32)[0]


def digits_of(number_BPD: Array) -> Array:
    """Returns the digits, with the place as the first axis."""
    return jnp.moveaxis(number_BPD[..., :-1, :], -2, 0)


def sign_of(number_BPD: Array) -> Array:
    """Returns the chances of plus and minus."""
    return number_BPD[..., -1, :2]


def size_of(number_BPD: Array) -> Array:
    """Counts the places up to the highest whose digit is probably not zero."""
    is_set_BP = number_BPD[..., :-1, 0] < 0.5
    return jnp.max(is_set_BP * np.arange(1, is_set_BP.shape[-1] + 1), axis=-1, initial=1)


def cut(digits_PBD: Array, size_B: Array) -> Array:
    """Keeps so many places of each number, and sets the rest to zero."""
    is_kept_PB = jnp.arange(len(digits_PBD))[:, None] < size_B
    return jnp.where(is_kept_PB[..., None], digits_PBD, ZERO_D)


def resized(digits_PBD: Array, places: int) -> Array:
    """Gives the digits room for so many places, by dropping the highest or adding zeros."""
    zeros_PBD = jnp.broadcast_to(ZERO_D, (places, *digits_PBD.shape[1:]))
    return jnp.concatenate([digits_PBD, zeros_PBD])[:places]


def unsigned(digits_PBD: Array) -> Array:
    """Makes a number of digits, with a plus sign."""
    return resized(digits_PBD, len(digits_PBD) + 1).swapaxes(0, 1)


def shifted(digits_PBD: Array, places: Array | int) -> Array:
    """Moves the digits up by so many places."""
    is_low_P11 = jnp.arange(len(digits_PBD))[:, None, None] < places
    return jnp.where(is_low_P11, ZERO_D, jnp.roll(digits_PBD, places, axis=0))


def number_from(digits_PBD: Array, sign_B2: Array) -> Array:
    """Joins digits and a sign. Zero is never negative."""
    minus_B = sign_B2[:, 1] * (1 - lax.stop_gradient(digits_PBD[..., 0]).prod(axis=0))
    sign_BD = jnp.pad(jnp.stack([1 - minus_B, minus_B], axis=-1), ((0, 0), (0, 8)))
    return jnp.concatenate([digits_PBD, sign_BD[None]]).swapaxes(0, 1)


def as_text(likeliest_P: np.ndarray) -> str:
    """Writes a number out, given the index of the likeliest entry in each of its rows."""
    *digits, is_negative = likeliest_P
    return "-" * int(is_negative) + ("".join(map(str, digits[::-1])).lstrip("0") or "0")
