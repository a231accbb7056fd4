"""The JAX settings that the package is written for, whatever the user's own are."""

import contextlib
from collections.abc import Iterator

import jax


@contextlib.contextmanager
def standard_numerics() -> Iterator[None]:
    """32-bit defaults, and NumPy's broadcasting. It also serves as a decorator."""
    with (
        jax.enable_x64(False),
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
    ):
        yield
