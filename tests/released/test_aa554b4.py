"""What commit aa554b4 answered and stored is the same today.

The archive has the output of `answers.py` for each bundled model. It has four runs that were
stopped at step 20, with the metrics that they gave when left alone, and a finished run with a
user's network and curriculum, with its exported model. Never make it again with newer code.
`pushdown.safetensors` is that commit's bundled model, which a newer one has since replaced.
"""

import json
import tarfile
from pathlib import Path

import pytest

import lte
from lte.config import flatten
from lte.runs.files import read_lines
from tests.released.answers import answers

RUNS = {
    "mine": "addition-2x1-23fd31b5",
    "interpreter": "program-2x1-8b815048",
    "pushdown": "program-2x3-ea836bda",  # It skips the examples with too many calls.
    "file": "program-2x1-df68b20f",  # `pushdown` again.
}
# `pushdown` now also reports doubt of the rows of a product, so these have another warning.
DOUBT = "it was only {}% sure of a digit or a choice in its steps"
DOUBTED = {"print((3333*60))": 58, "print((5556*9))": 87}


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name("aa554b4.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", ["program", "addition", "executor", "interpreter", "pushdown"])
def test_a_bundled_model_gives_the_same_answers_steps_and_warnings(name):
    source = Path(__file__).with_name("pushdown.safetensors") if name == "pushdown" else name
    now, before = answers(source), json.loads(Path("answers.json").read_text())[name]
    for new, old in zip(now, before, strict=True):
        assert new.pop("confidence") == pytest.approx(old.pop("confidence"), abs=1e-3)
        if name == "pushdown" and old["program"] in DOUBTED:
            old["warnings"] = [DOUBT.format(DOUBTED[old["program"]])]
        assert {field: new[field] for field in old} == old


@pytest.mark.parametrize("source", ["finished", "mine.safetensors"])
def test_a_model_with_a_users_network_opens(source):
    lte.load_config("mine.py")
    before = json.loads(Path("mine-answers.json").read_text())
    assert [own["prediction"] for own in answers(source)] == [own["prediction"] for own in before]


@pytest.mark.parametrize(
    "kind", ["mine", *(pytest.param(kind, marks=pytest.mark.slow) for kind in [*RUNS][1:])]
)
def test_a_run_resumes_as_if_it_had_never_stopped(command, kind):
    folder = Path("runs", RUNS[kind])
    words = f"--config={folder}/config.json", f"--workdir={folder}", "--task_file=mine.py"
    done = command("train", *words)
    assert done.status == 0 and "(resuming at step 20)" in done.err
    alone = read_lines(Path(f"uninterrupted/{kind}.jsonl"))
    for new, old in zip(read_lines(folder / "metrics.jsonl"), alone, strict=True):
        assert flatten(new) == pytest.approx(flatten(old), rel=0.02)
