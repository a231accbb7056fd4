import jax
import numpy as np
import optax
import pytest

import lte
from experiments.benchmark import h100
from lte.config import resolve
from lte.training.run import Run
from lte.training.stack import advance_all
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


@pytest.mark.parametrize("name", ["lstm", "transformer"])
def test_reading_out_the_scored_places_alone_changes_nothing(tmp_path, name):
    config = lte.load_config("program:smoke", {"model.name": name})
    run = Run(resolve(config), tmp_path)
    learner, batch = run.learner, jax.tree.map(lambda x: x[0], run.block().batches)
    params, carry = learner.network.init_params(0), learner.network.zero_carry(8, learner.window)
    gradient = jax.jit(jax.grad(learner.loss, has_aux=True), static_argnums=3)
    places = learner.places_for(batch.scored.sum())
    assert batch.scored.sum() <= places <= batch.scored.size / 2
    few, every = (jax.tree.leaves(gradient(params, carry, batch, n)) for n in (places, None))
    for ours, theirs in zip(few, every, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5, rtol=1e-5)
    assert learner.places_for(batch.scored.size // 2 + 1) is None


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_the_accelerator_stack_lowers_with_no_eigensolver(platform):
    learner, places, arguments = h100.figure4_stack()
    mesh = jax.sharding.Mesh(jax.devices()[:1], ("runs",))
    exporter = jax.export.export(advance_all, platforms=[platform])
    text = exporter(learner, mesh, places, *arguments).mlir_module()
    assert "36x64x1600xbf16" in text and "36x19x400x400xf32" in text
    assert "custom_call" not in text and "eigh" not in text.lower().replace("weight", "")
