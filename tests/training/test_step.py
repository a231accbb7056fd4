import jax
import numpy as np
import optax
import pytest

import lte
from lte.config import resolve
from lte.optimizers.soap import scale_by_soap
from lte.training.run import Run
from lte.training.step import Learner

SMALL = {
    "model.hidden_size": 8,
    "model.num_layers": 1,
    "train.batch_size": 4,
    "train.check_every": 2,
}


def first_step(tmp_path, overrides):
    run = Run(resolve(lte.load_config("program", SMALL | overrides)), tmp_path)
    state = run.learner.init(run.learner.network.init_params(0))
    batch, knobs, _ = jax.tree.map(lambda x: x[0], run.next_steps())
    return run.learner, state, batch, jax.jit(run.learner.step)(state, batch, knobs, 0)


def test_the_papers_step_is_clipped_sgd_on_the_answers_loss_per_row(tmp_path):
    learner, state, batch, after = first_step(tmp_path, {"train.clip_norm": 1.0})

    def loss(params):
        _, logits = learner.network.read(params, state.carry, batch.inputs, batch.reset)
        chosen = jax.numpy.take_along_axis(jax.nn.log_softmax(logits), batch.targets[..., None], -1)
        return -(chosen[..., 0] * batch.scored).sum() / 4

    value, gradient = jax.jit(jax.value_and_grad(loss))(state.params)
    norm = optax.tree.norm(gradient)
    assert norm > 1
    assert float(after.tally.loss) / 4 == pytest.approx(float(value), rel=1e-5)
    assert jax.jit(learner.loss)(state.params, state.carry, batch)[0] == pytest.approx(
        float(value), rel=1e-5
    )
    for name, before in state.params.items():
        np.testing.assert_allclose(
            after.params[name], before - 0.5 * gradient[name] / norm, atol=1e-6
        )
    assert np.any(after.carry[0][0])


@pytest.mark.parametrize("optimizer", ["adam", "muon"])
def test_optax_optimizers_go_downhill(tmp_path, optimizer):
    overrides = {"train.optimizer": optimizer, "train.learning_rate": 0.01}
    learner, state, batch, after = first_step(tmp_path, overrides)
    loss = jax.jit(Learner.loss, static_argnums=0)
    assert (
        loss(learner, after.params, state.carry, batch)[0]
        < loss(learner, state.params, state.carry, batch)[0]
    )


def test_soap_beats_adam_on_a_rotated_ill_conditioned_problem():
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

    assert error(scale_by_soap(8)) < 0.2 * error(
        optax.with_extra_args_support(optax.scale_by_adam())
    )
