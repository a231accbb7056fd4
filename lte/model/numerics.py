"""The precision that the package computes in, whatever the user's own JAX settings are."""

import contextlib
from collections.abc import Iterator

import jax
import jax.numpy as jnp
from jax import Array


@contextlib.contextmanager
def standard_numerics() -> Iterator[None]:
    """Sets 32-bit defaults and NumPy's broadcasting. It also serves as a decorator."""
    with (
        jax.enable_x64(False),
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
    ):
        yield


def matmul(x: Array, weights: Array) -> Array:
    """`x @ weights`, with `x` rounded to the weights' dtype, and the sums in float32."""
    # bfloat16 has only one precision. For float32, `Network` has set the one that the config asks.
    precision = "default" if weights.dtype == jnp.bfloat16 else None
    x = x.astype(weights.dtype)
    return jnp.dot(x, weights, precision=precision, preferred_element_type=jnp.float32)
