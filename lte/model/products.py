"""Matrix products whose inputs take the weights' type, and whose results are float32."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import DTypeLike


def _dot(x: Array, weights: Array) -> Array:
    precision = jax.config.jax_default_matmul_precision or "highest"  # type: ignore[attr-defined]
    x = x.astype(weights.dtype)
    return jnp.dot(x, weights, precision=precision, preferred_element_type=jnp.float32)


def weight_gradient(x: Array, d_y: Array, dtype: DTypeLike) -> Array:
    """The gradient of `product` for its weights: one product over all the leading axes."""
    x_NI, d_y_NO = (a.reshape(-1, a.shape[-1]) for a in (x, d_y))
    # With the transpose made first, XLA takes its faster kernel on a CPU.
    return _dot(jax.lax.optimization_barrier(x_NI.T), d_y_NO.astype(dtype)).astype(dtype)


@jax.custom_vjp
def product(x: Array, weights: Array) -> Array:
    """`x @ weights`. Its gradient never transposes the large array of output gradients."""
    return _dot(x, weights)


def _backward(saved: tuple[Array, Array], d_y: Array) -> tuple[Array, Array]:
    x, weights = saved
    return _dot(d_y, weights.T).astype(x.dtype), weight_gradient(x, d_y, weights.dtype)


product.defvjp(lambda x, weights: (_dot(x, weights), (x, weights)), _backward)
