"""How parameters start under `model.init=scaled`. Each declaration names one of these.

They keep the signal's size from layer to layer, and give the cells a range of memories. NumPy draws
them, so they are the same on every device, and there is nothing to compile.
"""

from collections.abc import Callable

import numpy as np

Shape = tuple[int, ...]
Initializer = Callable[[np.random.Generator, Shape], np.ndarray]
_LONGEST_MEMORY = 20  # Characters.


def uniform(rng: np.random.Generator, shape: Shape) -> np.ndarray:
    """The paper's, which every parameter gets under `model.init=uniform`."""
    return rng.uniform(-0.08, 0.08, shape)


def zeros(rng: np.random.Generator, shape: Shape) -> np.ndarray:
    return np.zeros(shape)


def normal(rng: np.random.Generator, shape: Shape) -> np.ndarray:
    return rng.normal(size=shape)


def fan_in(gain: float = 1.0) -> Initializer:
    """Makes an initializer for a matrix whose outputs are `gain` times as large as its inputs."""
    return lambda rng, shape: rng.normal(scale=gain / np.sqrt(shape[0]), size=shape)


def orthogonal(rng: np.random.Generator, shape: Shape) -> np.ndarray:
    """Draws an orthogonal matrix for each gate."""
    squares = (rng.normal(size=(shape[0],) * 2) for _ in range(shape[1] // shape[0]))
    return np.hstack([np.linalg.qr(square).Q for square in squares])


def chrono(*signs: int) -> Initializer:
    """Makes Tallec and Ollivier's biases (arXiv:1804.11188), with a sign for each gate."""

    def draw(rng: np.random.Generator, shape: Shape) -> np.ndarray:
        return np.kron(signs, np.log(rng.uniform(1, _LONGEST_MEMORY, shape[0] // len(signs))))

    return draw
