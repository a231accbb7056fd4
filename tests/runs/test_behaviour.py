"""A folder never mixes two experiments that go by one name."""

import itertools
import json
import runpy
import shutil
from pathlib import Path

import jax
import numpy as np
import optax
import pytest

import lte
from lte.config import resolve
from lte.runs import behaviour
from tests.helpers import contents, forgetting_plugins

FILE = """
import flax.linen as nn, jax, jax.numpy as jnp, numpy as np, optax, lte

lte.register_operation("odd", lte.Operation("({A}%{k})", lambda A, k: A % k))

def example(rng, length, nesting):
    digits = "".join(map(str, rng.integers(10, size=length + 1)))
    return digits, "".join(sorted(digits))

sizes = lambda at: (at.length + 1, at.length + 1)
lte.register_task(lte.Task("sorting", "0123456789", lte.one_at_a_time(example), sizes))

class Patient(lte.Curriculum):
    def start(self, target):
        return 1
    def weights(self, state, level, target, mix_fraction):
        return np.eye(target.length)[:, [state - 1]]
    def update(self, state, check):
        return min(state + (check.metrics["train"]["char_accuracy"] > 0.9), check.target.length)

lte.register_curriculum("patient", Patient())
lte.register_curriculum("steep", lambda level, target, share: np.arange(2.0, 4.0)[:, None] ** 2)

class Net(nn.Module):
    config: object
    vocabulary_size: int
    def zero_carry(self, rows, length):
        return jnp.zeros(rows)
    @nn.compact
    def __call__(self, carry, tokens, reset):
        x = nn.Embed(self.vocabulary_size, 8, embedding_init=nn.initializers.normal(0.3))(tokens)
        return carry, nn.Dense(self.vocabulary_size)(nn.Dropout(0.1)(jnp.tanh(x)))

lte.register_network("net", Net)
schedule = optax.piecewise_constant_schedule(1.0, {5000: 0.5})
lte.register_optimizer(
    "mine", lambda: optax.chain(optax.scale_by_adam(b1=0.9), optax.scale_by_schedule(schedule))
)

def get_config():
    return lte.load_config("program:smoke", {"task.operations": "add,odd"})
"""
CHANGES = [
    ("task.operations", "odd", "A % k", "A % k if A < 90 else 0"),
    ("task.operations", "odd", "({A}%{k})", "({A} % {k})"),
    ("task.name", "sorting", "sorted(digits)", "sorted(digits, reverse=True)"),
    ("curriculum.strategy", "patient", "> 0.9", "> 0.8"),
    ("curriculum.strategy", "steep", "** 2", "** 3"),
    ("model.name", "net", "jnp.tanh", "jnp.sin"),
    ("model.name", "net", "normal(0.3)", "normal(0.2)"),
    ("model.name", "net", "Dropout(0.1)", "Dropout(0.2)"),
    ("model.name", "net", "jnp.tanh(x)", "jax.lax.stop_gradient(jnp.tanh(x))"),
    ("train.optimizer", "mine", "b1=0.9", "b1=0.8"),
    ("train.optimizer", "mine", "{5000: 0.5}", "{5000: 0.1}"),
]


@pytest.mark.parametrize("key, name, old, new", CHANGES)
def test_a_change_is_noticed_and_a_comment_is_not(tmp_path, key, name, old, new):
    def register(text, file):
        (tmp_path / file).write_text(text)
        runpy.run_path(tmp_path / file)

    register(FILE, "first.py")
    config = resolve(lte.load_config("program:smoke", {key: name}))
    folder = lte.runs.folder.RunFolder(tmp_path / "run")
    folder.write_config(config)
    folder.result_file.touch()
    lte.runs.files.write_json(folder.behaviour_file, {"parts": behaviour.observe(config)})
    register("# A comment.\n" + FILE.replace("digits", "text"), "moved.py")
    behaviour.check_same_parts(folder)
    register(FILE.replace(old, new), "changed.py")
    with pytest.raises(lte.UserError, match=f"{name!r} behaves differently.*another --workdir"):
        behaviour.check_same_parts(folder)


class Stepping(lte.Curriculum):
    """Moves on when a score passes a threshold, or has not risen for a while."""

    USUAL = {"split": "validation", "measure": "char_accuracy", "threshold": 0.98}
    USUAL |= {"patience": 25, "gain": 0.0, "earliest": 0}

    def __init__(self, **changes):
        vars(self).update(self.USUAL | changes)

    def start(self, target):
        return 0, 0, 0

    def weights(self, state, level, target, mix_fraction):
        return np.eye(target.length)[:, [min(state[0], target.length - 1)]]

    def update(self, state, check):
        (level, best, waited), score = state, check.metrics[self.split][self.measure]
        best, waited = (score, 0) if score > best + self.gain else (best, waited + 1)
        if (score > self.threshold or waited >= self.patience) and check.step > self.earliest:
            return level + 1, 0, 0
        return level, best, waited


