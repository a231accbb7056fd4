"""Matrix products whose inputs take the weights' type, and which add up in float32."""

from typing import TypeVar

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import DTypeLike

_Tree = TypeVar("_Tree")


def apart_on_cpu(arrays: _Tree) -> _Tree:
    """Keeps XLA from fusing what makes these arrays with what reads them, on a CPU.

    There, a product that is fused with a transpose or with arithmetic gets a slow kernel.
    """
    return jax.lax.platform_dependent(arrays, cpu=jax.lax.optimization_barrier, default=lambda x: x)


def _dot(x: Array, weights: Array) -> Array:
    precision = jax.config.jax_default_matmul_precision or "highest"  # type: ignore[attr-defined]
    x = x.astype(weights.dtype)
    return jnp.dot(x, weights, precision=precision, preferred_element_type=jnp.float32)


def weight_gradient(x: Array, d_y: Array, dtype: DTypeLike) -> Array:
    """The gradient of `product` for its weights: one product over all the leading axes."""
    x_NI, d_y_NO = (a.reshape(-1, a.shape[-1]).astype(dtype) for a in (x, d_y))
    return _dot(apart_on_cpu(x_NI.T), d_y_NO).astype(dtype)


@jax.custom_vjp
def product(x: Array, weights: Array) -> Array:
    """`x @ weights`. Its gradient never transposes the large array of output gradients."""
    return _dot(x, weights)


def _product_backward(saved: tuple[Array, Array], d_y: Array) -> tuple[Array, Array]:
    x, weights = saved
    return _dot(d_y, weights.T).astype(x.dtype), weight_gradient(x, d_y, weights.dtype)


product.defvjp(lambda x, weights: (_dot(x, weights), (x, weights)), _product_backward)


def stored_product(x: Array, weights: Array) -> Array:
    """A product that is too large to keep as float32 unless the weights are."""
    return product(x, weights).astype(weights.dtype)


@jax.custom_vjp
def look_up(tokens: Array, table: Array) -> Array:
    """`table[tokens]`. Its gradient is a product, which is faster than a scatter."""
    return table.at[tokens].get(mode="promise_in_bounds")


def _look_up_backward(saved: tuple[Array, Array], d_y: Array) -> tuple[None, Array]:
    tokens, table = saved
    return None, weight_gradient(jax.nn.one_hot(tokens, len(table)), d_y, table.dtype)


look_up.defvjp(lambda tokens, table: (look_up(tokens, table), (tokens, table)), _look_up_backward)
