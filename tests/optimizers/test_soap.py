import re

import jax
import numpy as np
import optax
import pytest

from lte.optimizers import bases
from lte.optimizers.soap import scale_by_soap


@pytest.mark.parametrize("refresh", bases.REFRESHES)
def test_soap_beats_adam_on_a_rotated_ill_conditioned_problem(refresh):
    rng = np.random.default_rng(0)
    mixing = np.geomspace(1, 0.01, 8)[:, None] * np.linalg.qr(rng.normal(size=(8, 8))).Q
    truth = rng.normal(size=(8, 16))

    def error(optimizer):
        def step(carry, position):
            params, state = carry
            gradient = {"w": mixing.T @ mixing @ (params["w"] - truth)}
            direction, state = optimizer.update(gradient, state, position=position)
            return ({"w": params["w"] - 0.05 * (1 - position / 2000) * direction["w"]}, state), None

        start = {"w": np.zeros((8, 16), "f")}
        (params, _), _ = jax.lax.scan(step, (start, optimizer.init(start)), np.arange(2000))
        return np.abs(params["w"] - truth).mean()

    adam = optax.with_extra_args_support(optax.scale_by_adam())
    assert error(scale_by_soap(8, refresh)) < 0.2 * error(adam)


def test_jacobi_finds_an_orthogonal_eigenbasis_at_400_cells():
    axes = np.linalg.qr(np.random.default_rng(0).normal(size=(400, 400))).Q
    covariance = ((axes / np.arange(1, 401)) @ axes.T)[None].astype("f")
    basis, refresh = np.eye(400, dtype="f")[None], jax.jit(bases.jacobi)
    for _ in range(20):
        basis = np.asarray(refresh(covariance, basis))
        assert np.abs(basis.mT @ basis - np.eye(400)).max() < 1e-3
    rotated = (basis.mT @ covariance @ basis)[0]
    assert np.sum(np.diag(rotated) ** 2) > 0.98 * np.sum(covariance**2)


def test_jacobi_leaves_the_basis_alone_before_any_gradient():
    identity = np.eye(4, dtype="f")[None]
    np.testing.assert_array_equal(bases.jacobi(0 * identity, identity), identity)


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="only a CPU calls LAPACK")
def test_a_cpu_hands_lapack_one_matrix_at_a_time_even_in_a_stack():
    """Batches can deadlock, but only now and then, so this reads the program that would run."""
    factors = np.random.default_rng(0).normal(size=(4, 3, 16, 32)).astype("f")
    covariances, refresh = factors @ factors.mT, jax.jit(jax.vmap(bases.eigh))
    program = refresh.lower(covariances, covariances).as_text()
    assert re.findall(r"@lapack.* : \(tensor<(\w+)>\)", program) == ["16x16xf32"]
    basis = np.asarray(refresh(covariances, covariances))
    diagonal = np.linalg.eigvalsh(covariances)[..., None] * np.eye(16)
    np.testing.assert_allclose(basis.mT @ covariances @ basis, diagonal, atol=1e-3)
