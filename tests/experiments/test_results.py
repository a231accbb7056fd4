"""The docs give the results of the paper's experiments as they are recorded."""

import csv
import functools
import json
import re

import numpy as np
import pytest

import lte
from experiments import record
from experiments.paper import full_size, gains, pushdown_grid, verdicts
from experiments.reproduce import identity
from experiments.studies import STUDIES
from lte.config import resolve
from lte.reports.csv_files import results_csv
from lte.reports.results import by_strategy, group
from lte.sweeps.plan import make_plan
from tests.tables import page, table

PAGE, README = page("docs/results.md"), page("README.md")
recorded = functools.cache(record.recorded)


def characters(run):
    return f"{100 * run.test['char_accuracy']:.1f}"


def answers(run):
    return f"{100 * run.test['exact_match']:.1f}"


def cell(run):
    return "{}, {}".format(*run.config.task.target)


def filled(rows):
    return {(row, name): text for row, own in rows.items() for name, text in own.items() if text}


def listed(runs, row, write, column=lambda run: run.config.curriculum.strategy):
    cells = group(runs, lambda run: (row(run), column(run)))
    return {place: ", ".join(map(write, seeds)) for place, seeds in cells.items()}


@pytest.mark.parametrize("name", STUDIES)
def test_the_recorded_runs_are_those_that_the_study_makes(name):
    plans = (make_plan(lte.load_config(*sweep), "unused") for sweep in STUDIES[name])
    jobs = [job for plan in plans for job in plan.jobs]
    planned = {job.path.name: identity(job.config) for job in jobs}
    entries = recorded(name)
    assert sorted(identity(entry.config) for entry in entries) == sorted(planned.values())
    if name.startswith("paper_"):  # So a run that is made again replaces its record.
        assert {entry.folder.path.name for entry in entries} == planned.keys()
    assert table(PAGE, "study")[f"`{name}`"]["runs"] == str(len(entries))
    assert {entry.arm.name for entry in entries} == {job.arm for job in jobs}
    assert all(entry.result for entry in entries)
    stored = record.RESULTS / name / "results.csv"
    assert stored.read_text() == results_csv(entries, entries[0].folder.path.parent)


@pytest.mark.parametrize("spec", ["program", "addition", "figure4", "figure6", "figure4:fast"])
def test_the_papers_configs_draw_each_numbers_length(spec):
    assert lte.load_config(spec).curriculum.redraw


def test_the_docs_give_the_verdicts_that_the_recorded_runs_support():
    claims = {claim.text: claim for claim in verdicts.claims()}
    ours = {text: claim.verdict for text, claim in claims.items()}
    written = table(PAGE, "the paper's claim")
    assert {text: row["verdict"] for text, row in written.items()} == ours
    stated = {text: row["verdict"].strip("*") for text, row in table(README, "the paper's").items()}
    assert stated and stated.items() <= ours.items()
    for text in (
        "Combined adds 9-digit numbers at 99%.",
        "Combined beats the other curricula on average.",
    ):
        assert all(
            str(gain) in written[text]["what we find"] for gain in claims[text].gains.values()
        )


def test_a_verdict_comes_from_the_papers_size_wherever_that_has_run():
    full = {claim.text for claim in verdicts.claims() if claim.is_full_size}
    assert len(full) == 3 and all("baseline" in text or "9-digit" in text for text in full)


def test_the_docs_give_figure_4_as_it_is_recorded():
    def both(run):
        return f"{characters(run)} ({answers(run)})"

    runs = recorded("paper_grid") + recorded("paper_redraw")
    assert filled(table(PAGE, "characters (whole")) == listed(runs, cell, both, full_size.label)
    assert {run.result["stop_reason"] for run in runs} == {"min_rate"}
    baseline, combined = by_strategy(recorded("paper_grid")).values()
    low, high = (
        np.mean([run.test["char_accuracy"] for run in own]) for own in (baseline, combined)
    )
    assert f"{high:.1%} of characters, and baseline {low:.1%}" in PAGE
    assert f"{high:.1%} of characters, against {low:.1%}" in README


def test_the_docs_say_how_much_longer_combined_trains_and_how_much_is_copied():
    longer, copied = [], []
    for baseline, combined in group(recorded("paper_grid"), cell).values():
        longer.append(combined.result["step"] / baseline.result["step"] - 1)
        then = [c for c in combined.folder.metrics() if c["step"] <= baseline.result["step"]][-1]
        assert then["validation"]["char_accuracy"] > baseline.validation["char_accuracy"]
    for run in (run for run in recorded("paper_grid") if run.config.task.nesting > 1):
        scores = run.result["test_details"]["computed"], run.test
        computed, right = (own["exact_match"] * own["examples"] for own in scores)
        copied.append(1 - computed / right)
    assert f"takes {min(longer):.0%} to {max(longer):.0%} more steps" in PAGE
    assert f"make up {min(copied):.0%} to {max(copied):.0%} of" in PAGE


