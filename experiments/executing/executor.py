"""Scores the bundled executor over a grid, beside the plain LSTM, and on sums as people type."""

import csv
import itertools
import json
from pathlib import Path
from typing import Any

import numpy as np
from absl import flags
from matplotlib.figure import Figure

import lte
from experiments.record import RESULTS, write_table
from lte.commands import absl_app
from lte.data.sampling import SPLITS, held_out, split_of
from lte.inference.breakdown import evaluate_examples
from lte.reports.figures import heatmaps
from lte.reports.results import METRICS

MODELS = {"executor": "executor: attention and a trace", "program": "program: the plain LSTM"}
LENGTHS, NESTINGS = range(1, 10), range(1, 7)
INSIDE, OUTSIDE = 500, 100  # Test examples in a grid cell, by the executor's training range.
TYPED = 500  # Of each kind, at most.
FIGURE_1 = (
    "j=8584\nfor x in range(8):\n  j+=920\nb=(1500+j)\nprint((b+7567))",
    "i=8827\nc=(i-5347)\nprint((c+8704) if 2641<8500 else 5308)",
)


def typed_sums() -> dict[str, list[str]]:
    """Sums and differences of up to six digits that a uniform draw seldom gives."""
    rng = np.random.default_rng(0)
    rounds = [head * 10**zeros for head in range(1, 100) for zeros in range(1, 5)]
    edges = [10**power - less for power in range(1, 7) for less in (0, 1)]
    sizes = rng.permuted(np.tile(np.arange(1, 7), (2000, 1)), axis=1)[:, :2]
    pairs = {
        "round": rng.choice(rounds, (2000, 2)).tolist(),
        "uneven": rng.integers(10 ** (sizes - 1), 10**sizes).tolist(),
        "long carries, borrows and zero": list(itertools.product(edges, [*range(10), *edges])),
    }
    return {
        kind: sorted({f"print(({a}{sign}{b}))" for a, b in own for sign in "+-"})
        for kind, own in pairs.items()
    }


def _typed_scores(model: lte.Model) -> dict[str, Any]:
    scores, rng = {}, np.random.default_rng(0)
    for kind, programs in typed_sums().items():
        unseen = np.array(programs)[split_of(np.array(programs, bytes)) == SPLITS.index("test")]
        answers = lte.predict_programs(model, rng.permutation(unseen)[:TYPED].tolist())
        right = [bool(answer.correct) for answer in answers]
        scores[kind] = {"examples": len(right), "exact_match": round(float(np.mean(right)), 4)}
    return scores


def _cell(model: lte.Model, cell: lte.Difficulty, count: int) -> dict[str, Any]:
    scores = evaluate_examples(model, held_out("program", cell, "test", count))
    return cell._asdict() | {name: round(scores[name], 4) for name in ("examples", *METRICS)}


def draw(folder: Path) -> Figure:
    rows = list(csv.DictReader((folder / "grid.csv").read_text().splitlines()))
    panels = {
        title: {
            (int(row["length"]), int(row["nesting"])): heatmaps.Cell(
                [100 * float(row["exact_match"])]
            )
            for row in rows
            if row["model"] == name
        }
        for name, title in MODELS.items()
    }
    caption = (
        f"Each bundled model's training range is outlined. {INSIDE} test examples a cell up to "
        f"(6, 3), and {OUTSIDE} beyond. The executor writes a trace, unlike in the paper."
    )
    figure = heatmaps.heatmaps(panels, "Programs answered exactly", caption)
    for axes, name in zip(figure.axes, MODELS, strict=False):
        heatmaps.outline(axes, *lte.load_model(name).config.task.target)
    return figure


def define_flags() -> None:
    flags.DEFINE_string("output", str(RESULTS / "executor"), "The folder to write.")


def main(argv: list[str]) -> None:
    folder = Path(flags.FLAGS.output)
    folder.mkdir(parents=True, exist_ok=True)
    models = {name: lte.load_model(name) for name in MODELS}
    executor, rows = models["executor"], []
    answers = lte.predict_programs(executor, FIGURE_1)
    others = _typed_scores(executor) | {"figure_1": [[a.target, a.prediction] for a in answers]}
    (folder / "typed.json").write_text(json.dumps(others, indent=1) + "\n")
    for name, *cell in itertools.product(models, LENGTHS, NESTINGS):
        inside = np.less_equal(cell, executor.config.task.target).all()
        scores = _cell(models[name], lte.Difficulty(*cell), INSIDE if inside else OUTSIDE)
        rows.append({"model": name} | scores)
    write_table(folder / "grid.csv", rows)
    print(folder)


if __name__ == "__main__":
    absl_app.run(main, define_flags)
