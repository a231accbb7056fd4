"""What commit f01f62c wrote, read and stored is the same today.

The archive has the output of `pins.py`; a run with a user's operation and optimizer that was
stopped at step 20, with the metrics, the model and the answers that it gave when left alone; a
sweep with its report; and the Python in the docs. Never make it again with newer code.
"""

import json
import tarfile
from pathlib import Path

import pytest

import lte
from lte.config import flatten
from lte.runs.files import read_lines
from tests.helpers import ROOT, contents, python_blocks, run_python_blocks
from tests.released import pins

ARCHIVE = Path(__file__).with_name("f01f62c.tar.xz")
with tarfile.open(ARCHIVE) as archive:
    PINS = json.load(archive.extractfile("pins.json"))


@pytest.fixture
def stored(tmp_path, monkeypatch):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("index", range(len(pins.TASKS)))
def test_examples_splits_alphabets_and_traces_are_the_same(index):
    assert pins.task_pins(*pins.TASKS[index]) == PINS["tasks"][index]


@pytest.mark.parametrize("name", PINS["spellings"])
def test_a_stored_model_reads_the_same_text(name):
    model, pairs = (
        lte.load_model(name),
        zip(pins.typed_programs(), PINS["spellings"][name], strict=True),
    )
    for text, before in pairs:
        assert before in (None, pins.spelling(model, text)), text


@pytest.mark.parametrize("key", PINS["weights"])
def test_a_seed_gives_the_same_first_weights(key):
    assert pins.first_weights(*key.split()) == pytest.approx(PINS["weights"][key], abs=1e-3)


def test_a_run_with_a_users_parts_resumes_and_its_model_answers_as_before(command, stored):
    done = command("train", "--config=mine.py")
    assert done.status == 0 and "(resuming at step 20)" in done.err
    [path] = Path("runs").glob("program-*/metrics.jsonl")
    for new, old in zip(read_lines(path), read_lines(Path("uninterrupted.jsonl")), strict=True):
        assert flatten(new) == pytest.approx(flatten(old), rel=0.02)
    answers = lte.predict_programs("mine.safetensors", ["12+30", "print((9%4))"])
    for new, old in zip(answers, json.loads(Path("answers.json").read_text()), strict=True):
        assert new.model_input == old["model_input"] and old["prediction"].startswith(
            new.prediction
        )
        assert new.confidence == pytest.approx(old["confidence"][: len(new.confidence)], abs=1e-4)


def test_a_sweep_is_found_finished_and_its_report_is_replaced(command, stored):
    [folder] = Path("runs").glob("sweep-*")
    before, names = contents(folder / "runs"), set(contents(folder))
    axes = "lengths=2", "nestings=1", "strategies=baseline,combined"
    words = [f"--config.sweep.{axis}" for axis in axes]
    done = command("sweep", "--config=figure4:smoke", "--config.model.hidden_size=8", *words)
    assert "2 done, 0 failed" in done.out and "warning" not in done.err
    assert contents(folder / "runs") == before and set(contents(folder)) >= names


@pytest.mark.parametrize("page", ["library.md", "extending.md", "study.md", "inspect.md"])
@pytest.mark.slow
def test_the_python_in_its_docs_runs(stored, page):
    today = python_blocks((ROOT / "docs" / page).read_text())
    blocks = Path("docs", page).read_text().split("```python")[1:]
    if all(block in today for block in blocks):
        pytest.skip("today's page has the same code, and another test runs that")
    run_python_blocks(Path("docs", page).read_text())
