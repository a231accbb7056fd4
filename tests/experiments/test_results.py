"""The docs give the results as they are recorded."""

import csv
import json
import re

import numpy as np
import pytest

import lte
from experiments import draw, record
from experiments.executing import interpreter_ablation, pushdown_ablation
from experiments.paper import gains, pushdown_grid, verdicts
from experiments.studies import STUDIES
from lte.config import resolve
from lte.reports import results
from lte.reports.csv_files import results_csv
from lte.sweeps.plan import make_plan
from tests import helpers

PAGE = (helpers.ROOT / "docs/results.md").read_text().replace("−", "-")
README = (helpers.ROOT / "README.md").read_text()


@pytest.mark.parametrize("name", STUDIES)
def test_the_recorded_runs_are_those_that_the_study_describes(name):
    plans = (make_plan(lte.load_config(*sweep), "unused") for sweep in STUDIES[name])
    entries = draw.recorded(name)
    planned = {job.config for plan in plans for job in plan.jobs}
    assert {entry.config for entry in entries} <= planned
    count = len(entries) if len(entries) == len(planned) else f"{len(entries)} of {len(planned)}"
    assert f"| `{name}` | {count} |" in PAGE
    assert all(entry.result for entry in entries)
    table = record.RESULTS / name / "results.csv"
    assert table.read_text() == results_csv(entries, entries[0].folder.path.parent)


@pytest.fixture(scope="module")
def paper_and_fast():
    runs = {run.folder.path.name: run for run in draw.recorded("paper_config")}
    return runs["program"], runs["program-fast"]


def both_scores(scores):
    return f"{scores['char_accuracy']:.1%} | {scores['exact_match']:.1%}"


def test_the_papers_config_is_recorded_unchanged_and_at_its_stopping_rule(paper_and_fast):
    paper, fast = paper_and_fast
    assert paper.config == resolve(lte.load_config("program"))
    assert fast.config == resolve(lte.load_config("program:fast"))
    assert paper.result["stop_reason"] == "min_rate"


def test_the_docs_give_the_time_and_the_scores_of_the_papers_config_and_of_fast(paper_and_fast):
    paper, fast = (run.result for run in paper_and_fast)
    for result in (paper, fast):
        amounts = f"{result['step']:,} | {round(result['examples_seen'], -3):,}"
        assert (
            f"| {amounts} | {result['seconds'] / 60:.0f} | {both_scores(result['test'])} |" in PAGE
        )
    assert f"in 1/{paper['seconds'] / fast['seconds']:.0f} of the time" in PAGE
    assert f"| {fast['seconds'] / 60:.0f} | {both_scores(fast['test'])} |" in README
    assert f"after {paper['seconds'] / 60:.0f} minutes" in README
    assert (
        "{char_accuracy:.1%} of characters and {exact_match:.1%}".format(**paper["test"]) in README
    )


def test_the_docs_give_the_scores_of_the_papers_config_by_operation(paper_and_fast):
    paper, fast = (run.result["test_details"]["by_operation"] for run in paper_and_fast)
    assert len(paper) == 6
    for name in paper:
        ours, theirs = paper[name]["exact_match"], fast[name]["exact_match"]
        assert f"| {name} | {ours:.1%} | {theirs:.1%} |" in PAGE


def test_the_docs_compare_baseline_with_combined_at_the_papers_size():
    runs = {run.folder.path.name: run for run in draw.recorded("paper_config")}
    baseline, combined = runs["baseline"], runs["program"]
    differ = {key for key, value in baseline.settings.items() if value != combined.settings[key]}
    assert differ - {"train.devices"} == {"curriculum.strategy"}
    assert baseline.result["stop_reason"] == "min_rate"
    scores = "{char_accuracy:.1%} of characters and {exact_match:.1%}".format(**baseline.test)
    assert f"after {baseline.result['step']:,} steps, with {scores}" in PAGE
    assert f"it stops with {scores}" in README
    gaps = (100 * (combined.test[k] - baseline.test[k]) for k in ("char_accuracy", "exact_match"))
    assert "That is {:.1f} and {:.1f} points behind combined.".format(*gaps) in PAGE
    operations = baseline.result["test_details"]["by_operation"]
    assert f"{operations['add or subtract']['exact_match']:.1%} of additions" in PAGE
    assert f"{operations['assign']['exact_match']:.1%} of assignments" in PAGE