def test_the_docs_give_figure_6_as_it_is_recorded():
    columns = {"steps": lambda run: f"{run.result['step']:,}"}
    columns |= {"characters": characters, "whole answers": answers}
    strategies = group(recorded("paper_addition"), full_size.label)
    assert table(PAGE, "9-digit addition") == {
        label: {name: "; ".join(map(write, runs)) for name, write in columns.items()}
        for label, runs in strategies.items()
    }
    assert "{}%, {}% and {}%".format(*map(characters, strategies["combined, redrawn"])) in README


def test_the_docs_give_the_float32_runs_and_fast_as_they_are_recorded():
    runs = {run.folder.path.name: run for run in recorded("paper_config")}
    exact = {"curriculum.redraw": False, "model.dtype": "float32"}
    rows = table(PAGE, "run, with seed 0")
    for label, name, config in [
        (
            "baseline, in float32",
            "baseline",
            ("program", exact | {"curriculum.strategy": "baseline"}),
        ),
        ("combined, in float32", "program", ("program", exact)),
        ("`program:fast`", "program-fast", ("program:fast",)),
    ]:
        run, (*cells, minutes) = runs[name], rows[label].values()
        assert identity(run.config) == identity(resolve(lte.load_config(*config)))
        assert cells == [f"{run.result['step']:,}", f"{characters(run)}%", f"{answers(run)}%"]
        assert not minutes or minutes.startswith(f"{run.result['seconds'] / 60:.0f} on")


def test_the_docs_give_the_small_grids_gains_as_they_are_recorded():
    grid = by_strategy(recorded("grid"))
    for label, row in table(PAGE, "over the nine cells").items():
        sides = (grid[name] for name in label.split(" less "))
        assert [*row.values()] == [str(gains.gain(*sides, lambda run: run.test["char_accuracy"]))]


def test_the_docs_give_every_seed_of_memorization():
    written = filled(table(PAGE, "input; seeds"))
    assert written == listed(recorded("paper_memorization"), lambda run: run.scheme, characters)


def test_the_docs_give_every_seed_of_pushdown_where_it_has_several():
    cells = listed(recorded("pushdown_grid"), cell, answers)
    cells |= listed(recorded("pushdown_rule"), lambda r: f"{cell(r)}, the paper's rule", answers)
    seeded = {at: text for at, text in cells.items() if ", " in text}
    assert filled(table(PAGE, "whole test answers")) == seeded


def test_the_docs_count_the_failed_runs_of_pushdown_in_every_cell():
    for name, runs in by_strategy(recorded("pushdown_grid")).items():
        failed = sum(run.test["exact_match"] < pushdown_grid.SOLVED for run in runs)
        assert re.search(rf"each strategy's {len(runs)} runs, [^.]* {failed} for {name}\b", PAGE)


def test_the_docs_give_pushdowns_verdicts_apart_from_the_lstms():
    rows = table(PAGE.partition("### Verdicts for pushdown")[2], "the paper's claim")
    by_score = verdicts.pushdown_claims()
    assert len(by_score) == 3
    for score, claims in by_score.items():
        assert {c.text: c.verdict for c in claims} == {t: row["verdict"] for t, row in rows.items()}
        for claim in claims:
            quoted = "baseline" in claim.text or score == "whole answers"
            for gain in claim.gains.values() if quoted and "on average" in claim.text else ():
                assert str(gain) in rows[claim.text]["what we find"]


def test_the_docs_give_every_seed_of_soap_in_tf32():
    cells = {}
    for row in csv.DictReader((record.RESULTS / "tf32.csv").read_text().splitlines()):
        place = row["products"], f"{row['cells']} cells"
        cells.setdefault(place, []).append(f"{float(row['char_accuracy']):.1%}")
    written = filled(table(page("docs/performance.md"), "SOAP's products"))
    assert written == {place: ", ".join(seeds) for place, seeds in cells.items()}


def test_the_docs_give_the_estimates_for_an_h100_as_they_are_recorded():
    fast = json.loads((record.RESULTS / "h100-estimate.json").read_text())
    rows = table(page("docs/performance.md"), "estimate")
    for column, own in {"`figure4`": fast["paper_grid"], "`figure4:fast`": fast}.items():
        traffic, speed = own["bytes_per_character"], own["bound_characters_per_second"]
        assert rows["memory traffic a character"][column] == f"{traffic / 1e3:.0f} kB"
        assert rows["characters a second, at 3 TB/s"][column] == f"{speed / 1e6:.1f}M"
