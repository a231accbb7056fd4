"""Two ways to bring SOAP's bases up to date with covariances, both shaped [block, N, N]."""

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_batching import sequential_vmap

_PASSES = 2


def _eigenvectors(matrices: Array) -> Array:
    return jnp.linalg.eigh(matrices)[1]


def eigh(covariance: Array, old: Array) -> Array:
    """The exact eigenvectors. Accelerators solve for large ones a matrix at a time."""
    trace = jnp.trace(covariance, axis1=1, axis2=2)[:, None, None]
    # A diverged run must not hand NaN to a solver that the rest of its stack is waiting for.
    scaled = jnp.nan_to_num(covariance / trace, posinf=0, neginf=0)
    # On a CPU, jaxlib shares a batch out to its threads, and blocks one of them until it is solved.
    # With as many batches at once as there are threads, none is left to work, and the run hangs.
    one_by_one = jax.vmap(sequential_vmap(_eigenvectors))
    return lax.platform_dependent(scaled, cpu=one_by_one, default=_eigenvectors)


def _angles(rotated: Array) -> Array:
    """For each pair of axes, the Jacobi angle that would decorrelate them, as a skew matrix."""
    diagonal = jnp.diagonal(rotated, axis1=1, axis2=2)
    gap = diagonal[:, None, :] - diagonal[:, :, None]
    upper = jnp.triu(jnp.arctan2(jnp.where(gap < 0, -2, 2) * rotated, abs(gap)) / 2, 1)
    return upper - upper.mT


def _turn(covariance: Array, basis: Array) -> Array:
    angles = _angles(basis.mT @ covariance @ basis)
    square = angles @ angles
    # A bound on the spectral norm. The series for the rotation holds only while that is small.
    shrink = 1 / jnp.maximum(1, jnp.sum((square @ square) ** 2, (1, 2), keepdims=True) ** (1 / 8))
    basis += basis @ (shrink * angles + shrink**2 * square / 2)
    for _ in range(2):  # Newton-Schulz steps make it orthogonal again.
        basis = 1.5 * basis - 0.5 * basis @ (basis.mT @ basis)
    return basis


def jacobi(covariance: Array, old: Array) -> Array:
    """Turns the old basis towards the eigenvectors, every pair at once, with products alone."""
    return lax.fori_loop(0, _PASSES, lambda _, basis: _turn(covariance, basis), old)


REFRESHES = {"eigh": eigh, "jacobi": jacobi}
