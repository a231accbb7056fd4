"""A user's network with nested parameters of every rank, and a state that grows."""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import lte
from lte.config import resolve
from lte.model import NETWORKS, Network, lstm
from lte.optimizers.soap import scale_by_soap
from lte.reports.figures import captions
from lte.sweeps.plan import make_plan
from lte.training import cost


class Tape(nn.Module):
    """Writes the tokens on a tape, and reads the last few of the current example back."""

    config: object
    vocabulary_size: int
    reach: int = 2

    def zero_carry(self, rows, length):
        return {"tape": jnp.full((rows, length + self.reach), -1), "at": jnp.zeros(rows, int)}

    @nn.compact
    def __call__(self, carry, tokens_TB, reset_TB):
        def step(carry, now):
            tape, at = jnp.where(now[1][:, None], -1, carry["tape"]), carry["at"] + 1
            tape = tape.at[:, at[0] + self.reach - 1].set(now[0])
            seen = jax.lax.dynamic_slice_in_dim(tape, at[0], self.reach, axis=1)
            return {"tape": tape, "at": at}, jax.nn.one_hot(seen, self.vocabulary_size)

        carry, seen = jax.lax.scan(step, carry, (tokens_TB, reset_TB))
        gain = self.param("gain", nn.initializers.ones, ())
        return carry, gain * nn.DenseGeneral(self.vocabulary_size, axis=(-2, -1))(seen)


@pytest.fixture(autouse=True)
def tape(forget_plugins):
    lte.register_network("tape", Tape)


def test_it_learns_in_a_stack_under_soap(tmp_path):
    """With three digits, the one to write next is always four characters back."""
    overrides = {"model.name": "tape", "task.length": 3, "curriculum.strategy": "baseline"}
    overrides |= {"sweep.seeds": "0,1", "model.options.reach": "8", "train.learning_rate": 0.1}
    config = lte.load_config("memorize:smoke", overrides | {"train.max_steps": 100})
    outcome = lte.run_sweep(config, tmp_path, lte.Launch("stack", 2))
    assert len(outcome.done) == 2
    for folder in outcome.done:
        assert lte.evaluate_data(lte.load_model(folder), ["305", "918"])["exact_match"] == 1


@pytest.mark.parametrize(
    "overrides, message",
    [
        ({"model.name": "gruu"}, "Did you mean 'gru'"),
        ({"model.options.reech": 3}, "Did you mean 'reach'"),
        ({"model.options.reach": 0.5}, "must be an integer"),
        ({"train.layout": "streams"}, "train.layout=packed"),
    ],
)
def test_mistakes_are_refused_before_anything_is_written(tmp_path, overrides, message):
    config = lte.load_config("memorize:smoke", {"model.name": "tape"} | overrides)
    with pytest.raises(lte.UserError, match=message):
        lte.train(config, tmp_path / "run")
    with pytest.raises(lte.UserError, match=message):
        make_plan(lte.config.override(config, {"sweep.seeds": 0}), tmp_path)
    assert not list(tmp_path.iterdir())


class Counter(nn.Module):
    """Counts tokens, with one of the mistakes that a network can make."""

    config: object
    vocabulary_size: int
    mistake: str = ""

    def zero_carry(self, rows, length):
        return {"count": jnp.zeros(() if self.mistake == "first axis" else rows)}

    @nn.compact
    def __call__(self, carry, tokens_TB, reset_TB):
        def step(count, now):
            count = now[0] + jnp.where(now[1] & (self.mistake != "forget"), 0, count)
            return count, count

        count, counts = jax.lax.scan(step, carry["count"], (tokens_TB, reset_TB))
        logits = nn.Dense(self.vocabulary_size + (self.mistake == "logits"))(counts[..., None])
        return carry if self.mistake == "pieces" else {"count": count}, logits


@pytest.mark.parametrize("mistake", ["first axis", "logits", "forget", "pieces"])
def test_a_broken_rule_is_named_before_training(tmp_path, mistake):
    lte.register_network("counter", Counter)
    overrides = {"model.name": "counter", "model.options.mistake": mistake}
    with pytest.raises(lte.UserError, match=mistake):
        lte.train(lte.load_config("memorize:smoke", overrides), tmp_path)
    assert not list(tmp_path.iterdir())


def test_an_option_is_an_axis_and_counts_in_the_memory():
    config = lte.load_config("memorize:smoke", {"sweep.model.options.reach": "2,200"})
    config.model.name = "tape"
    small, large = make_plan(config).jobs
    assert small.path != large.path
    assert cost.bytes_per_run(large.config) > 10 * cost.bytes_per_run(small.config)
    assert resolve(small.config) == small.config


def test_soap_keeps_every_parameter_in_its_place():
    rng = np.random.default_rng(0)
    shapes = {"a": {"kernel": (4, 2, 2), "gain": ()}, "b": {"kernel": (4, 8), "bias": (8,)}}
    gradient = {m: {k: rng.normal(size=s) for k, s in own.items()} for m, own in shapes.items()}
    soap = scale_by_soap(4)
    direction, _ = soap.update(gradient, soap.init(gradient), position=1)
    jax.tree.map(lambda a, b: np.testing.assert_equal(np.sign(a), np.sign(b)), direction, gradient)


@pytest.mark.parametrize("name", [*NETWORKS, "tape", "my_cell"])
def test_a_caption_names_a_gated_read_out_only_if_the_network_has_one(name):
    lte.register_network("my_cell", functools.partial(lstm.LSTM, cell=lstm.cell))
    config = resolve(lte.load_config("program:fast", {"model.name": name}))
    parameters = Network.of(config.model, config.task.codec.vocabulary).shapes()
    assert ("gated read-out" in captions.describe(config)) == ("readout_gates" in parameters)