def test_the_docs_give_the_verdicts_that_the_recorded_runs_support():
    claims = list(verdicts.claims())
    assert len(claims) == 9
    for claim in claims:
        assert f"| {claim.text} | {claim.verdict} |" in PAGE.partition("## Figures 4 and 5")[0]
    ours = {claim.text: claim.verdict for claim in claims}
    ours["Combined adds 9-digit numbers at 99%."] = "reproduced"
    stated = dict(re.findall(r"(?m)^\| (.*?) \| \*\*(.*?)\*\* \|", README))
    assert len(stated) >= 6 and stated.items() <= ours.items()
    cells = claims[0].gains.values()
    assert len(cells) == 9 and all(f"| {gain} |" in PAGE for gain in cells)
    averages = [gain for claim in claims[3:5] for gain in claim.gains.values()]
    assert len(averages) == 3 and all(str(gain) in PAGE for gain in averages)
    grid = results.by_strategy(draw.recorded("grid"))
    for ours, theirs in [("naive", "baseline"), ("mix", "baseline"), ("mix", "naive")]:
        gain = gains.gain(grid[ours], grid[theirs], lambda run: run.test["char_accuracy"])
        assert str(gain) in PAGE
    memorization = [gain for claim in claims[-3:] for gain in claim.gains.values()]
    assert all(f"| {gain} |" in PAGE for gain in memorization)


def test_the_docs_give_every_seed_of_every_grid_cell():
    section = PAGE.partition("### The paper's grid")[2].partition("\n#")[0]
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in section.splitlines()]
    header, _, *body = filter(None, rows)
    written = {
        (place, strategy): scores.split(", ")
        for place, *row, _ in body
        for strategy, scores in zip(header[1:-1], row, strict=True)
    }
    recorded = {}
    for run in sorted(draw.recorded("grid"), key=lambda run: run.config.seed):
        key = "{}, {}".format(*run.config.task.target), run.config.curriculum.strategy
        recorded.setdefault(key, []).append(f"{100 * run.test['char_accuracy']:.1f}")
    assert written == recorded


@pytest.mark.parametrize("study", ["pushdown_grid", "pushdown_rule"])
@pytest.mark.parametrize(
    "write",
    [
        lambda run: f"{100 * run.test['exact_match']:.1f}",
        lambda run: f"{step:,}" if (step := pushdown_grid.solved_at(run)) else "never",
    ],
    ids=["score", "step"],
)
def test_the_docs_give_every_seed_of_pushdown_where_it_has_several(study, write):
    cells = results.group(draw.recorded(study), lambda run: run.config.task.target)
    seeded = {cell: results.by_strategy(runs) for cell, runs in cells.items() if len(runs) > 4}
    assert (6, 3) in seeded
    for (length, nesting), runs in seeded.items():
        place = f"{length}, {nesting}" + ", the paper's rule" * (study == "pushdown_rule")
        names = "baseline", "naive", "mix", "combined"
        columns = [", ".join(map(write, runs.get(name, []))) for name in names]
        assert f"| {place} | {' | '.join(columns)} |".replace("  ", " ") in PAGE


def test_the_docs_count_the_failed_runs_of_pushdown_in_every_cell():
    failed = {}
    for name, runs in results.by_strategy(draw.recorded("pushdown_grid")).items():
        failed[name] = sum(run.test["exact_match"] < pushdown_grid.SOLVED for run in runs)
        sentence = rf"each strategy's {len(runs)} runs, [^.]* {failed[name]} for {name}\b"
        assert re.search(sentence, PAGE)
    assert f"{sum(failed.values())} of the 60 fail" in README
    assert all(failed.values()) == ("at least one under every strategy" in README)


def test_the_docs_give_pushdowns_verdicts_apart_from_the_lstms():
    section = PAGE.partition("### Verdicts for pushdown")[2].partition("\n## ")[0]
    by_score = verdicts.pushdown_claims()
    assert len(by_score) == 3
    for claims in by_score.values():
        assert all(f"| {claim.text} | {claim.verdict} |" in section for claim in claims)
        assert len(claims[0].gains) == 3
        assert str(claims[3].gains["combined less baseline"]) in section
    assert all(str(gain) in section for gain in by_score["whole answers"][4].gains.values())


def recorded_table(name):
    return list(csv.DictReader((record.RESULTS / name).read_text().splitlines()))


def test_the_docs_give_every_seed_of_the_interpreters_ablation():
    page = (helpers.ROOT / "docs/executor.md").read_text()
    rows = recorded_table("interpreter_ablation.csv")
    for variant in interpreter_ablation.VARIANTS:
        cells = [
            ", ".join(
                f"{100 * int(row['right']) / int(row['examples']):g}"
                for row in rows
                if (row["variant"], int(row["length"])) == (variant, length)
            )
            for length in interpreter_ablation.LENGTHS
        ]
        assert all(cells) and f" | {' | '.join(cells)} |" in page


