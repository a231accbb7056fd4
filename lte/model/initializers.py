"""Initial parameters. NumPy draws them: the same on every device, and nothing to compile."""

import jax
import numpy as np
from jax import Array

_LONGEST_MEMORY = 20  # Characters.
_GAINS = {"readout": 0.3, "output": 0.3, "attended": 0.3}  # The others have 1.


def _scaled(rng: np.random.Generator, role: str, shape: tuple[int, ...]) -> np.ndarray:
    """Keeps the signal's size from layer to layer, and gives the cells a range of memories."""
    match role:
        case "embedding":
            return rng.normal(size=shape)
        case "recurrent":
            squares = (rng.normal(size=(shape[0],) * 2) for _ in range(shape[1] // shape[0]))
            return np.hstack([np.linalg.qr(square).Q for square in squares])
        case "bias":  # Chrono initialization: Tallec and Ollivier, arXiv:1804.11188.
            # It takes four gates, of which the first two are the input and the forget gate.
            forget = np.log(rng.uniform(1, _LONGEST_MEMORY, shape[0] // 4))
            return np.concatenate([-forget, forget, np.zeros(shape[0] - 2 * len(forget))])
        case "gru_bias":
            update = np.log(rng.uniform(1, _LONGEST_MEMORY, shape[0] // 3))
            return np.concatenate([update, np.zeros(2 * len(update))])
        case "output_bias" | "zero_bias":
            return np.zeros(shape)
    return rng.normal(scale=_GAINS.get(role, 1.0) / np.sqrt(shape[0]), size=shape)


def draw(scheme: str, name: str, rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Draws the named parameter under `model.init`: the paper's `uniform`, or `scaled`."""
    if scheme == "uniform":
        return rng.uniform(-0.08, 0.08, shape).astype(np.float32)
    return _scaled(rng, name.rstrip("_0123456789"), shape).astype(np.float32)


def for_flax(scheme: str, name: str) -> jax.nn.initializers.Initializer:
    """Wraps `draw` as a Flax initializer, which takes a JAX key."""

    def initializer(key: Array, shape: tuple[int, ...]) -> Array:
        def on_host(seed: Array) -> np.ndarray:
            return draw(scheme, name, np.random.default_rng(int(seed)), shape)

        result = jax.ShapeDtypeStruct(shape, np.float32)
        return jax.pure_callback(on_host, result, jax.random.bits(key), vmap_method="sequential")

    return initializer  # type: ignore[return-value]
