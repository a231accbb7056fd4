"""What the bundled networks share: their parameters, products, and the options of `:fast`."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from lte.config.schema import ModelConfig
from lte.model.attention import Cache, attend
from lte.model.fused import Fused
from lte.model.initializers import Initializer, fan_in, uniform, zeros
from lte.model.limits import Limits
from lte.model.numerics import matmul


def rms_norm(x: Array) -> Array:
    """Scales the last axis to a root mean square of one."""
    return x * jax.lax.rsqrt(jnp.mean(x**2, axis=-1, keepdims=True) + 1e-6)


def select(x_TB: Array, wanted_K: Array | None) -> Array:
    """Takes the entries at these distinct indices into the flattened [T, B]; all for `None`."""
    if wanted_K is None:
        return x_TB
    flat = x_TB.reshape(-1, *x_TB.shape[2:])
    return flat.at[wanted_K].get(unique_indices=True, mode="promise_in_bounds")


def forgetful_cell(gates_BG: Array, c_BH: Array) -> dict[str, Array]:
    """An LSTM cell whose forget gate is shut. It can pass a carry on, but cannot count."""
    i, o, g = jnp.split(gates_BG, 3, axis=-1)
    i, f, o, g = nn.sigmoid(i), jnp.zeros_like(c_BH), nn.sigmoid(o), jnp.tanh(g)
    c_BH = i * g
    h_BH = o * jnp.tanh(c_BH)
    return {"input": i, "forget": f, "output": o, "candidate": g, "cell": c_BH, "hidden": h_BH}


class BaseNetwork(nn.Module):
    """A Flax module that declares its parameters with `parameter`, and follows the `model.` keys.

    Attributes:
      config: The `model.` keys.
      vocabulary_size: The number of tokens, V.
      fused: Faster forms of the same operations. Training sets it.
      vocabulary: Each token's character, for a network that tells digits from the rest.
      training: Whether its gradient will be taken, for a network that then computes otherwise.
    """

    config: ModelConfig
    vocabulary_size: int
    fused: Fused | None = None
    vocabulary: str = ""
    training: bool = False

    reads_whole: ClassVar[bool] = False  # If so, it has no carry, and takes a text in one piece.

    @property
    def reads_any_length(self) -> bool:
        """Whether nothing in it can tell how long a number is."""
        return False

    @property
    def limits(self) -> Limits:
        return Limits()

    @nn.nowrap
    def zero_carry(self, rows: int, length: int) -> Any:
        raise NotImplementedError

    @nn.nowrap
    def _draw(self, initializer: Initializer, seed: Any, shape: Sequence[int]) -> np.ndarray:
        draw = uniform if self.config.init == "uniform" else initializer
        return draw(np.random.default_rng(seed), tuple(shape)).astype(np.float32)

    @nn.nowrap
    def init_params(self, seed: int, shapes: dict[str, Any]) -> dict[str, Any]:
        """Draws the parameters of a run with this seed, alike on every device and release."""
        declared, rng, zero_TB = {}, np.random.default_rng(seed), np.zeros((1, 1), np.int32)

        def note(method: Callable, args: tuple, kwargs: dict, context: Any) -> Any:
            if context.method_name == "parameter":
                declared[args[0]] = args[1]
            return method(*args, **kwargs)

        def flax_init() -> Any:
            return self.init(jax.random.key(seed), self.zero_carry(1, 1), zero_TB, zero_TB > 0)

        with nn.intercept_methods(note):
            jax.eval_shape(flax_init)
        drawn = {key: self._draw(declared[key], rng, shapes[key].shape) for key in sorted(declared)}
        return drawn if drawn.keys() == shapes.keys() else flax_init()["params"] | drawn

    def parameter(self, name: str, initializer: Initializer, /, *shape: int) -> Array:
        """Declares a parameter. Under `model.dtype=bfloat16`, a matrix is rounded to that."""

        def for_flax(key: Array) -> Array:
            return jax.pure_callback(
                lambda seed: self._draw(initializer, int(seed), shape),
                jax.ShapeDtypeStruct(shape, np.float32), jax.random.bits(key),
                vmap_method="sequential",
            )  # fmt: skip

        value = self.param(name, for_flax)
        rounded = self.config.dtype == "bfloat16" and len(shape) == 2
        return value.astype(jnp.bfloat16) if rounded else value

    def matmul(self, x: Array, weights: Array) -> Array:
        """`x @ weights`, as float32."""
        return self.fused.matmul(x, weights) if self.fused else matmul(x, weights)

    def affine(self, x: Array, weights: Array, bias: Array) -> Array:
        """`x @ weights + bias`, cast to the weights' dtype to save memory."""
        dtype = weights.dtype
        if self.fused and self.fused.on_accelerator:
            return self.fused.affine(x.astype(dtype), weights, bias).astype(dtype)
        return (self.matmul(x.astype(dtype), weights).astype(dtype) + bias).astype(dtype)

    def look_up(self, table: Array, tokens: Array) -> Array:
        """`table[tokens]`."""
        return self.fused.look_up(table, tokens) if self.fused else jnp.asarray(table)[tokens]

    def dropout(self, x: Array) -> Array:
        """Applies `model.dropout`, in training only."""
        return nn.Dropout(self.config.dropout, deterministic=not self.has_rng("dropout"))(x)

    def maybe_normalize(self, h: Array) -> Array:
        """Normalizes a layer's output, if `model.normalize` is set."""
        h = h.astype(jnp.float32)
        return rms_norm(h) if self.config.normalize else h

    def swiglu(self, x: Array, width: int, suffix: str = "") -> Array:
        """Applies a gated feed-forward layer with `width` hidden units to x[..., H]."""
        H = self.config.hidden_size
        gates = self.matmul(x, self.parameter(f"readout_gates{suffix}", fan_in(), H, 2 * width))
        value, gate = jnp.split(gates, 2, axis=-1)
        weights = self.parameter(f"readout{suffix}", fan_in(0.3), width, H)
        return self.matmul(value * nn.silu(gate), weights)

    def attention(
        self, index: int, cache: Cache, x_TBH: Array, reset_TB: Array, **options: Any
    ) -> tuple[Cache, Array]:
        """Applies `attend` between its two projections, and returns the cache and y_TBH."""
        H = self.config.hidden_size
        weights_HG = self.parameter(f"attention_{index}", fan_in(), H, 3 * H)
        projected = self.matmul(rms_norm(x_TBH), weights_HG)
        cache, y_TBH, weights_TBNL = attend(cache, projected, reset_TB, **options)
        self.sow("intermediates", f"attention_{index}", weights_TBNL)
        return cache, self.matmul(y_TBH, self.parameter(f"attended_{index}", fan_in(0.3), H, H))

    def logits(self, h_TBH: Array, wanted_K: Array | None) -> Array:
        """Computes the wanted positions' logits. For the paper's model, that is one affine map."""
        V, H = self.vocabulary_size, self.config.hidden_size
        top = self.dropout(self.maybe_normalize(select(h_TBH, wanted_K)))
        if self.config.readout == "gated":
            top += self.swiglu(top, H)
        weights_HV = self.parameter("output", fan_in(0.3), H, V)
        return self.matmul(top, weights_HV) + self.parameter("output_bias", zeros, V)
