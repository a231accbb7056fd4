"""How the package computes, whatever the user's own JAX settings are, which it leaves alone."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

# cuBLAS alone compiles in a sixth of the time that Triton's autotuner takes. With both options, a
# run gives the same bits every time.
_GPU_OPTIONS = {"xla_gpu_enable_triton_gemm": False, "xla_gpu_deterministic_ops": True}


@contextlib.contextmanager
def standard_numerics() -> Iterator[None]:
    """Sets 32-bit defaults and NumPy's broadcasting. It also serves as a decorator."""
    with (
        jax.enable_x64(False),
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
    ):
        yield


def compiler_options(platform: str) -> dict[str, Any]:
    """Returns our options for XLA on a kind of device, less any that the user's flags set."""
    ours, theirs = _GPU_OPTIONS if platform == "gpu" else {}, os.environ.get("XLA_FLAGS", "")
    return {name: value for name, value in ours.items() if name not in theirs}


@functools.cache
def jit_for(platform: str, function: Callable, static: tuple, donated: tuple = ()) -> Callable:
    """Is `jax.jit` with our `compiler_options`, which touch no other program of the process."""
    options = compiler_options(platform) or None
    return jax.jit(
        function, static_argnums=static, donate_argnums=donated, compiler_options=options
    )


def matmul(x: Array, weights: Array) -> Array:
    """`x @ weights`, with `x` rounded to the weights' dtype, and the sums in float32."""
    # bfloat16 has only one precision. For float32, `Network` has set the one that the config asks.
    precision = "default" if weights.dtype == jnp.bfloat16 else None
    x = x.astype(weights.dtype)
    return jnp.dot(x, weights, precision=precision, preferred_element_type=jnp.float32)
