import json
import signal

import pytest

import lte
from lte.config import resolve
from lte.model import Network
from lte.reports.figures import captions
from lte.sweeps.plan import make_plan
from lte.training import cost, signals
from tests.helpers import finish, start

LIVE = """
import lte

def get_config():
    config = lte.load_config("memorize:smoke")
    config.train.warmup_steps = config.train.get_ref("max_steps") // 10
    config.model.hidden_size = config.task.get_ref("length") * 4
    return config
"""


@pytest.fixture
def resolved(command, monkeypatch, tmp_path):
    """The settings that `lte train WORDS --dry_run` prints, without its timing."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cost, "time_steps", lambda *_: cost.Pace(1.0, 1.0, 1.0))

    def run(*words):
        done = command("train", *words, "--dry_run")
        assert done.status == 0, done.err
        return dict(line.split(": ", 1) for line in done.out.splitlines() if line)

    return run


@pytest.mark.parametrize(
    "words, key, value",
    [
        ("--config=program --config.task.reverse", "task.reverse", "True"),
        ("--config=program --config.task.reverse=yes", "task.reverse", "True"),
        ("--config=program:smoke --config.model.normalize False", "model.normalize", "False"),
        ("--config=program:smoke --noconfig.model.normalize", "model.normalize", "False"),
        ("--config.train.max_steps 1e5 --config program", "train.max_steps", "100000"),
        ("--config=program --config.seed=1 --config.seed=02", "seed", "2"),
        ("--config=program --config.task.target_column=1_0", "task.target_column", "1_0"),
        ("--config=program --alsologtostderr --verbosity=-1", "task.name", "program"),
    ],
)
def test_spellings(resolved, words, key, value):
    assert resolved(*words.split())[key] == value


def test_a_flagfile(resolved, tmp_path):
    (tmp_path / "flags").write_text("# Mine.\r\n--config=addition\r\n--config.seed=3\r\n")
    shown = resolved("--flagfile=flags", "--config.task.length=2")
    assert (shown["task.name"], shown["seed"], shown["task.length"]) == ("addition", "3", "2")


@pytest.mark.parametrize(
    "words, message",
    [
        ("train --flagfile=absent", "absent"),
        ("train --config=program --workdir", "Missing value for flag --workdir"),
        ("evaluate --split=test", "--split needs --data"),
        ("train --config.seed=1", "--config is required"),
        ("train --config=program --config.train.max-steps=3", "Did you mean 'train.max_steps'"),
        ("train --config=program --config.task=3 --config.task.length=3", "key 'task'"),
        ("generate --config=program --count=many", "many"),
        ("sweep --config=figure4 --slurm=gpu", "KEY=VALUE"),
        ("export", "--output must have a value"),
    ],
)
def test_mistakes(command, words, message):
    done = command(*words.split())
    assert done.status == 2 and message in done.err and done.err.count("\n") == 1


@pytest.mark.parametrize("word", ["--banana", "--config.train.foo=1", "--config.task.name=zzz"])
def test_nothing_far_fetched_is_suggested(command, word):
    done = command("train", "--config=program", word)
    assert done.status == 2 and "unknown" in done.err and "Did you mean" not in done.err


@pytest.mark.parametrize("words", ["-c print(7)", "--program print(7)"])
def test_inline_programs(command, words):
    assert (
        json.loads(command("predict", "--model=program", "--json", *words.split()).out)["target"]
        == "7"
    )


def test_help_is_short_and_the_version_is_told(command):
    short, version = command("sweep", "--help"), command("--version")
    assert short.status == version.status == 0 and version.out.startswith("lte 0.")
    assert "--max_minutes" in short.out and len(short.out.splitlines()) < 30
    full, _ = finish(start("lte.main", "--helpfull"))
    assert all(flag in full for flag in ("--workdir", "--verbosity", "jax_debug_nans"))


def test_jax_flags_and_verbosity_take_effect(tmp_path):
    (tmp_path / "data.csv").write_text("program\nprint(1)\n")
    words = [
        f"--data={tmp_path}/data.csv",
        "--model=program",
        "--jax_log_compiles",
        "--verbosity=-1",
    ]
    _, err = finish(start("lte", "evaluate", *words))
    assert "Compiling" in err and "No `target` column" not in err


def test_references_follow_overrides_and_axes(resolved, tmp_path):
    (tmp_path / "live.py").write_text(LIVE)
    assert resolved("--config=live.py", "--config.train.max_steps=30")["train.warmup_steps"] == "3"
    config = lte.load_config("live.py", {"sweep.lengths": "2,3", "sweep.train.max_steps": "20,70"})
    plan = make_plan(config, tmp_path / "sweep")
    found = [(job.config.model.hidden_size, job.config.train.warmup_steps) for job in plan.jobs]
    assert found == [(8, 2), (8, 7), (12, 2), (12, 7)] and config.train.warmup_steps == 4
    plan.lay_out()
    make_plan(lte.load_config("live.py", {"sweep.lengths": "2"}), plan.root).check_folder()


def test_a_stored_config_repeats_its_run(resolved, smoke_run):
    assert resolved(f"--config={smoke_run}/config.json") == resolved("--config=program:smoke")


@pytest.mark.parametrize("name, config", [("train", "program:smoke"), ("sweep", "figure6:smoke")])
def test_a_dry_run_shows_the_cost_and_writes_nothing(command, tmp_path, monkeypatch, name, config):
    monkeypatch.chdir(tmp_path)
    done = command(name, f"--config={config}", "--dry_run")
    for text in ("train.max_steps: 40", "Memory: about", "s a step", "Time: about"):
        assert text in done.out + done.err
    assert done.status == 0 and not list(tmp_path.iterdir())


def test_the_time_is_that_of_the_nearest_limit(resolved):
    assert "no fixed budget" in resolved("--config=program")["Time"]
    limits = "--config.train.max_steps=7200", "--config.train.max_examples=600"
    assert "10 minutes" in resolved("--config=program", *limits)["Time"]


@pytest.mark.parametrize(
    "overrides, ends",
    [({}, True), ({"train.rate_decay": 1}, False), ({"train.min_rate": 0}, False)],
)
def test_a_stopping_rule_is_promised_only_where_it_can_fire(resolved, overrides, ends):
    words = [f"--config.{key}={value}" for key, value in overrides.items()]
    assert ("rate has decayed" in resolved("--config=program", *words)["Time"]) == ends
    caption = captions.describe(resolve(lte.load_config("program", overrides)))
    assert ("until the rate falls" in caption) == ends


def test_a_model_too_large_for_the_memory_is_refused(command, tmp_path):
    size = "--config.model.hidden_size=8192", "--config.model.num_layers=32"
    done = command("train", "--config=program", f"--workdir={tmp_path}/run", *size)
    assert done.status == 2 and "GB of memory" in done.err and not list(tmp_path.iterdir())


def test_a_signal_before_the_first_step_does_not_wait(tmp_path, monkeypatch):
    def slow_start(*_):
        signal.raise_signal(signal.SIGTERM)
        raise AssertionError("the signal was deferred")

    monkeypatch.setattr(Network, "init_params", slow_start)
    with pytest.raises(signals.Interrupted) as stopped:
        lte.train(lte.load_config("program:smoke"), tmp_path)
    assert stopped.value.exit_status == 143
