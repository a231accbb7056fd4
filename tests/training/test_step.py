import functools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import lte
from experiments.benchmark import h100
from lte.model import lstm
from lte.training.stack import scored_bound, train_steps
from lte.training.step import init_state, loss_fn, train_step
from tests.helpers import loaded_run

SMALL = {
    "model.hidden_size": 8,
    "model.num_layers": 1,
    "train.batch_size": 4,
    "train.check_every": 2,
}


def first_step(overrides):
    run = loaded_run("program", SMALL | overrides)
    config = run.step_config
    state = init_state(config, config.network.init_params(0))
    batch, hyper, _ = jax.tree.map(lambda x: x[0], run.steps())
    after = jax.jit(train_step, static_argnums=0)(config, state, batch, hyper, 0)
    return config.network, state, batch, after


def test_the_papers_step_is_clipped_sgd_on_the_answers_loss_per_row():
    network, state, batch, after = first_step({"train.clip_norm": 1.0})

    def loss(params):
        _, logits = network.read(params, state.carry, batch.inputs, batch.reset)
        chosen = jax.numpy.take_along_axis(jax.nn.log_softmax(logits), batch.targets[..., None], -1)
        return -(chosen[..., 0] * batch.scored).sum() / 4

    value, gradient = jax.jit(jax.value_and_grad(loss))(state.params)
    norm = optax.tree.norm(gradient)
    assert norm > 1
    assert float(after.tally.loss) / 4 == pytest.approx(float(value), rel=1e-5)
    for name, before in state.params.items():
        np.testing.assert_allclose(
            after.params[name], before - 0.5 * gradient[name] / norm, atol=1e-6
        )
    assert np.any(after.carry[0][0])


@pytest.mark.parametrize("optimizer", ["adam", "muon"])
def test_optax_optimizers_go_downhill(optimizer):
    overrides = {"train.optimizer": optimizer, "train.learning_rate": 0.01}
    network, state, batch, after = first_step(overrides)
    loss = jax.jit(loss_fn, static_argnums=1)
    assert (
        loss(after.params, network, state.carry, batch)[0]
        < loss(state.params, network, state.carry, batch)[0]
    )


@pytest.mark.parametrize("name", ["lstm", "transformer"])
def test_reading_out_the_scored_positions_alone_changes_nothing(name):
    run = loaded_run("program:smoke", {"model.name": name})
    network, steps = run.step_config.network, run.steps()
    batch, bound = jax.tree.map(lambda x: x[0], steps.batch), scored_bound([steps])
    arguments = network.init_params(0), network, network.zero_carry(8, len(batch.inputs)), batch
    gradient = jax.jit(jax.grad(loss_fn, has_aux=True), static_argnums=(1, 4))
    assert batch.scored.sum() <= bound <= batch.scored.size / 2
    few, every = (jax.tree.leaves(gradient(*arguments, n)) for n in (bound, None))
    for ours, theirs in zip(few, every, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5, rtol=1e-5)
    steps.batch.scored[-1] = True
    assert scored_bound([steps]) is None


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_the_accelerator_stack_lowers_with_no_eigensolver(platform):
    config, max_scored, arguments = h100.first_call("figure4:fast")
    mesh = jax.sharding.Mesh([jax.devices()[:1]], ("runs", "rows"))
    exporter = jax.export.export(
        jax.jit(train_steps, static_argnums=(0, 1, 2)), platforms=[platform]
    )
    text = exporter(config, mesh, max_scored, *arguments).mlir_module()
    assert "36x64x1600xbf16" in text and "36x19x400x400xf32" in text
    assert "custom_call" not in text and "eigh" not in text.lower().replace("weight", "")


def coupled(gates_BG, c_BH, parameter):
    _, f, o, g = jnp.split(gates_BG, 4, axis=-1)
    c_BH = jax.nn.sigmoid(f) * c_BH + (1 - jax.nn.sigmoid(f)) * jnp.tanh(g)
    return {"cell": c_BH, "hidden": jax.nn.sigmoid(o) * jnp.tanh(c_BH)}


def test_another_cell_gets_its_own_gradient_in_training():
    overrides = {"model.hidden_size": 6, "train.clip_norm": 1e9, "train.learning_rate": 1}
    usual = first_step(overrides)[-1]
    lte.register_network("coupled", functools.partial(lte.LSTM, cell=coupled))
    network, state, batch, after = first_step(overrides | {"model.name": "coupled"})
    plain = network.clone(fused=None)
    grad_fn = jax.jit(jax.grad(lambda params: loss_fn(params, plain, state.carry, batch)[0]))
    gradient = grad_fn(state.params)
    for name, before in state.params.items():
        np.testing.assert_allclose(before - after.params[name], gradient[name], atol=1e-5)
    assert not np.allclose(usual.params["bias_0"], after.params["bias_0"], atol=1e-3)


def test_an_edited_scan_that_training_would_ignore_is_refused(monkeypatch, tmp_path):
    scan = lstm.scan
    monkeypatch.setattr(lstm, "scan", lambda cell, weights, *rest: scan(cell, 0 * weights, *rest))
    with pytest.raises(lte.UserError, match="fused.py"):
        lte.train(lte.load_config("program:smoke", {"model.hidden_size": 10}), tmp_path)
