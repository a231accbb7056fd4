"""Measures of a code: the states [example, cell] that a set of examples leaves in a model."""

import numpy as np

_RIDGE = 1e-3  # As a share of a cell's mean variance.


def _centred(states_ND: np.ndarray) -> np.ndarray:
    """A shift that all examples share is no change of code."""
    return states_ND - states_ND.mean(axis=0, dtype=float)


def effective_dimension(states_ND: np.ndarray) -> float:
    """The participation ratio: k for states that vary equally in k directions and in no others."""
    variances = np.linalg.svd(_centred(states_ND), compute_uv=False) ** 2
    return float(variances.sum() ** 2 / (variances**2).sum())


def fit_readout(states_ND: np.ndarray, digits_NL: np.ndarray) -> np.ndarray:
    """Ridge regression from a state to the one-hot digit at each place."""
    states_ND = _centred(states_ND)
    gram_DD = states_ND.T @ states_ND
    gram_DD += _RIDGE * gram_DD.diagonal().mean() * np.eye(len(gram_DD))
    return np.linalg.solve(gram_DD, states_ND.T @ np.eye(10)[digits_NL].reshape(len(digits_NL), -1))


def readout_accuracy(readout: np.ndarray, states_ND: np.ndarray, digits_NL: np.ndarray) -> float:
    votes = (_centred(states_ND) @ readout).reshape(*digits_NL.shape, 10)
    return float(np.mean(votes.argmax(axis=-1) == digits_NL))