def trained_with(strategy, path):
    lte.register_curriculum("mine", strategy)
    folder = lte.runs.folder.RunFolder(path)
    folder.write_config(resolve(lte.load_config("program:smoke", {"curriculum.strategy": "mine"})))
    folder.result_file.touch()
    lte.runs.files.write_json(folder.behaviour_file, {"parts": behaviour.observe(folder.config())})
    return folder


@pytest.mark.parametrize(
    "key, old, new",
    [
        ("split", "validation", "train"),
        ("split", "validation", "at_level"),
        ("measure", "char_accuracy", "exact_match"),
        ("patience", 25, 50),
        ("patience", 200, 500),
        ("threshold", 0.98, 0.99),
        ("threshold", 0.998, 0.999),
        ("threshold", 0.5, 0.52),
        ("gain", 0.001, 0.002),
        ("earliest", 30_000, 40_000),
    ],
)
def test_ordinary_edits_to_a_curriculum_are_noticed(tmp_path, key, old, new):
    first = trained_with(Stepping(**{key: old}), tmp_path / "first")
    behaviour.check_same_parts(first)
    second = trained_with(Stepping(**{key: new}), tmp_path / "second")
    with pytest.raises(lte.UserError, match="strategy 'mine' behaves differently"):
        behaviour.check_same_parts(first)
    with pytest.raises(lte.UserError, match="different experiments"):
        behaviour.check_comparable([first, second])


def test_a_folder_without_the_later_trial_is_judged_by_the_one_that_it_has(tmp_path):
    old, new = (trained_with(Stepping(), tmp_path / name) for name in ("old", "new"))
    stored = json.loads(old.behaviour_file.read_text())
    del stored["parts"]["strategy 'mine'"]["runs"]
    old.behaviour_file.write_text(json.dumps(stored))
    behaviour.check_same_parts(old)
    behaviour.check_comparable([old, new])
    lte.register_curriculum("mine", Stepping(threshold=0.5))
    with pytest.raises(lte.UserError, match="behaves differently"):
        behaviour.check_same_parts(old)


def test_a_sweep_a_run_and_a_report_stop(command, tmp_path):
    file, root = tmp_path / "mine.py", tmp_path / "sweep"
    file.write_text(FILE)
    sweep = "sweep", f"--config={file}", "--launcher=stack", "--config.train.max_steps=10"
    assert command(*sweep, f"--workdir={root}", "--config.sweep.seeds=0").status == 0
    [run] = (root / "runs").iterdir()
    resume = "train", f"--config={run}/config.json", f"--workdir={run}", f"--task_file={file}"
    assert command(*resume).status == 0

    file.write_text(FILE.replace("A % k", "A % k + 1"))
    before = contents(root)
    for words in [(*sweep, f"--workdir={root}", "--config.sweep.seeds=1"), resume]:
        done = command(*words)
        assert done.status == 2 and "operation 'odd' behaves differently" in done.err
    assert contents(root) == before

    apart = "train", f"--config={file}", "--config.seed=1", "--config.train.max_steps=10"
    assert command(*apart, f"--workdir={root}/runs/apart").status == 0
    assert "different experiments" in command("report", f"--workdir={root}").err

    (run / "behaviour.json").unlink()  # As a folder of an earlier release is.
    assert command(*resume, "--config.train.max_steps=20").status == 0
    assert "operation 'odd'" in (run / "behaviour.json").read_text()


def test_taking_over_one_of_our_names_is_a_change(run_copy):
    lte.register_optimizer("soap", optax.scale_by_lion)
    with pytest.raises(lte.UserError, match="optimizer 'soap' behaves differently"):
        lte.train(lte.load_config("program:smoke"), run_copy)


def test_a_run_that_has_not_trained_may_be_mended(run_copy):
    shutil.rmtree(run_copy / "checkpoints")
    (run_copy / "result.json").unlink()
    lte.register_curriculum("combined", lte.curriculum.mix)
    assert lte.train(lte.load_config("program:smoke"), run_copy)["step"] == 40


def by_rank(matrices, vectors):
    def labels(params):
        return jax.tree.map(lambda x: "vectors" if x.ndim == 1 else "matrices", params)

    return optax.partition({"matrices": matrices, "vectors": vectors}, labels)


