"""The paper's recipe from its first step to its own end, at a size that takes seconds."""

import itertools
import re

import jax
import numpy as np
import pytest

import lte
from lte.data.sampling import split_of
from lte.runs.folder import RunFolder
from lte.training.chips import Chip
from lte.training.step import init_state, train_step
from tests.helpers import loaded_run

SMALL = {
    "model.hidden_size": 16,
    "model.num_layers": 1,
    "train.batch_size": 8,
    "train.check_every": 20,
    "train.min_rate": 0.35,
    "eval.validation_examples": 64,
    "eval.test_examples": 256,
    "task.length": 3,
}


@pytest.mark.parametrize("strategy", ["baseline", "naive", "mix", "combined"])
@pytest.mark.parametrize("task", ["program", "addition", "memorize"])
def test_it_climbs_stops_and_tests_as_it_trains(tmp_path, task, strategy):
    config = lte.load_config(task, SMALL | {"curriculum.strategy": strategy})
    config.task.length = 4 if task == "memorize" else 3  # It would learn all 333 by heart.
    config.train.max_steps = 20_000  # Never reached, unless the rule stalls.
    result = lte.train(config, tmp_path)
    records = RunFolder(tmp_path).metrics()
    lengths = [length for length, _ in itertools.groupby(r["level"]["length"] for r in records)]
    assert (lengths, result["stop_reason"]) == (list(range(1, config.task.length + 1)), "min_rate")
    tested = result["test"]["char_accuracy"]
    assert tested > result["test_details"]["constant_guess"]["char_accuracy"]
    # Mix and combined also train on shorter examples, which are easier than the test's.
    gap = {"mix": 0.25, "combined": 0.1}.get(strategy, 0.05)
    assert tested > np.mean([r["train"]["char_accuracy"] for r in records[-3:]]) - gap


def test_every_way_of_scoring_starts_from_the_same_training_examples(tmp_path):
    config = lte.load_config("memorize", SMALL | {"train.max_steps": 600, "train.min_rate": 0})
    config.task.length = 4
    result = lte.train(config, tmp_path / "run")
    lte.export_model(lte.load_model(tmp_path / "run"), tmp_path / "file")
    for source in ("run", "file"):
        model = lte.load_model(tmp_path / source)
        test = lte.evaluate_grid(model, [4], [1], 256)
        assert test["char_accuracy"] == result["test"]["char_accuracy"]
    examples = "".join(model.primer).split(".")[:-1]
    programs = np.array([example.partition("@")[0].encode() for example in examples])
    assert len(programs) == 32 and not split_of(programs).any()
    alone, beside = (lte.predict_programs(model, texts)[0] for texts in (["12"], ["12", "3456"]))
    np.testing.assert_allclose(alone.confidence, beside.confidence, atol=1e-5)


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
@pytest.mark.parametrize(
    "dtype, precision, soaps",
    [
        ("float32", "HIGHEST", "HIGHEST"),
        ("auto", "HIGHEST", "HIGH"),
        ("native", "DEFAULT", "DEFAULT"),
    ],
)
def test_every_float32_product_of_a_step_has_the_precision_asked_for(
    platform, dtype, precision, soaps
):
    """That includes attention's products, and SOAP's, which are TF32 beside bfloat16."""
    run = loaded_run("executor:smoke", {"model.dtype": dtype})
    config = run.step_config.on(Chip(platform.replace("cuda", "gpu"), has_bfloat16=True))
    state = jax.eval_shape(lambda params: init_state(config, params), config.network.shapes())
    batch, hyper, _ = jax.tree.map(lambda x: x[0], run.steps())
    traced = jax.jit(train_step, static_argnums=0).trace(config, state, batch, hyper, 0)
    text = traced.lower(lowering_platforms=(platform,)).as_text()
    products = [line for line in text.splitlines() if "dot_general" in line and "bf16" not in line]
    found = {re.search(r"precision = \[(\w+)", line)[1] for line in products}
    assert len(products) > 20 and found == {precision, soaps}
    assert ("xbf16" in text) == (dtype == "auto")
