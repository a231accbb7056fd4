"""What lets `pushdown` learn from answers: `:quick`, with one ingredient taken out at a time."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from absl import flags

import lte
from experiments.executing import interpreter
from experiments.executing.interpreter_ablation import trained
from experiments.record import RESULTS, write_table
from lte.commands import absl_app
from lte.config.schema import Options

CONFIG, COUNT = "pushdown:quick", 200
VARIANTS: dict[str, dict[str, Any]] = {
    "whole": {},
    "no_curriculum": {"curriculum.strategy": "baseline"},
    "no_products": {"model.options.multiplies": False},
    "no_comparisons": {"model.options.compares": False},
    "no_copies": {"model.options.copies": False},
    "no_latches": {"model.options.latches": False},
}


def _softened(model: lte.Model) -> lte.Model:
    """Returns the same weights in a network whose choices stay soft outside training."""
    own = model.config.model
    soft = dataclasses.replace(own, options=Options(own.options, hard=False))
    return dataclasses.replace(model, config=dataclasses.replace(model.config, model=soft))


def _rows(variant: str, model: lte.Model) -> Iterator[dict[str, Any]]:
    for programs, texts in {
        "(4, 2)": interpreter.generated("program", 4, 2, COUNT),
        "(4, 6)": interpreter.generated("program", 4, 6, COUNT),
        "carry chains": interpreter.carry_chains(50, "+-"),
    }.items():
        labels = {"variant": variant, "seed": model.config.seed, "programs": programs}
        yield labels | interpreter.score(model, texts, COUNT)


def define_flags() -> None:
    flags.DEFINE_string("workdir", "runs/pushdown_ablation", "For the run folders.")
    flags.DEFINE_string("output", str(RESULTS / "pushdown_ablation.csv"), "The table to write.")


def main(argv: list[str]) -> None:
    models = list(trained(CONFIG, VARIANTS, Path(flags.FLAGS.workdir)))
    models += [("soft_choices", _softened(own)) for variant, own in models if variant == "whole"]
    write_table(Path(flags.FLAGS.output), [row for own in models for row in _rows(*own)])
    print(flags.FLAGS.output)


if __name__ == "__main__":
    absl_app.run(main, define_flags)