@pytest.mark.parametrize(
    "builder",
    [
        lambda: optax.sgd(0.1),
        lambda: optax.adamw(optax.warmup_constant_schedule(0, 1e-3, 1000)),
        lambda: by_rank(optax.scale_by_adam(), optax.sgd(0.1)),
    ],
)
@pytest.mark.parametrize("start", [lte.train, lte.run_sweep])
def test_a_whole_optimizer_is_refused_before_anything_is_written(tmp_path, builder, start):
    lte.register_optimizer("mine", builder)
    axis = {"sweep.seeds": "0,1"} if start is lte.run_sweep else {}
    config = lte.load_config("program:smoke", {"train.optimizer": "mine"} | axis)
    with pytest.raises(lte.UserError, match=r"uphill.*scale_by_\*"):
        start(config, tmp_path / "run")
    assert not contents(tmp_path)


def test_a_rate_of_minus_one_is_a_direction():
    lte.register_optimizer("mine", lambda: optax.adam(-1.0))
    config = resolve(lte.load_config("program:smoke", {"train.optimizer": "mine"}))
    assert list(behaviour.observe(config)) == ["optimizer 'mine'"]


def test_an_operation_is_tried_only_on_operands_that_training_gives_it():
    seen = []
    lte.register_operation("own", lte.Operation("own({A})", lambda A: seen.append(A) or A))
    behaviour.observe(resolve(lte.load_config("program:smoke", {"task.operations": "add,own"})))
    assert (min(seen), max(seen)) == (1, 100)


def test_stored_trials_hold_in_this_release_and_this_python(tmp_path):
    """Python 3.11 and JAX 0.10 wrote `trials.json`. Never make it again."""
    (tmp_path / "mine.py").write_text(FILE)
    runpy.run_path(tmp_path / "mine.py")
    for key, name, stored in json.loads(Path(__file__).with_name("trials.json").read_text()):
        [now] = behaviour.observe(resolve(lte.load_config("program:smoke", {key: name}))).values()
        assert now["summary"] == pytest.approx(stored, abs=2e-4), name


@pytest.mark.parametrize("use", ["evaluate", "export", "predict"])
def test_weights_are_not_used_with_a_network_that_was_edited(command, edited, use):
    words = {
        "evaluate": ["--lengths=1", "--nestings=1", "--count=2"],
        "export": [f"--output={edited}/again"],
        "predict": ["-c", "12"],
    }[use]
    for source, file in itertools.product(["run", "model"], ["changed.py", "alone.py"]):
        lte.tasks.TASKS.pop("sorting", None)
        done = command(use, f"--model={edited / source}", f"--task_file={edited / file}", *words)
        assert done.status == 2 and "network 'net' behaves differently" in done.err
    assert not (edited / "again").exists()


def test_an_edit_that_leaves_the_weights_their_meaning_keeps_a_model_open(edited):
    (edited / "new.py").write_text(FILE.replace("scale_by_adam(b1=0.9)", "identity()"))
    runpy.run_path(edited / "new.py")
    assert lte.load_model(edited / "run").step == 10
    (edited / "new.py").write_text(FILE.replace("Dropout(0.1)", "Dropout(0.5)"))
    runpy.run_path(edited / "new.py")
    assert lte.load_model(edited / "model").step == 10


def test_a_runs_scores_are_not_exported_after_its_task_was_edited(edited):
    (edited / "new.py").write_text(FILE.replace("sorted(digits)", "sorted(digits, reverse=True)"))
    runpy.run_path(edited / "new.py")
    with pytest.raises(lte.UserError, match="task 'sorting' behaves differently"):
        lte.export_model(edited / "run", edited / "again")


@pytest.fixture(scope="module")
def edited(tmp_path_factory):
    """A run and its exported model, beside files in which its network has been edited since."""
    folder = tmp_path_factory.mktemp("edited")
    changed = FILE.replace("jnp.tanh", "jnp.cos")
    alone = changed.replace("lte.register_task", "")
    for name, text in {"mine.py": FILE, "changed.py": changed, "alone.py": alone}.items():
        (folder / name).write_text(text)
    settings = {"model.name": "net", "task.name": "sorting", "train.optimizer": "mine"}
    with forgetting_plugins():
        runpy.run_path(folder / "mine.py")
        config = lte.load_config("memorize:smoke", settings | {"train.max_steps": 10})
        lte.train(config, folder / "run")
        lte.export_model(folder / "run", folder / "model")
    return folder
