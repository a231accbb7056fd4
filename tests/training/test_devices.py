"""One run with its rows split over virtual devices."""

import os
import subprocess
import sys

import jax
import numpy as np
import pytest

import lte
from lte.config import resolve
from lte.runs.folder import RunFolder
from lte.training import cost, devices
from tests.helpers import assert_same_run, final_arrays

# Neither 5 nor 7 rows divide evenly. The first is the paper's recipe, and the second has SOAP.
SMALL = {"model.hidden_size": 8, "model.num_layers": 1, "train.check_every": 2, "task.length": 1}
SMALL |= {"eval.validation_examples": 4, "eval.test_examples": 4, "train.max_steps": 4}
LAYOUTS = {
    "streams": ("addition", SMALL | {"train.batch_size": 5}),
    "packed": ("addition:smoke", SMALL | {"train.batch_size": 7, "train.cooldown": 0.0}),
}
SCRIPT = """
import lte
for name, plan in {
    "1": [(1, 4)], "2": [(2, 4)], "4": [(4, 4)], "2-2": [(2, 3), (2, 4)], "4-1": [(4, 2), (1, 4)]
}.items():
    for devices, steps in plan:
        own = {"train.devices": devices, "train.max_steps": steps, "curriculum.deadline": 0.0}
        lte.train(lte.load_config(%r, %r | own), name)
"""


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.slow
def test_any_number_of_devices_trains_the_same_run_and_resumes_it(tmp_path, layout):
    env = {"JAX_NUM_CPU_DEVICES": "4", "JAX_COMPILATION_CACHE_DIR": str(tmp_path / "cache")}
    script = SCRIPT % LAYOUTS[layout]
    subprocess.run([sys.executable, "-c", script], env=os.environ | env, cwd=tmp_path, check=True)
    assert_same_run(tmp_path / "2-2", tmp_path / "2")
    lines, arrays = RunFolder(tmp_path / "1").metrics(), final_arrays(tmp_path / "1")
    for name in ("2", "4", "4-1"):
        for one, other in zip(lines, RunFolder(tmp_path / name).metrics(), strict=True):
            assert other["examples_seen"] == one["examples_seen"]
            assert other["train"]["loss"] == pytest.approx(one["train"]["loss"], rel=1e-3)
        split = final_arrays(tmp_path / name)
        assert jax.tree.map(np.shape, split) == jax.tree.map(np.shape, arrays)
        for key in (key for key in arrays if key.startswith("carry") or "covariances" in key):
            np.testing.assert_allclose(split[key], arrays[key], atol=0.01 * abs(arrays[key]).max())
    # They were split: a sum in another order rounds differently.
    assert any((final_arrays(tmp_path / "4")[key] != arrays[key]).any() for key in arrays)


@pytest.mark.parametrize(
    ("spec", "overrides", "platform", "available", "expected"),
    [
        ("program:fast", {}, "cpu", 2, 2),
        ("program:fast", {}, "cpu", 64, 8),
        ("executor", {}, "cpu", 64, 3),
        ("program:smoke", {}, "cpu", 2, 1),
        ("program:fast", {"model.dropout": 0.1}, "cpu", 2, 1),
        ("program:fast", {"train.devices": 1}, "cpu", 2, 1),
        ("program", {}, "gpu", 8, 1),
        ("program", {"train.batch_size": 512}, "tpu", 8, 4),
    ],
)
def test_the_rule(spec, overrides, platform, available, expected):
    config = resolve(lte.load_config(spec, overrides))
    assert devices.rows_split(config, platform, available) == expected


def test_a_sweep_ignores_the_key_in_its_dry_run_too(command):
    words = "--config=figure6:smoke", "--config.train.devices=2", "--config.sweep.lengths=2"
    assert command("sweep", *words, "--dry_run").status == 0


def test_on_accelerators_a_run_need_only_fit_once_it_is_split(monkeypatch):
    config = resolve(lte.load_config("program", {"train.batch_size": 1024}))
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    monkeypatch.setattr(cost, "device_bytes", lambda: cost.bytes_per_run(config) // 2)
    cost.check_memory(config, 8)
    with pytest.raises(lte.UserError, match="memory"):
        cost.check_memory(config)


def test_devices_that_have_started_are_left_alone(command, tmp_path):
    before = jax.devices()
    done = command(
        "train", "--config=program:smoke", "--config.train.devices=3", "--workdir", tmp_path
    )
    assert done.status == 2 and "train.devices is 3, and JAX has 1 device" in done.err
    assert jax.devices() == before and not any(tmp_path.glob("*.json"))