def test_the_docs_give_the_bundled_models_scores_as_they_are_recorded():
    pages = "".join((helpers.ROOT / f"docs/{n}.md").read_text() for n in ("executor", "models"))
    rows = recorded_table("interpreter.csv")

    def shares(programs, nestings):
        own = [r for r in rows if r["programs"] == programs and int(r["nesting"]) in nestings]
        return [f"{100 * int(r['right']) / int(r['examples']):g}%" for r in own]

    assert shares("chain", (1, 2, 3)) == ["100%"] * 54
    for programs, nestings in [("free", range(1, 6)), ("free", [6]), ("chain", (6, 8, 10))]:
        assert f"| {', '.join(shares(programs, nestings))} |" in pages
    sums = [r for r in rows if r["model"] == "addition" and int(r["length"]) < 10]
    assert " | ".join(f"{int(r['right']):,}" for r in sums) in pages


def test_the_docs_give_the_warnings_as_they_are_recorded():
    page = (helpers.ROOT / "docs/executor.md").read_text()
    for row in recorded_table("warned.csv"):
        counts = [(int(row[f"{k}_wrong"]), int(row[f"{k}_right"])) for k in ("unwarned", "warned")]
        assert " | ".join(f"{wrong:,} of {wrong + right:,}" for wrong, right in counts) in page


def test_the_docs_give_the_computed_answers_and_the_floors_as_they_are_recorded():
    leads = {}
    for cell, runs in results.group(draw.recorded("grid"), lambda r: r.config.task.target).items():
        strategies = results.by_strategy(runs).values()
        if cell.nesting > 1:
            best = max(np.mean([run.test["exact_match"] for run in own]) for own in strategies)
            leads[cell] = 100 * (best - results.literal_answers(runs[0]))
            continue
        shares = []
        for own in strategies:
            by_operation = (run.result["test_details"]["by_operation"].items() for run in own)
            kinds = [
                k for one in by_operation for n, k in one if n not in ("identity", "conditional")
            ]
            scores, counts = ([kind[key] for kind in kinds] for key in ("exact_match", "examples"))
            shares.append(f"{100 * np.average(scores, weights=counts):.1f}")
        assert f"| {cell.length}, 1 | {' | '.join(shares)} |" in PAGE
    assert 3 < leads.pop((4, 2)) < 4 and max(leads.values()) < 0.25


def test_the_docs_give_the_language_models_grid_as_it_is_recorded():
    page = (helpers.ROOT / "docs/other-models.md").read_text()
    stored = json.loads((record.RESULTS / "language_model.json").read_text())
    computed = [cell["computed"] for cell in stored["HuggingFaceTB/SmolLM2-135M-Instruct"]]
    assert not any(own["exact_match"] for own in computed)
    assert f"none of the {sum(own['examples'] for own in computed)} that" in page
    assert stored["prompt"].partition("\n")[0] in page


def test_the_docs_give_every_seed_of_the_pushdowns_ablation():
    page = (helpers.ROOT / "docs/executor.md").read_text()
    cells = {}
    for row in recorded_table("pushdown_ablation.csv"):
        share = f"{100 * int(row['right']) / int(row['examples']):g}"
        cells.setdefault(row["variant"], {}).setdefault(row["programs"], []).append(share)
    assert cells.keys() == {*pushdown_ablation.VARIANTS, "soft_choices"}
    for own in cells.values():
        assert f" | {' | '.join(map(', '.join, own.values()))} |" in page


def test_the_docs_give_the_pushdowns_scores_as_they_are_recorded():
    page = (helpers.ROOT / "docs/executor.md").read_text()
    rows = [row for row in recorded_table("pushdown.csv") if row["model"] == "pushdown"]
    steps, true = (sum(int(row[key]) for row in rows) for key in ("steps", "true_steps"))
    assert f"{true:,} of the {steps:,}" in page
    short = [
        (row["programs"], int(row["length"]), int(row["right"]) / int(row["examples"]))
        for row in rows
        if row["right"] != row["examples"]
    ]
    assert short == [  # The table says 100% of everything else.
        ("chain", 15, 0.99), ("chain", 17, 0.99), ("chain", 6, 0.995),
        ("products by 1 digits", 100, 0.995), ("products by 2 digits", 100, 0.99),
        ("carried products", 20, 0.76),
    ]  # fmt: skip
