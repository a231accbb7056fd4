"""Measures training speed beside stock Flax and PyTorch. On an accelerator, checks it too."""

import importlib.util
import json
import re
import sys
from pathlib import Path
from typing import Any

from absl import flags

from experiments.benchmark import measures, revisions
from lte.commands import absl_app
from lte.errors import UserError

FLAGS = flags.FLAGS
_WITH_A_SAVE_SECONDS = 100  # Runs save after a minute.
_SWEEPS = "figure 4", "figure 4, fast"


def plan(on_cpu: bool, devices: int = 1, width: int = 36) -> list[tuple[str, str, int]]:
    """Lists what to measure: (measure, size, runs in the stack)."""
    has_torch = importlib.util.find_spec("torch") or measures.peer_python() != sys.executable
    peers = ["stock Flax", *(["PyTorch"] if has_torch else [])]
    compared = ["ceiling", "our step", "our loop", *peers]
    rows = [("data supply", "paper", 1), *((name, "paper", 1) for name in compared)]
    if on_cpu:
        rows += [(name, "128 cells", 1) for name in compared]
        rows += [("our loop", "fast", 1)]
        sizes = "32 cells", "quick", "executor", "fast", "128 cells", "256 cells", "paper"
        rows += [("split rows", size, 1) for size in sizes]
        rows += [("our step", "128 cells", width) for width in (4, 36)]
        return (
            rows
            + [("host at 10M", size, 36) for size in _SWEEPS]
            + [("data for 10M", "figure 4", 36)]
        )
    checks = [("agreement", size, 2) for size in _SWEEPS]
    stacks = [("our step", "figure 4", min(9, width))]
    stacks += [(name, size, width) for size in _SWEEPS for name in ("our step", "our loop")]
    return checks + rows + [("split rows", "paper", 1)] * (devices > 1) + stacks


def define_flags() -> None:
    flags.DEFINE_string("output", "benchmark.json", "The JSON to write.")
    flags.DEFINE_float(
        "seconds", None, "Of a timing (default: 8 on a CPU, else 2; 100 with saves)."
    )
    flags.DEFINE_string("only", "", "Run the rows whose label matches this regular expression.")
    flags.DEFINE_string("beside", None, "A git revision to time whole runs beside.")


def main(argv: list[str]) -> None:
    report: dict[str, Any] = measures.in_own_process(measures.device) | {"rows": []}
    on_cpu = report["backend"] == "cpu"
    beside = [(f"beside {FLAGS.beside}", size, 1) for size in ("fast", "executor") if FLAGS.beside]
    fits = measures.in_own_process(measures.stack_that_fits, measures.SIZES[_SWEEPS[1]])["width"]
    for name, size, width in plan(on_cpu, report["devices"], fits) + beside:
        if not re.search(FLAGS.only, label := f"{name}, {size}, x{width}"):
            continue
        seconds = FLAGS.seconds or (8 if on_cpu else 2)
        if size in _SWEEPS and name in ("our loop", "host at 10M"):
            seconds = FLAGS.seconds or _WITH_A_SAVE_SECONDS
        if name in measures.MEASURES:
            arguments = name, measures.SIZES[size], width, seconds
            result = measures.in_own_process(measures.measure, *arguments)
        else:
            result = revisions.beside(FLAGS.beside, measures.SIZES[size], seconds)
        report["rows"].append({"measure": name, "size": size, "runs": width} | result)
        figures = {key: value for key, value in result.items() if isinstance(value, int | float)}
        print(f"{label:36}", *(f"{key}={value:,.6g}" for key, value in figures.items()), flush=True)
        Path(FLAGS.output).write_text(json.dumps(report, indent=1) + "\n")
    if any(not row.get("relative_error", 0) < measures.TOLERANCE for row in report["rows"]):
        raise UserError("this device's loss differs from the CPU's")


if __name__ == "__main__":
    absl_app.run(main, define_flags)
