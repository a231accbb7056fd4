"""Makes the most of a first hour on a GPU or TPU. `make accelerator` runs this.

It checks the step against the CPU's, times it, trains the paper's config and Figure 4, and
records all of it. The same command resumes. Exit status 3 means that --minutes ran out.
"""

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
from lte.commands import launcher
from lte.errors import UserError
from lte.log import log
from lte.reports import results
from lte.runs import files

FLAGS = flags.FLAGS
PAPER, FIGURE_4 = ["--config=program"], ["--config=figure4:fast"]
# The benchmark's name for each of the two, and how many runs it stacks.
SIZES = {"paper": ("paper", 1), "figure4": ("figure 4", 36)}
UNROLLS = 1, 4
# With this, a whole scan is one launch. Whether that pays, only a real device can tell.
LOOPS_IN_COMMAND_BUFFERS = "--xla_gpu_enable_command_buffer=+WHILE"
TIMED_SECONDS = 2.0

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

    def measure(self, name: str, size: str, runs: int, unroll: int = 1, xla: str = "") -> Row:
        """Returns a measurement. One that fails has an `error`."""
        key = {"measure": name, "size": size, "runs": runs, "unroll": unroll, "xla_flags": xla}
        for row in self.report["rows"]:
            if key.items() <= row.items() and "error" not in row:
                return row
        if time.monotonic() > self._deadline:
            raise OutOfTimeError
        arguments = name, measures.SIZES[size], runs, TIMED_SECONDS, unroll
        try:
            row = key | measures.in_own_process(measures.measure, *arguments, xla_flags=xla)
        except Exception as error:  # A setting may fail in any way on a device that is new to us.
            row = key | {"error": f"{type(error).__name__}: {error}"[:300]}
        log.info("%s", row)
        others = [old for old in self.report["rows"] if not key.items() <= old.items()]
        self.report["rows"] = [*others, row]
        files.write_whole(self.path, json.dumps(self.report, indent=1) + "\n")
        return row


def check_agreement(benchmark: Benchmark) -> None:
    """Refuses to go on if the device's loss differs from the CPU's."""
    for size, runs in SIZES.values():
        row = benchmark.measure("agreement", size, min(runs, 2))
        if not row.get("relative_error", math.inf) < measures.TOLERANCE:
            raise UserError(f"this device does not compute the CPU's step: {row}")


def fastest_setting(benchmark: Benchmark, size: str, runs: int) -> Row:
    """Times our step under each setting, beside PyTorch's, which is cuDNN's on a GPU."""
    xla_choices = ["", LOOPS_IN_COMMAND_BUFFERS][: 2 if benchmark.report["backend"] == "gpu" else 1]
    rows = [benchmark.measure("our step", size, runs, n, x) for n in UNROLLS for x in xla_choices]
    best = max(rows, key=lambda row: row.get("chars_per_second", 0))
    if "error" in best:
        raise UserError(f"no setting could be timed: {best['error']}")
    speed, peer = best["chars_per_second"], benchmark.measure("PyTorch", size, 1)
    beside = peer.get("error") or f"{speed / peer['chars_per_second']:.2f} times PyTorch's"
    print(f"{size}, x{runs}: {speed:,.0f} characters a second ({beside})", flush=True)
    return best


def best_split(benchmark: Benchmark, setting: Row) -> int:
    """Times the paper's run on one device and on all, and returns the better count."""
    if benchmark.report["devices"] == 1:
        return 1
    row = benchmark.measure("split rows", *SIZES["paper"], setting["unroll"], setting["xla_flags"])
    return row["devices"] if row.get("ratio", 0) > 1 else 1


def train(module: str, words: list[str], workdir: Path, setting: Row, deadline: float) -> None:
    """Runs a training command with the fastest setting. At the deadline, has it save and stop."""
    if time.monotonic() > deadline:
        raise OutOfTimeError
    words = [*words, f"--workdir={workdir}", f"--config.train.unroll={setting['unroll']}"]
    env = os.environ | measures.with_xla_flags(setting["xla_flags"])
    with subprocess.Popen([sys.executable, "-m", module, *words], env=env) as process:
        try:
            status = process.wait(min(deadline - time.monotonic(), 1e8))
        except subprocess.TimeoutExpired:
            raise OutOfTimeError from None
        finally:
            process.terminate()
            process.wait()
    if status:
        raise UserError(f"{module} ended with status {status}")


def record_all(workdir: Path, benchmark: Benchmark) -> None:
    """Records the measurements and the runs so far under the device's name, and draws them."""
    device = re.sub(r"\W+", "-", benchmark.report["device"].lower()).strip("-")
    folder = Path(FLAGS.results, "accelerator", device)
    files.write_whole(folder / "benchmark.json", json.dumps(benchmark.report, indent=1) + "\n")
    for name in SIZES:
        if any(run.folder.metrics() for run in results.gather(workdir / name)):
            record(workdir / name, folder / name, unfinished=True)
    for stem, figure in draw.accelerator(Path(FLAGS.results)):
        draw.save(figure, Path(FLAGS.figures, stem))
    print(folder)


def define_flags() -> None:
    flags.DEFINE_float("minutes", 0, "Save, record and stop after this long; 0 for no limit.", 0)
    flags.DEFINE_string("workdir", "runs/accelerator", "For the whole run folders.")
    flags.DEFINE_string("results", str(RESULTS), "For the small copies.")
    flags.DEFINE_string("figures", str(draw.FIGURES), "For the figures.")
    flags.DEFINE_bool("cpu", False, "Go on even if JAX finds no accelerator.")


def main(argv: list[str]) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Save and record, as on Ctrl-C.
    deadline = time.monotonic() + 60 * (FLAGS.minutes or math.inf)
    workdir = files.local_path(FLAGS.workdir)
    benchmark = Benchmark(workdir / "benchmark.json", deadline)
    if benchmark.report["backend"] == "cpu" and not FLAGS.cpu:
        raise UserError('JAX finds no GPU or TPU: pip install ".[cuda13]", or ".[tpu]"')
    try:
        check_agreement(benchmark)
        settings = {name: fastest_setting(benchmark, *size) for name, size in SIZES.items()}
        split = f"--config.train.devices={best_split(benchmark, settings['paper'])}"
        train("lte.main", [*PAPER, split], workdir / "paper", settings["paper"], deadline)
        train("lte.sweep", FIGURE_4, workdir / "figure4", settings["figure4"], deadline)
    except OutOfTimeError:
        log.info("The time is up. The same command resumes.")
        return 3
    finally:
        record_all(workdir, benchmark)
    return 0


if __name__ == "__main__":
    launcher.run(main, define_flags)
