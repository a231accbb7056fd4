import csv
import json
import re
import shlex
from pathlib import Path

import pytest

import lte
from lte.model import NETWORKS
from lte.runs.folder import RunFolder
from lte.sweeps.plan import make_plan
from tests.helpers import ROOT, run_python_blocks


def run_page(name):
    run_python_blocks(page := (ROOT / "docs" / name).read_text())
    return page


def test_the_library_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = run_page("library.md")
    assert all(f"`{name}" in page for name in lte.__all__)


def test_the_page_on_inspection_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_page("inspect.md")
    assert "lstm_0/forget" in Path("inside.html").read_text()


@pytest.mark.slow
def test_the_extensions_train_in_workers_and_are_used_afterwards(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_page("extending.md")
    [run] = Path("runs/sorting/runs").glob("*patient*")
    drawn = [record["shares"]["2x1"] for record in RunFolder(run).metrics()]
    assert drawn[0] == 0 and drawn[-1] == 1

    del lte.tasks.TASKS["sorting"], NETWORKS["elman"]
    refused = command("export", f"--workdir={run}", "--output=mine")
    assert refused.status == 2 and "unknown network 'elman'" in refused.err
    command("export", f"--workdir={run}", "--output=mine", "--task_file=elman.py")
    lte.load_config("sorting.py")
    assert lte.load_model("mine").config.model.options == {"leak": 0.25}
    assert "repeats" in lte.evaluate_data(lte.load_model("mine"), ["22"])["by_operation"]
    words = "predict", "--workdir=mine", "--json", "-c", "21"
    assert json.loads(command(*words).out)["target"] == "12"
    del lte.tasks.TASKS["sorting"]
    assert json.loads(command(*words).out)["target"] is None

    del NETWORKS["elman"]
    words = "evaluate", f"--model={run}", "--count=5", "--lengths=2", "--task_file=elman.py"
    assert "add --task_file" in command(*words).err
    del NETWORKS["elman"]
    assert command(*words, "--task_file=sorting.py").status == 0


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for link, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text()):
            target = page.parent / link if link else page
            assert target.exists(), f"{page.name}: {link}"
            assert not anchor or anchor in anchors(target), f"{page.name}: {link}#{anchor}"


def commands_on(page):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    return "".join(blocks).replace("\\\n", "").splitlines()


def test_the_tutorial_runs(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    toy = "--config.train.max_steps=2 --config.train.optimizer=adam --config.model.hidden_size=4 "
    toy += "--config.model.num_layers=1 --config.eval.test_examples=8"
    grid = "--launcher=stack --width=1 --config.sweep.lengths=2 --config.sweep.nestings=1"
    more = {"train": toy, "sweep": f"{toy} {grid}"}
    for line in commands_on("tutorial.md"):
        _, name, *words = shlex.split(line)
        done = command(name, *words, *more.get(name, "").split())
        assert done.status == 0, done.err
    for name in ("first/learning_curve.png", "grid/report.html", "grid/figures/figure5.png"):
        assert Path("runs", name).exists()


def test_the_page_on_fine_tuning_runs(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    toy = {
        "generate": "--count=200",
        "sweep": "--launcher=stack --width=1 --config.train.max_steps=2 "
        "--config.train.batch_size=2 --config.train.optimizer=adam "
        "--config.eval.validation_examples=10",
    }
    said, sizes = "", []
    for line in commands_on("own-data.md"):
        line, _, output = line.partition(" > ")
        _, name, *words = line.split()
        done = command(name, *words, *toy.get(name, "").split())
        assert done.status == 0, done.err
        if output:
            Path(output).write_text(done.out)
        said += done.err
        sizes += re.findall(r"(?m)^  model +(\d+) ", done.out)
    assert re.search(r"Chosen: train.learning_rate=.* gets [\d.]+% \([\d.]+-[\d.]+\)", said)
    assert "on mine.jsonl, with" in said  # Not on the config's length, which the file ignores.
    assert sizes == ["10"] and "over 10 distinct examples" in said  # Before and after.
    results = [RunFolder(path).result() for path in Path("runs/tuning/runs").iterdir()]
    assert [result["init_from"]["source"] for result in results] == ["program"] * 6
    assert min(result["test"]["char_accuracy"] for result in results) > 0.35  # Chance is 0.15.


@pytest.mark.renders
@pytest.mark.slow
def test_the_study_runs(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    toy = "--config.train.max_steps=2 --config.train.optimizer=adam --config.eval.test_examples=8 "
    toy += "--config.eval.validation_examples=8 --config.eval.extra=3x1 --config.sweep.seeds=0,1 "
    toy += "--launcher=stack --width=1"
    more = {"sweep": toy, "evaluate": "--count=8 --lengths=3 --json"}
    for line in commands_on("study.md"):
        _, name, *words = line.split()
        done = command(name, *words, *more.get(name, "").split())
        assert done.status == 0, done.err
    for name in ("gains", "selection", "variants", "lengths", "../generalization"):
        assert Path(f"runs/study/figures/{name}.png").exists()
    rows, curves, compared = (
        list(csv.DictReader(Path("runs/study", name).read_text().splitlines()))
        for name in ("results.csv", "curves.csv", "comparison.csv")
    )
    assert len(rows) == len(curves) == 20
    assert all(row["extra_3x1_char_accuracy"] and row["arm"] for row in rows + curves)
    assert [row["arm"] for row in compared if row["gain_low"]] == ["LSTM", "pushdown"]
    summary = json.loads(done.out)
    for group in summary["groups"]:
        own = [
            run["cells"][0]["char_accuracy"]
            for run in summary["runs"]
            if run["settings"] == group["settings"]
        ]
        assert (group["seeds"], group["length"]) == (2, 3)
        assert group["char_accuracy"] == pytest.approx(sum(own) / 2)

    Path("sums.csv").write_text("program\nprint(1+2)\nprint(3+4)\n")
    done = command("evaluate", "--model=runs/study", "--data=sums.csv", "--predictions=out")
    assert done.out.count("pushdown, ") == 4 and len(Path("out").read_text().splitlines()) == 40


def test_the_study_is_one_short_file():
    config = (ROOT / "configs/study.py").read_text()
    assert config.partition("\n\n")[2] in (ROOT / "docs/study.md").read_text()
    assert len(config.splitlines()) < 30 and len(make_plan(lte.load_config("study")).jobs) == 24


def test_the_page_on_other_models_runs():
    run_page("other-models.md")
