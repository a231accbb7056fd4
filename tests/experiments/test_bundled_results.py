"""The docs give the bundled models' scores, and a language model's, as they are recorded."""

import csv
import json

from experiments import record
from experiments.executing import exercises, interpreter_ablation, pushdown_ablation
from tests.tables import page, table


def recorded_table(name, **wanted):
    rows = csv.DictReader((record.RESULTS / name).read_text().splitlines())
    return [row for row in rows if all(row[key] == str(own) for key, own in wanted.items())]


def percentages(rows, sign=""):
    return ", ".join(f"{100 * int(row['right']) / int(row['examples']):g}{sign}" for row in rows)


def test_the_docs_give_every_seed_of_the_interpreters_ablation():
    shown = table(page("docs/traces.md"), "with")
    labels = {
        "whole": "`interpreter:quick`",
        "no_places": "no `places`",
        "no_words": "no `words`",
        "forget_gates": "no `forgetful`",
        "trace_of_values": "the executor's trace",
    }
    for variant in interpreter_ablation.VARIANTS:
        for length in interpreter_ablation.LENGTHS:
            rows = recorded_table("interpreter_ablation.csv", variant=variant, length=length)
            assert shown[labels[variant]][f"{length} digits"] == percentages(rows)


def test_the_docs_give_the_interpreters_scores_as_they_are_recorded():
    shown = table(page("docs/traces.md"), "test programs")

    def shares(programs, nestings):
        rows = recorded_table("interpreter.csv", programs=programs)
        return percentages([row for row in rows if int(row["nesting"]) in nestings], "%")

    assert shares("chain", (1, 2, 3)) == ", ".join(["100%"] * 54)
    for words, programs, nestings in [
        ("with 1 to 5 operations", "free", range(1, 6)),
        ("with 6 operations", "free", [6]),
        ("at nestings 6, 8 and 10", "chain", (6, 8, 10)),
        ("multipliers of three digits", "three-digit multipliers", [1]),
    ]:
        [row] = (row for label, row in shown.items() if words in label)
        assert row["answers right"] == shares(programs, nestings)


def test_the_docs_give_the_adders_scores_as_they_are_recorded():
    columns = {"mixed lengths": "mixed", "carry chains": "9, carrying all the way"}
    assert table(page("docs/models.md"), "digits")["right, of 1,000"] == {
        columns.get(row["programs"], row["length"]): f"{int(row['right']):,}"
        for row in recorded_table("interpreter.csv", model="addition", examples=1000)
    }


def test_the_docs_give_the_warnings_as_they_are_recorded():
    shown = table(page("docs/models.md"), "model and programs")
    labels = {
        "typed": "the 61 typed shapes",
        "the paper's": "the paper's, up to (6, 3)",
        "carried": "products beside a round number, by up to three digits",
        "hard": "its four hard shapes, 100 each",
        "deeper": "the paper's, at (6, 4) and (6, 5)",
    }
    for row in recorded_table("warned.csv"):
        cells = shown.pop(f"`{row['model']}`, {labels[row['programs']]}")
        for kind, column in {"unwarned": "without a warning", "warned": "with one"}.items():
            wrong, right = int(row[f"{kind}_wrong"]), int(row[f"{kind}_right"])
            assert cells[f"wrong, of those {column}"] == f"{wrong:,} of {wrong + right:,}"
    assert not shown


def test_the_docs_give_the_language_models_grid_as_it_is_recorded():
    text = page("docs/other-models.md")
    stored = json.loads((record.RESULTS / "language_model.json").read_text())
    computed = [cell["computed"] for cell in stored["HuggingFaceTB/SmolLM2-135M-Instruct"]]
    assert not any(own["extracted_match"] for own in computed)
    assert f"none of the {sum(own['examples'] for own in computed)} that" in text
    loops = json.loads((record.RESULTS / "language_model_imperative.json").read_text())
    computed = [cell["computed"] for cell in loops["HuggingFaceTB/SmolLM2-135M-Instruct"]]
    right = sum(own["extracted_match"] * own["examples"] for own in computed)
    assert f"{right:.0f} of the {sum(own['examples'] for own in computed)} imperative" in text
    assert stored["prompt"].partition("\n")[0] in text and f"`{stored['reply']}`" in text


def test_the_docs_give_every_seed_of_the_pushdowns_ablation():
    shown = table(page("docs/pushdown.md"), "with")
    words = {
        "whole": "`pushdown:quick`",
        "no_curriculum": "no curriculum",
        "no_products": "`multiplies`",
        "no_comparisons": "`compares`",
        "no_copies": "`copies`",
        "no_latches": "`latches`",
        "soft_choices": "`hard`",
    }
    for variant in [*pushdown_ablation.VARIANTS, "soft_choices"]:
        [cells] = (row for label, row in shown.items() if words[variant] in label)
        for programs, cell in cells.items():
            rows = recorded_table("pushdown_ablation.csv", variant=variant, programs=programs)
            assert cell == percentages(rows)


def test_the_docs_give_the_pushdowns_scores_as_they_are_recorded():
    text, rows = page("docs/pushdown.md"), recorded_table("pushdown.csv", model="pushdown")
    steps, true = (sum(int(row[key]) for row in rows) for key in ("steps", "true_steps"))
    assert f"{true:,} of the {steps:,}" in text
    assert all(row["right"] == row["examples"] for row in rows)
    shown = table(text, "test programs")
    for words, programs in {
        "round number": ["round products"],
        "either sign": ["divisions"],
        "imperative": ["imperative"],
        "exercises": exercises.SHAPES,
    }.items():
        rows = [row for own in programs for row in recorded_table("loops.csv", programs=own)]
        cells = shown.pop(next(label for label in shown if words in label))
        assert cells["answers right"] == percentages(rows, "%")
    assert {cells["answers right"] for cells in shown.values()} == {"100%"}
