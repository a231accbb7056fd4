"""Tests on a CPU whether SOAP learns as well when its products are in TF32, as on an NVIDIA GPU.

TF32 rounds a product's inputs to 10 bits of mantissa, and adds in float32.
"""

import contextlib
import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import jax
from absl import flags
from jax import lax

import lte
from experiments.record import RESULTS, write_table
from lte.commands import absl_app
from lte.optimizers import bases, soap

SEEDS = 0, 1, 2
ACCELERATOR = {"model.dtype": "bfloat16", "train.refresh": "jacobi"}
SIZES: dict[int, dict[str, Any]] = {
    64: {"train.max_steps": 3000},
    400: {"train.max_steps": 400, "train.learning_rate": 0.002, "eval.test_examples": 2000},
}


def in_tf32(function: Callable) -> Callable:
    """Returns the same function, with the inputs of its matrix products rounded to TF32."""

    def rounded(*arguments: Any) -> Any:
        traced, shapes = jax.make_jaxpr(lambda: function(*arguments), return_shape=True)()
        values = dict(zip(traced.jaxpr.constvars, traced.consts, strict=True))

        def read(variable: Any) -> Any:
            return variable.val if hasattr(variable, "val") else values[variable]

        for equation in traced.jaxpr.eqns:
            inputs, primitive = [read(variable) for variable in equation.invars], equation.primitive
            if primitive is lax.dot_general_p:
                inputs = [lax.reduce_precision(x, 8, 10) for x in inputs]
            outputs = primitive.bind(*inputs, **equation.params)
            outputs = outputs if primitive.multiple_results else [outputs]
            values |= zip(equation.outvars, outputs, strict=True)
        return jax.tree.unflatten(jax.tree.structure(shapes), map(read, traced.jaxpr.outvars))

    return rounded


def train(cells: int, seed: int, products: str, workdir: Path) -> dict[str, Any]:
    """Trains one run with SOAP's products in `float32` or `tf32`, and returns its row."""
    settings = ACCELERATOR | SIZES[cells] | {"model.hidden_size": cells, "seed": seed}
    with contextlib.ExitStack() as patches:
        if products == "tf32":  # These three functions hold all of SOAP's products.
            for module, name in ((soap, "_update"), (soap, "_refresh"), (bases, "_turn")):
                patches.enter_context(mock.patch.object(module, name, in_tf32(vars(module)[name])))
        jax.clear_caches()
        folder = workdir / f"{cells}-{products}-seed{seed}"
        test = lte.train(lte.load_config("program:quick", settings), folder)["test"]
    score = round(test["char_accuracy"], 4)
    return {"cells": cells, "products": products, "seed": seed, "char_accuracy": score}


def define_flags() -> None:
    flags.DEFINE_string("workdir", "runs/tf32", "For the run folders.")
    flags.DEFINE_string("output", str(RESULTS / "tf32.csv"), "The table to write.")


def main(argv: list[str]) -> None:
    runs = itertools.product(SIZES, SEEDS, ("float32", "tf32"))
    rows = [train(cells, seed, kind, Path(flags.FLAGS.workdir)) for cells, seed, kind in runs]
    write_table(Path(flags.FLAGS.output), rows)
    print(flags.FLAGS.output)


if __name__ == "__main__":
    absl_app.run(main, define_flags)
