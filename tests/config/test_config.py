import subprocess
import sys

import numpy as np
import pytest

import lte
from lte.config import flatten, resolve
from lte.config.schema import FIELDS
from lte.sweeps import plugins
from lte.sweeps.plan import make_plan
from lte.training.step import StepConfig
from tests.helpers import ROOT


@pytest.mark.parametrize("preset", ["", ":fast", ":quick", ":smoke"])
@pytest.mark.parametrize("name", ["program", "addition", "memorize", "imperative"])
def test_run_presets(name, preset):
    assert resolve(lte.load_config(f"{ROOT}/configs/{name}.py{preset}")).task.name == name


@pytest.mark.parametrize("preset", ["", ":quick", ":smoke"])
def test_executor_presets(preset):
    run = resolve(lte.load_config(f"executor{preset}"))
    assert (run.model.name, run.task.trace) == ("lstm_attention", True)


@pytest.mark.parametrize("name, runs", [("figure4", 36), ("figure6", 24), ("figure7", 112)])
def test_sweep_presets(name, runs):
    sizes = [
        len(make_plan(lte.load_config(name + p)).jobs) for p in ("", ":fast", ":cpu", ":smoke")
    ]
    assert sizes[0] == sizes[1] == runs >= sizes[2] > sizes[3]


@pytest.mark.parametrize("preset", ["medium", "fast"])
def test_the_whole_grids_have_the_papers_curricula_and_equal_budgets(preset):
    runs = [job.config for job in make_plan(lte.load_config(f"figure4:{preset}")).jobs]
    redraw = {"curriculum.redraw": preset == "fast"}
    paper = [job.config for job in make_plan(lte.load_config("figure4", redraw)).jobs]
    assert [(r.task, r.curriculum) for r in runs] == [(r.task, r.curriculum) for r in paper]
    assert len({(StepConfig.of(run), run.train) for run in runs}) == 1


def test_the_papers_settings():
    expected = {
        "model.hidden_size": 400, "model.num_layers": 2, "model.init": "uniform",
        "model.normalize": False, "model.readout": "linear", "train.layout": "streams",
        "train.batch_size": 100, "train.window": 50, "train.optimizer": "sgd",
        "train.learning_rate": 0.5, "train.clip_norm": 5, "train.rate_decay": 0.8,
        "train.min_rate": 0.001, "train.check_every": 100, "curriculum.threshold": 0.95,
        "curriculum.mix_fraction": 0.2, "curriculum.rule": "paper",
    }  # fmt: skip
    assert expected.items() <= flatten(lte.load_config("program")).items()
    assert lte.load_config("memorize").train.max_examples == 10_000_000


def test_overrides_are_read_as_their_keys_type():
    config = lte.load_config("program", {"train.max_steps": "1e5", "task.reverse": "True"})
    assert config.train.max_steps == 100_000 and config.task.reverse is True


@pytest.mark.parametrize(
    "key, text, expected",
    [
        ("lengths", "4", (4,)),
        ("lengths", "4,5", (4, 5)),
        ("lengths", "(4,5)", (4, 5)),
        ("lengths", "[4, 5, 4,]", (4, 5)),
        ("train.init_from", ",program", ("", "program")),
        ("task.operations", "('add,multiply','add,loop')", ("add,multiply", "add,loop")),
        ("task.operations", '"add,loop", add', ("add,loop", "add")),
        ("strategies", "naive,mix", ("naive", "mix")),
        ("strategies", "('naive', 'mix')", ("naive", "mix")),
    ],
)
def test_axes(key, text, expected):
    assert lte.load_config("figure4", {f"sweep.{key}": text})[f"sweep.{key}"] == expected


def test_an_array_may_be_assigned_to_an_axis():
    config = lte.load_config("figure6:smoke")
    config.sweep.lengths = np.arange(3, 5)
    assert {job.config.task.length for job in make_plan(config).jobs} == {3, 4}


def test_setting_a_key_that_is_an_axis_narrows_the_axis():
    assert lte.load_config("figure4", {"task.length": "5"}).sweep.lengths == (5,)


@pytest.mark.parametrize(
    "words, message",
    [
        ("--config=program --config.task.lenght=3", "Did you mean 'task.length'"),
        ("--config=program:quik", "Did you mean 'quick'"),
        ("--config=progam", "Did you mean 'program'"),
        ("--config=program --config.curriculum.strategy=combind", "Did you mean 'combined'"),
        ("--config=program --config.task.length=19", "between 1 and 18"),
        ("--config=program --config.task.length=2.5", "must be an integer"),
        ("--config=addition --config.task.nesting=2", "between 1 and 1"),
        ("--config=program --config.train.batch_size=0", "between 1 and 16,384"),
        ("--config=program --config.train.learning_rate=nan", "must be between"),
        ("--config=program --config.task.reverse maybe", "true or false"),
        ("--config=program:fast --config.train.max_steps=0", "shares of a budget"),
        ("--config=program stray", "stray"),
        ("--config=program --workdr=x", "Did you mean '--workdir'"),
        ("--config=program:smoke --workdir=s3://bucket/run", "is a URL"),
        ("--config=figure4", "lte sweep"),
        ("", "--config"),
    ],
)
def test_mistakes_are_refused_before_anything_is_written(
    command, tmp_path, monkeypatch, words, message
):
    monkeypatch.chdir(tmp_path)
    done = command("train", *words.split())
    assert done.status == 2 and message in done.err
    assert not list(tmp_path.iterdir())


def test_a_broken_config_file_is_named(command, tmp_path):
    (tmp_path / "mine.py").write_text("def get_config():\n    return 1 / 0\n")
    done = command("train", f"--config={tmp_path}/mine.py")
    assert done.status == 2 and "mine.py failed: ZeroDivisionError" in done.err


def test_the_reference_lists_every_key_with_its_meaning():
    page = (ROOT / "docs/config.md").read_text()
    for key, field in FIELDS.items():
        [row] = [line for line in page.splitlines() if line.startswith(f"| `{key}` |")]
        assert f"| {field.default} |" in row and field.metadata["doc"] in row


def test_a_config_file_imports_one_beside_it_also_in_a_worker(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    (tmp_path / "beside_it.py").write_text(
        "from lte.curriculum import mix\ndef even(*a): return mix(*a)"
    )
    (tmp_path / "mine.py").write_text(
        "import beside_it, lte\n"
        "lte.register_curriculum('even', beside_it.even)\n"
        "def get_config(): return lte.load_config('program:smoke', {'sweep.strategies': 'even'})"
    )
    message = plugins.pack(make_plan(lte.load_config(tmp_path / "mine.py")).jobs)
    script = "import sys; from lte.sweeps import plugins; plugins.unpack(sys.stdin.buffer.read())"
    subprocess.run([sys.executable, "-c", script], input=message, check=True)
