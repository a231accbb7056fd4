"""What a study of one's own adds to a run: more difficulties, an optimizer, dropout, a callback."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import lte
from lte.config import resolve
from lte.model import Network
from lte.runs.folder import RunFolder
from lte.sweeps.plan import make_plan
from tests.helpers import assert_same_run, final_arrays, loaded_run

SMALL = {"model.hidden_size": 8, "train.batch_size": 4, "train.check_every": 5, "task.length": 2}
SMALL |= {"train.max_steps": 15, "eval.validation_examples": 16, "eval.test_examples": 32}


def test_extra_difficulties_are_scored_and_change_nothing_about_training(smoke_run, tmp_path):
    result = lte.train(lte.load_config("program:smoke", {"eval.extra": "2x1,8x2"}), tmp_path)
    np.testing.assert_equal(final_arrays(tmp_path), final_arrays(smoke_run))
    for line, plain in zip(
        *(RunFolder(path).metrics() for path in (tmp_path, smoke_run)), strict=True
    ):
        extra = line.pop("extra")
        assert line == plain and extra["2x1"] == line["validation"] != extra["8x2"]
    [cell] = lte.evaluate_grid(lte.load_model(tmp_path), [8], [2], 64)["cells"]
    assert (
        result["extra"]["2x1"] == result["test"] and result["extra"]["8x2"].items() <= cell.items()
    )


@pytest.mark.slow
def test_extra_difficulties_work_with_a_file_and_a_trace_beside_a_run_without_them(tmp_path):
    (tmp_path / "f").write_text("\n".join(f"{a}+{b}" for a in range(1, 11) for b in range(1, 11)))
    settings = {
        "task.data": tmp_path / "f",
        "task.trace": True,
        "sweep.eval.extra": ["", "1x1,5x1"],
    }
    outcome = lte.run_sweep(
        lte.load_config("program", SMALL | settings | {"eval.validation_examples": 64}),
        tmp_path / "sweep",
        lte.Launch("stack", 2),
    )
    plain, extra = (RunFolder(path).metrics()[-1] for path in outcome.done)
    assert "extra" not in plain and extra["train"] == pytest.approx(plain["train"])
    # Some generated sums of one digit are rows of the file.
    assert extra["extra"]["1x1"]["examples"] < extra["extra"]["5x1"]["examples"] == 64


@pytest.mark.parametrize(
    "overrides, message",
    [
        ({"eval.extra": "8"}, "like 8x1"),
        ({"eval.extra": "19x1"}, "up to 18x10"),
        ({"train.optimizer": "adan"}, "Did you mean 'adam'"),
    ],
)
def test_mistakes(overrides, message):
    with pytest.raises(lte.UserError, match=message):
        make_plan(lte.load_config("program:smoke", overrides | {"sweep.seeds": 0}))


def test_a_callback_gets_the_model_of_its_line(smoke_run, tmp_path):
    lines, models = [], []
    lte.train(
        lte.load_config("program:smoke"),
        tmp_path,
        lambda line: [lines.append(line), models.append(line.model())],
    )
    assert [model.step for model in models] == [10, 20, 30, 40]
    np.testing.assert_equal(
        jax.device_get(models[-1].params), jax.device_get(lte.load_model(smoke_run).params)
    )
    assert not np.allclose(models[0].params["output"], models[-1].params["output"])
    with pytest.raises(lte.UserError, match="within the callback"):
        lines[0].model()


def test_a_users_optimizer_gives_the_direction_of_a_step(tmp_path):
    lte.register_optimizer("sign", optax.scale_by_sign)
    settings = {"train.optimizer": "sign", "train.max_steps": 1, "train.learning_rate": 0.25}
    lte.train(lte.load_config("program", SMALL | settings), tmp_path)
    model = lte.load_model(tmp_path)
    moved = np.abs(model.params["output"] - model.network.init_params(0)["output"])
    np.testing.assert_allclose(moved, 0.25, rtol=1e-5)


def test_dropout_and_an_optimizer_with_random_state_resume_exactly(tmp_path):
    lte.register_optimizer(
        "noisy", lambda: optax.chain(optax.add_noise(1e-4, 0.5, key=0), optax.scale_by_lion())
    )
    settings = SMALL | {
        "train.optimizer": "noisy",
        "train.learning_rate": 0.01,
        "model.dropout": 0.3,
    }
    lte.train(lte.load_config("program", settings), tmp_path / "whole")
    for steps in (7, 15):
        lte.train(
            lte.load_config("program", settings | {"train.max_steps": steps}), tmp_path / "parts"
        )
    assert_same_run(tmp_path / "whole", tmp_path / "parts")
    keys = np.concatenate(
        [loaded_run("program", SMALL | {"seed": n}).steps().hyper.dropout_key for n in (0, 1)]
    )
    assert len(np.unique(keys, axis=0)) == 10


class Dropping(nn.Module):
    config: object
    vocabulary_size: int
    deterministic: object = None

    def zero_carry(self, rows, length):
        return jnp.zeros(rows)

    @nn.compact
    def __call__(self, carry, tokens_TB, reset_TB):
        x = nn.Embed(self.vocabulary_size, self.vocabulary_size)(tokens_TB)
        return carry, nn.Dropout(self.config.dropout, deterministic=self.deterministic)(x)


@pytest.mark.parametrize(
    "name", ["lstm", "gru", "lstm_attention", "transformer", "by_place", "own", "own, always on"]
)
def test_dropout_needs_a_key_and_is_off_without_one(name):
    lte.register_network("own", Dropping)
    lte.register_network("own, always on", lambda config, size: Dropping(config, size, False))
    tokens = np.arange(12).reshape(4, 3)

    def logits(rate, key):
        settings = {"model.name": name, "model.dropout": rate, "model.hidden_size": 24}
        config = resolve(lte.load_config("program:smoke", settings))
        network = Network.of(config.model, config.task.codec.vocabulary)
        arguments = network.init_params(0), network.zero_carry(3, 4), tokens, tokens < 3, None, key
        return jax.jit(network.read)(*arguments)[1]

    plain = logits(0, None)
    np.testing.assert_array_equal(logits(0.5, None), plain)
    assert not np.allclose(logits(0.5, jax.random.key(0)), plain)
