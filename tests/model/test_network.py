import dataclasses
import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import lte
from lte.config.schema import ModelConfig
from lte.model import Network, initializers, lstm
from lte.model.fused import Fused

T, B, H, V = 7, 3, 8, 11
NETWORK = Network(ModelConfig(hidden_size=H), V)
RNG = np.random.default_rng(0)
PARAMS = {name: 5 * value for name, value in NETWORK.init_params(0).items()}
CARRY = jax.tree.map(lambda x: RNG.normal(size=x.shape).astype("f"), NETWORK.zero_carry(B))
TOKENS, RESET = RNG.integers(V, size=(T, B)), RNG.random((T, B)) < 0.2
assert_close = functools.partial(
    jax.tree.map, functools.partial(np.testing.assert_allclose, atol=2e-5)
)


def read_with_flax(params, carry, tokens, reset):
    below, states = params["embedding"][tokens], []
    for layer, state in enumerate(carry):
        inputs, recurrent, bias = (
            jnp.split(params[f"{role}_{layer}"], 4, -1) for role in ("input", "recurrent", "bias")
        )
        gates = {f"i{gate}": {"kernel": inputs[k]} for k, gate in enumerate("ifog")}
        gates |= {f"h{g}": {"kernel": recurrent[k], "bias": bias[k]} for k, g in enumerate("ifog")}

        def step(state, now, gates=gates):
            state = jax.tree.map(lambda x: jnp.where(now[1][:, None], 0, x), state)
            return nn.LSTMCell(H).apply({"params": gates}, state, now[0])

        state, below = jax.lax.scan(step, state, (below, reset))
        states.append(state)
    return tuple(states), below @ params["output"] + params["output_bias"]


def test_values_and_gradients_match_flax_lstm_cell():
    def outputs_and_gradients(function):
        def loss(params, carry):
            outputs = function(params, carry, TOKENS, RESET)
            return sum(jnp.sin(x).sum() for x in jax.tree.leaves(outputs)), outputs

        return jax.jit(jax.grad(loss, (0, 1), has_aux=True))(PARAMS, CARRY)

    assert_close(outputs_and_gradients(NETWORK.read), outputs_and_gradients(read_with_flax))


@pytest.mark.parametrize("fused", [None, Fused(), Fused(on_accelerator=True)])
def test_bfloat16_products_stay_close_and_keep_a_float32_state(fused):
    def gradient(network):
        def loss(params):
            carry, logits = network.read(params, CARRY, TOKENS, RESET)
            assert {x.dtype for x in jax.tree.leaves((carry, logits))} == {np.dtype("float32")}
            return jnp.sin(logits).sum()

        return np.concatenate([x.ravel() for x in jax.jit(jax.grad(loss))(PARAMS).values()])

    exact = gradient(NETWORK)
    rough = gradient(Network(dataclasses.replace(NETWORK.config, dtype="bfloat16"), V, fused))
    assert 0 < np.linalg.norm(rough - exact) / np.linalg.norm(exact) < 0.02


def test_the_papers_size_and_initial_range():
    values = np.concatenate([x.ravel() for x in Network(ModelConfig(), 42).init_params(0).values()])
    assert values.size == pytest.approx(2.6e6, rel=0.01)
    assert 0.0799 < np.abs(values).max() <= np.float32(0.08)


def test_the_gru_matches_flax():
    network = Network(ModelConfig(hidden_size=H, num_layers=1, name="gru"), V)
    params = {name: 5 * value for name, value in network.init_params(0).items()}
    inputs, recurrent, bias = (
        jnp.split(params[f"{role}_0"], 3, -1) for role in ("input", "recurrent", "gru_bias")
    )
    gates = {f"i{g}": {"kernel": inputs[k], "bias": bias[k]} for k, g in enumerate("zrn")}
    gates |= {f"h{g}": {"kernel": recurrent[k]} for k, g in enumerate("zrn")}
    gates["hn"]["bias"] = np.zeros(H)
    h, outputs = np.zeros((B, H)), []
    for tokens, reset in zip(TOKENS, RESET, strict=True):
        before = np.where(reset[:, None], 0, h)
        h, _ = nn.GRUCell(H).apply({"params": gates}, before, params["embedding"][tokens])
        outputs.append(h @ params["output"] + params["output_bias"])
    assert_close(network.read(params, network.zero_carry(B), TOKENS, RESET)[1], np.stack(outputs))


