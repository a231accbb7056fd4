"""Trains the paper's figures under the defaults on a GPU or TPU. `make accelerator` runs this.

It checks the device against the CPU, times it beside PyTorch, and then trains Figure 4, Figure 6
and further seeds. The same command resumes. Exit status 3 means that --minutes ran out.
"""

import contextlib
import json
import math
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from absl import flags

from experiments import draw
from experiments.benchmark import measures
from experiments.record import RESULTS, record
from lte.commands import absl_app
from lte.errors import UserError
from lte.log import log
from lte.runs import files

FLAGS = flags.FLAGS
# The tests that compare numbers with a reference, and so say something of a device.
NUMERICAL_TESTS = [
    "tests/optimizers",
    "tests/model/test_network.py",
    "tests/model/test_pushdown.py::"
    "test_a_pair_of_digits_finds_the_rows_that_stored_models_have_for_it",
    "tests/training/test_step.py",
]
# Each is a measure, a size and a number of runs. The first matter most, if time runs out.
TIMINGS = [
    ("our step", "figure 4", 36),
    ("our loop", "figure 4", 36),
    ("PyTorch", "paper", 1),
    ("our step", "paper", 1),
    ("our loop", "figure 4, fast", 36),
]
TIMED_SECONDS, ALL_TIMINGS_SECONDS, RECORD_SECONDS = 3.0, 120.0, 15.0
SWEEPS = [("figure4", "0"), ("figure6", "0"), ("figure4", "0,1,2"), ("figure6", "0,1,2")]

Row = dict[str, Any]


class OutOfTimeError(Exception):
    """The limit in minutes has passed."""


class Benchmark:
    """Takes each measurement once, and keeps them all in a JSON file."""

    def __init__(self, path: Path, deadline: float) -> None:
        self.path, self._deadline = path, deadline
        device = measures.in_own_process(measures.device)
        self.report = json.loads(path.read_text()) if path.exists() else device | {"rows": []}
        if self.report["device"] != device["device"]:
            raise UserError(f"{path} is from {self.report['device']}: choose another --workdir")

    def save(self, **fields: Any) -> None:
        """Sets fields of the report, and writes it."""
        self.report |= fields
        files.write_whole(self.path, json.dumps(self.report, indent=1) + "\n")

    def measure(self, name: str, size: str, runs: int, limit: float | None = None) -> Row:
        """Returns a measurement. One that fails, or takes over `limit` seconds, has an `error`."""
        key = {"measure": name, "size": size, "runs": runs}
        for row in self.report["rows"]:
            if key.items() <= row.items() and not (name == "agreement" and "error" in row):
                return row
        if (began := time.monotonic()) > self._deadline:
            raise OutOfTimeError
        arguments = name, measures.SIZES[size], runs, TIMED_SECONDS
        try:
            row = key | measures.in_own_process(measures.measure, *arguments, limit=limit)
        except Exception as error:  # A device that is new to us may fail in any way.
            row = key | {"error": f"{type(error).__name__}: {error}"[:300]}
        row["seconds"] = time.monotonic() - began
        log.info("%s", row)
        others = [old for old in self.report["rows"] if not key.items() <= old.items()]
        self.save(rows=[*others, row])
        return row


def check_agreement(benchmark: Benchmark) -> None:
    """Refuses to go on if the device's loss differs from the CPU's."""
    for size in ("figure 4", "figure 4, fast"):
        row = benchmark.measure("agreement", size, 2)
        if not row.get("relative_error", math.inf) < measures.TOLERANCE:
            raise UserError(f"this device does not compute the CPU's step: {row}")


