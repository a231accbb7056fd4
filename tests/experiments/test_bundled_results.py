"""The docs give the bundled models' scores, and a language model's, as they are recorded."""

import csv
import json

from experiments import record
from experiments.executing import interpreter_ablation, pushdown_ablation
from tests import helpers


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