def scan_gradient(scan):
    """For a cell with a parameter of its own: a peephole."""
    rng = np.random.default_rng(0)
    weights, inputs, peephole = (
        rng.normal(size=s).astype("f") for s in [(H, 4 * H), (T, B, 4 * H), 4]
    )

    def loss(weights, inputs, peephole, state):
        def cell(gates, c):
            return lstm.cell(gates + jnp.kron(peephole, c), c)

        state, values = scan(cell, 0.3 * weights, inputs, RESET, state)
        return sum(jnp.sin(x).sum() for x in (*state, values["hidden"]))

    return jax.jit(jax.value_and_grad(loss, range(4)))(weights, inputs, peephole, CARRY[0])


@pytest.mark.parametrize("fused", [Fused(), Fused(unroll=3, on_accelerator=True)])
def test_the_fused_forms_have_the_plain_ones_gradients(fused):
    assert_close(scan_gradient(fused.scan), scan_gradient(lstm.scan))

    def gradient(network):
        return jax.jit(jax.grad(lambda p: jnp.sin(network.read(p, CARRY, TOKENS, RESET)[1]).sum()))

    assert_close(gradient(NETWORK.clone(fused=fused))(PARAMS), gradient(NETWORK)(PARAMS))


def test_a_loaded_model_has_hessian_products():
    model = lte.load_model("addition")
    network, carry = model.network, model.network.zero_carry(B)

    def loss(params):
        return jnp.sin(network.apply({"params": params}, carry, TOKENS, RESET)[1]).mean()

    along = jax.tree.map(jnp.zeros_like, model.params) | {
        "output_bias": jnp.ones(network.vocabulary_size)
    }
    product = jax.jit(lambda params: jax.jvp(jax.grad(loss), [params], [along])[1])(model.params)
    # Shifting every logit alike, the second derivative of a sine is minus the sine.
    assert float(product["output_bias"].sum()) == pytest.approx(
        -float(loss(model.params)), abs=1e-5
    )


@pytest.mark.parametrize("init", ["uniform", "scaled"])
def test_flax_init_draws_like_a_run(init):
    network = Network(ModelConfig(hidden_size=32, init=init), V)
    draw = jax.jit(lambda key: network.init(key, network.zero_carry(B), TOKENS, RESET)["params"])
    first, second, ours = draw(jax.random.key(0)), draw(jax.random.key(1)), network.init_params(0)
    for name in ("embedding", "input_1", "recurrent_0", "bias_0"):
        assert float(np.std(first[name])) == pytest.approx(ours[name].std(), rel=0.25)
        assert not np.allclose(first[name], second[name])


def test_a_network_takes_its_cell_as_a_field_and_keeps_the_fast_scan():
    def peephole(gates, c, parameter):
        weights = parameter("peephole", lambda rng, shape: np.full(shape, 0.5), 4)
        return lstm.cell(gates + jnp.kron(weights, c), c)

    lte.register_network("peephole", functools.partial(lte.LSTM, cell=peephole))
    plain = Network(ModelConfig(hidden_size=H, name="peephole", init="scaled"), V)
    fast, params = plain.clone(fused=Fused()), plain.init_params(0)
    assert fast.build().fused and params["peephole_1"].tolist() == [0.5] * 4

    def gradient(network):
        return jax.jit(jax.grad(lambda p: jnp.sin(network.read(p, CARRY, TOKENS, RESET)[1]).sum()))

    assert_close(found := gradient(fast)(params), gradient(plain)(params))
    assert np.all(found["peephole_0"]) and "peephole_0" not in NETWORK.shapes()


def test_a_parameters_start_follows_its_declaration_and_not_its_name():
    class Named(lte.LSTM):
        def logits(self, h_TBH, wanted_K):
            self.parameter("embedding_9", initializers.zeros, 3)
            self.param("plain", nn.initializers.ones, (2,))
            return super().logits(h_TBH, wanted_K)

    lte.register_network("named", Named)
    params = Network(ModelConfig(hidden_size=H, name="named", init="scaled"), V).init_params(0)
    assert params["embedding_9"].tolist() == [0, 0, 0] and params["plain"].tolist() == [1, 1]