def run_numerical_tests(benchmark: Benchmark) -> None:
    """Runs the numerical tests on the device, and keeps pytest's summary in the report."""
    if "tests" not in benchmark.report:
        command = sys.executable, "-m", "pytest", "-q", "--tb=line", *NUMERICAL_TESTS
        env = os.environ | {"LTE_TEST_ON_DEVICE": "1"}
        done = subprocess.run(
            command, cwd=Path(__file__).parents[1], env=env, capture_output=True, text=True
        )
        summary = (done.stdout or done.stderr).splitlines()[-20:]
        log.info("%s", "\n".join(summary))
        benchmark.save(tests={"passed": not done.returncode, "summary": summary})


def take_timings(benchmark: Benchmark) -> None:
    """Times our step and our loop beside PyTorch, for `ALL_TIMINGS_SECONDS` at most."""
    left = ALL_TIMINGS_SECONDS
    for name, size, runs in TIMINGS:
        if left > 0:
            row = benchmark.measure(name, size, runs, left)
            left -= row["seconds"]
            speed = row.get("error") or f"{row['chars_per_second']:,.0f} characters a second"
            print(f"{name}, {size}, x{runs}: {speed}", flush=True)


def sweep(name: str, seeds: str, workdir: Path, study: Path, deadline: float) -> None:
    """Trains a figure's sweep, and records each run as it ends. It saves at the deadline."""
    if time.monotonic() > deadline:
        raise OutOfTimeError
    words = f"--config={name}", f"--config.sweep.seeds={seeds}", f"--workdir={workdir}"
    recorded = 0

    def record_new() -> None:
        nonlocal recorded
        if (finished := len(list(workdir.glob("runs/*/result.json")))) > recorded:
            record(workdir, study)
            recorded = finished

    with subprocess.Popen([sys.executable, "-m", "lte.sweep", *words]) as process:
        try:
            while process.poll() is None:
                if (left := deadline - time.monotonic()) < 0:
                    raise OutOfTimeError
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(min(left, RECORD_SECONDS))
                record_new()
        finally:
            process.terminate()
            process.wait()
            record_new()
    if process.returncode:
        raise UserError(f"the sweep of {name} ended with status {process.returncode}")


def define_flags() -> None:
    flags.DEFINE_float("minutes", 0, "Save, record and stop after so long; 0 for no limit.", 0)
    flags.DEFINE_string("workdir", "runs/accelerator", "For the whole run folders.")
    flags.DEFINE_string("results", str(RESULTS), "For the small copies.")
    flags.DEFINE_string("figures", str(draw.FIGURES), "For the figures.")
    flags.DEFINE_bool("cpu", False, "Use the CPU, to try the command out.")


def main(argv: list[str]) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Save and record, as on Ctrl-C.
    deadline = time.monotonic() + 60 * (FLAGS.minutes or math.inf)
    workdir = files.local_path(FLAGS.workdir)
    if FLAGS.cpu:
        os.environ["JAX_PLATFORMS"] = "cpu"
    benchmark = Benchmark(workdir / "benchmark.json", deadline)
    if benchmark.report["backend"] == "cpu" and not FLAGS.cpu:
        raise UserError('JAX finds no GPU or TPU: pip install ".[cuda13]", ".[cuda]" or ".[tpu]"')
    device = re.sub(r"\W+", "-", benchmark.report["device"].lower()).strip("-")
    records = Path(FLAGS.results, "accelerator", device)
    try:
        check_agreement(benchmark)
        run_numerical_tests(benchmark)
        take_timings(benchmark)
        files.write_whole(records / "benchmark.json", benchmark.path.read_text())
        for name, seeds in SWEEPS:
            sweep(name, seeds, workdir / Path(name).stem, records / Path(name).stem, deadline)
    except OutOfTimeError:
        log.info("The time is up. The same command resumes.")
        return 3
    finally:
        for stem, figure in draw.accelerator(Path(FLAGS.results)):
            draw.save(figure, Path(FLAGS.figures, stem))
    print(records)
    if not benchmark.report["tests"]["passed"]:
        raise UserError(f"the numerical tests did not pass on this device: see {benchmark.path}")
    return 0


if __name__ == "__main__":
    absl_app.run(main, define_flags)
