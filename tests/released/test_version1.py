"""What commit 8e2287a stored still opens, and the same commands still find it.

The archive has two runs that were stopped at step 23, the metrics that they gave when left alone,
a finished sweep, and a stream-trained model exported after 8,000 steps. Never make it again with
newer code.
"""

import json
import tarfile
from pathlib import Path

import pytest
from matplotlib.figure import Figure

import lte
from lte.config import flatten
from tests.helpers import contents, results

TINY = ["--config.model.hidden_size=4", "--config.model.num_layers=1"]
RUNS = {
    "packed": (
        "program-2x1-3a3d77c7",
        "--config=program:smoke --config.curriculum.strategy=adaptive",
    ),
    "streams": (
        "memorize-3x1-4504919c",
        "--config=memorize --config.task.length=3 --config.train.batch_size=4 "
        "--config.train.check_every=10 --config.train.max_steps=40 "
        "--config.eval.validation_examples=32 --config.eval.test_examples=64 "
        "--config.model.dtype=float32",  # As the changelog says.
    ),
}


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name("version1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


def lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


@pytest.mark.parametrize("layout", RUNS)
def test_a_run_opens_and_resumes_in_its_default_folder(command, layout):
    name, words = RUNS[layout]
    assert lte.load_model(f"runs/{name}").notes["step"] == 23
    assert lte.load_model(f"runs/{name}", best=True).notes["step"] in (10, 20)
    done = command("train", *words.split(), *TINY)
    assert done.status == 0 and f"{name} (resuming at step 23)" in done.err
    resumed, alone = lines(f"runs/{name}/metrics.jsonl"), lines(f"uninterrupted/{layout}.jsonl")
    for new, old in zip(resumed, alone, strict=True):
        for scores in ("at_level", "validation"):
            new[scores].pop("distinct_examples", None)
        if layout == "streams":  # Version 1 scored these from the zero state.
            new |= {scores: old[scores] for scores in ("at_level", "validation")}
        assert flatten(new) == pytest.approx(flatten(old), rel=1e-3)


def test_a_score_from_the_zero_state_is_pointed_out(command):
    name, words = RUNS["streams"]
    assert "zero state" not in command("train", *words.split(), *TINY).err
    path = Path("runs", name, "result.json")
    result = json.loads(path.read_text())
    del result["init_from"], result["data_checksum"]  # Now it is as version 1 wrote it.
    path.write_text(json.dumps(result))
    assert "zero state" in command("train", *words.split(), *TINY).err
    assert "test" not in lte.load_model(path.parent).notes


def test_a_sweep_is_found_finished_and_reported(command):
    folder = Path("runs/sweep-addition-fa1002fa")
    before, table = contents(folder / "runs"), results(folder)
    (folder / "figures").mkdir()
    Figure().savefig(unsigned := folder / "figures/figure6.png")  # As its figures were.
    picture = unsigned.read_bytes()
    axes = "--config.sweep.lengths=2", "--config.sweep.strategies=baseline,combined"
    done = command("sweep", "--config=figure6:smoke", *TINY, *axes)
    assert "2 done, 0 failed" in done.out and (folder / "report.html").exists()
    assert contents(folder / "runs") == before and unsigned.read_bytes() == picture
    assert all(old.items() <= new.items() for old, new in zip(table, results(folder), strict=True))


def test_an_exported_stream_model_is_scored_from_a_warm_state():
    """From the zero state, this model gets 8% of these characters."""
    model = lte.load_model("memorize.safetensors")
    examples = lte.sample(lte.load_config("memorize", {"task.length": 4}), 200, "test")
    assert lte.evaluate_data(model, examples)["char_accuracy"] > 0.97


def test_a_stream_model_opens_without_its_task():
    del lte.tasks.TASKS["memorize"]
    [answer] = lte.predict_programs(lte.load_model("memorize.safetensors"), "4071")
    assert answer.prediction == "4071"
