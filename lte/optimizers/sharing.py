"""Shares an array's first axis out among the devices of a `shard_map`, and collects it again."""

import math

import jax.numpy as jnp
from jax import Array, lax


def my_share(whole: Array, axis_name: str) -> Array:
    """Takes this device's part of an array that all have. The last parts are padded with zeros."""
    devices = lax.axis_size(axis_name)
    size = math.ceil(len(whole) / devices)
    padded = jnp.pad(whole, [(0, size * devices - len(whole))] + [(0, 0)] * (whole.ndim - 1))
    return lax.dynamic_slice_in_dim(padded, size * lax.axis_index(axis_name), size)


def collect(share: Array, length: int, axis_name: str) -> Array:
    """The inverse of `my_share`, for a whole array of this length."""
    return lax.all_gather(share, axis_name, tiled=True)[:length]
