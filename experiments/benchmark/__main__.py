"""Measures training speed beside stock Flax and PyTorch. On an accelerator, checks it too."""

import argparse
import concurrent.futures
import importlib.util
import json
import multiprocessing
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from experiments.benchmark import measures

_TOLERANCE = 0.01  # Of the loss: accelerators round the inputs of their products.
_WITH_A_SAVE_SECONDS = 100  # Runs save after a minute.


def _apart(function: Callable[..., measures.Result], *arguments: Any) -> measures.Result:
    context = multiprocessing.get_context("spawn")
    with concurrent.futures.ProcessPoolExecutor(1, context) as pool:
        return pool.submit(function, *arguments).result()


def plan(on_cpu: bool) -> list[tuple[str, str, int]]:
    """What to measure: (measure, size, runs in the stack)."""
    peers = ["stock Flax", *(["PyTorch"] if importlib.util.find_spec("torch") else [])]
    compared = ["ceiling", "our step", "our loop", *peers]
    rows = [("data supply", "paper", 1), *((name, "paper", 1) for name in compared)]
    if on_cpu:
        rows += [(name, "128 cells", 1) for name in compared]
        rows += [("our step", "fast", 1), ("our loop", "fast", 1)]
        rows += [("our step", "128 cells", width) for width in (4, 36)]
        return rows + [(name, "figure 4", 36) for name in ("host at 10M", "host at 2M")]
    checks = [("agreement", size, 2) for size in ("paper, bfloat16", "figure 4")]
    stacks = [("our step", "paper", 6), ("our loop", "paper", 36)]
    stacks += [(name, "figure 4", 36) for name in ("our step", "our loop")]
    return checks + rows + stacks


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m experiments.benchmark", description=__doc__)
    parser.add_argument("--output", type=Path, default="benchmark.json", help="the JSON to write")
    parser.add_argument(
        "--seconds", type=float, help="of each timing (default: 8 on a CPU, else 2; 100 with saves)"
    )
    parser.add_argument("--only", default="", help="run the rows whose label contains this text")
    arguments = parser.parse_args()
    report: dict[str, Any] = _apart(measures.device) | {"rows": []}
    on_cpu = report["backend"] == "cpu"
    for name, size, width in plan(on_cpu):
        if arguments.only not in (label := f"{name}, {size}, x{width}"):
            continue
        seconds = arguments.seconds or (8 if on_cpu else 2)
        if size == "figure 4" and name != "our step":
            seconds = arguments.seconds or _WITH_A_SAVE_SECONDS
        result = _apart(measures.measure, name, size, width, seconds)
        report["rows"].append({"measure": name, "size": size, "runs": width} | result)
        print(f"{label:36}", *(f"{key}={value:,.6g}" for key, value in result.items()), flush=True)
        arguments.output.write_text(json.dumps(report, indent=1) + "\n")
    if any(not row.get("relative_error", 0) < _TOLERANCE for row in report["rows"]):
        print("error: this device's loss differs from the CPU's", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
