"""Initial parameters. NumPy draws them: the same on every device, and nothing to compile."""

import numpy as np

_LONGEST_MEMORY = 20  # Characters.
_GAINS = {"input": 1.0, "readout_gates": 1.0, "readout": 0.3, "output": 0.3}
_GAINS |= {"attention": 1.0, "attended": 0.3}


def uniform(rng: np.random.Generator, role: str, shape: tuple[int, ...]) -> np.ndarray:
    """The paper's."""
    return rng.uniform(-0.08, 0.08, shape)


def scaled(rng: np.random.Generator, role: str, shape: tuple[int, ...]) -> np.ndarray:
    """Keeps the signal's size from layer to layer, and gives the cells a range of memories."""
    match role:
        case "embedding":
            return rng.normal(size=shape)
        case "recurrent":
            squares = (rng.normal(size=(shape[0],) * 2) for _ in range(shape[1] // shape[0]))
            return np.hstack([np.linalg.qr(square).Q for square in squares])
        case "bias":  # Chrono initialization: Tallec and Ollivier, arXiv:1804.11188.
            forget = np.log(rng.uniform(1, _LONGEST_MEMORY, shape[0] // 4))
            return np.concatenate([-forget, forget, np.zeros(shape[0] // 2)])
        case "gru_bias":
            update = np.log(rng.uniform(1, _LONGEST_MEMORY, shape[0] // 3))
            return np.concatenate([update, np.zeros(2 * len(update))])
        case "output_bias":
            return np.zeros(shape)
    return rng.normal(scale=_GAINS[role] / np.sqrt(shape[0]), size=shape)


SCHEMES = {"uniform": uniform, "scaled": scaled}
