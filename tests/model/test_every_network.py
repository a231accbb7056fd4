import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import lte
from lte.config import resolve
from lte.config.schema import ModelConfig
from lte.model import NETWORKS, Network
from lte.model.contract import check_state
from lte.training.step import StepConfig

T, B, V = 9, 3, 11
VOCABULARY = "0123456@L,+"
TOKENS = np.random.default_rng(0).integers(V, size=(T, B))
RESET = np.arange(T)[:, None] == np.array([0, 4, 6])
IN_PIECES = [name for name, builder in NETWORKS.items() if not builder.reads_whole]
each_network = pytest.mark.parametrize("name", IN_PIECES)


@functools.cache
def reader(name):
    network = Network.of(ModelConfig(hidden_size=24, init="scaled", name=name), VOCABULARY)
    return network, functools.partial(jax.jit(network.read), network.init_params(0))


def logits(name, tokens):
    network, read = reader(name)
    return read(network.zero_carry(B, T), tokens, RESET)[1]


@each_network
def test_a_token_reaches_the_rest_of_its_own_example_and_nothing_else(name):
    changed = TOKENS.copy()
    changed[2] = (changed[2] + 1) % V
    differs = (logits(name, TOKENS) != logits(name, changed)).any(axis=-1)
    expected = (np.arange(T)[:, None] >= 2) & (np.arange(T)[:, None] < np.array([T, 4, 6]))
    if name == "by_place":  # It may pass a digit over, but never sees another example.
        assert differs[2].all() and not (differs & ~expected).any()
    else:
        np.testing.assert_array_equal(differs, expected)


@each_network
def test_reading_in_pieces_from_a_cache_equals_the_whole_pass(name):
    network, read = reader(name)
    carry, pieces = network.zero_carry(B, T + 5), []
    for piece in (slice(0, 5), *(slice(t, t + 1) for t in range(5, T))):
        carry, own = read(carry, TOKENS[piece], RESET[piece])
        pieces.append(own)
    np.testing.assert_allclose(jnp.concatenate(pieces), logits(name, TOKENS), atol=1e-5)


class Careless(lte.LSTM):
    def layer(self, index, state, below, reset_TB):
        return super().layer(index, state, below, jnp.zeros_like(reset_TB))


@pytest.mark.parametrize("init", ["uniform", "scaled"])
def test_a_subclass_of_ours_is_held_to_the_rules_too(tmp_path, init):
    lte.register_network("careless", Careless)
    config = lte.load_config("addition:smoke", {"model.name": "careless", "model.init": init})
    with pytest.raises(lte.UserError, match="must forget all that came before"):
        lte.train(config, tmp_path)
    check_state(Network.of(ModelConfig(hidden_size=4, num_layers=3, init=init), VOCABULARY))


@pytest.mark.parametrize(
    "spec, overrides, message",
    [
        ("program", {"model.name": "transformer"}, "train.layout=packed"),
        ("executor", {"model.options.heads": 7}, "multiple of twice"),
        ("interpreter", {"task.trace_format": "values"}, "needs task.trace_format=columns"),
        ("interpreter", {"task.operations": "loop"}, "need an expression beside"),
        ("addition", {"task.shape": "free"}, "has no task.operations, shape"),
        ("memorize", {"task.trace": True}, "needs a task with a `trace`"),
    ],
)
def test_what_cannot_work_is_refused(spec, overrides, message):
    with pytest.raises(lte.UserError, match=message):
        StepConfig.of(resolve(lte.load_config(spec, overrides)))
