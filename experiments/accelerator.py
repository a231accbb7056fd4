"""Makes the most of a first hour on a GPU or TPU. `make accelerator` runs this.

It checks the step against the CPU's, times it, trains and draws Figure 4, and gives the paper's
config the rest of --minutes. The same command resumes. Exit status 3 means that time ran out.
"""

import itertools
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
from lte.reports import results
from lte.runs import files

FLAGS = flags.FLAGS
PAPER, FIGURE_4 = ["--config=program"], ["--config=figure4:fast"]
SIZES = {"figure4": "figure 4", "paper": "paper"}  # The benchmark's name for each.
UNROLLS = 1, 4
# With this, a whole scan is one launch. Whether that pays, only a real device can tell.
LOOPS_IN_COMMAND_BUFFERS = "--xla_gpu_enable_command_buffer=+WHILE"
TIMED_SECONDS = 2.0
# Shares of --minutes. The rest is for the check, compiling, the runs' tests and the paper's config.
TIMING_SHARE, SWEEP_SHARE, MOST_TIMING_SECONDS = 0.1, 0.55, 180

Row = dict[str, Any]


class OutOfTimeError(Exception):
    """The limit in minutes has passed."""


class Benchmark:
    """Takes each measurement once, and keeps them all in a JSON file.

    The first call's --minutes fix the budgets of timing and of the sweep, so later calls go on with
    the same experiment.
    """

    def __init__(self, path: Path, minutes: float, deadline: float) -> None:
        self.path, self._deadline = path, deadline
        device = measures.in_own_process(measures.device)
        self.report = json.loads(path.read_text()) if path.exists() else device | {"rows": []}
        if self.report["device"] != device["device"]:
            raise UserError(f"{path} is from {self.report['device']}: choose another --workdir")
        if "minutes" not in self.report:
            self.report["minutes"] = minutes
            size = measures.SIZES[SIZES["figure4"]]
            self.report |= measures.in_own_process(measures.stack_that_fits, size)

    def _has_time_to_time(self) -> bool:
        """Tells whether another timing, as long as the longest so far, fits in their budget."""
        taken = [r.get("seconds", 0) for r in self.report["rows"] if r["measure"] != "agreement"]
        budget = min(60 * TIMING_SHARE * self.report["minutes"], MOST_TIMING_SECONDS)
        return not (budget and taken) or sum(taken) + max(taken) < budget

    def measure(self, name: str, size: str, runs: int, unroll: int = 1, xla: str = "") -> Row:
        """Returns a measurement. One that fails, or for which there is no time, has an `error`."""
        key = {"measure": name, "size": size, "runs": runs, "unroll": unroll, "xla_flags": xla}
        for row in self.report["rows"]:
            # A failed timing is not tried again, or a later slice could choose another setting.
            if key.items() <= row.items() and not (name == "agreement" and "error" in row):
                return row
        if name != "agreement" and not self._has_time_to_time():
            return key | {"error": "not timed, for lack of time"}
        if (began := time.monotonic()) > self._deadline:
            raise OutOfTimeError
        arguments = name, measures.SIZES[size], runs, TIMED_SECONDS, unroll
        try:
            row = key | measures.in_own_process(measures.measure, *arguments, xla_flags=xla)
        except Exception as error:  # A setting may fail in any way on a device that is new to us.
            row = key | {"error": f"{type(error).__name__}: {error}"[:300]}
        row["seconds"] = time.monotonic() - began
        log.info("%s", row)
        others = [old for old in self.report["rows"] if not key.items() <= old.items()]
        self.report["rows"] = [*others, row]
        files.write_whole(self.path, json.dumps(self.report, indent=1) + "\n")
        return row


def check_agreement(benchmark: Benchmark) -> None:
    """Refuses to go on if the device's loss differs from the CPU's."""
    for size, runs in (("paper", 1), ("figure 4", 2)):
        row = benchmark.measure("agreement", size, runs)
        if not row.get("relative_error", math.inf) < measures.TOLERANCE:
            raise UserError(f"this device does not compute the CPU's step: {row}")


def fastest_settings(benchmark: Benchmark) -> dict[str, Row]:
    """Times our step beside PyTorch's, and then under other settings while there is time."""
    runs = {"figure4": benchmark.report["width"], "paper": 1}
    rows, peers = {}, {}
    for name, size in SIZES.items():
        rows[name] = [benchmark.measure("our step", size, runs[name])]
        peers[name] = benchmark.measure("PyTorch", size, 1)
    xla_choices = ["", LOOPS_IN_COMMAND_BUFFERS][: 2 if benchmark.report["backend"] == "gpu" else 1]
    for name, xla, unroll in itertools.product(SIZES, xla_choices, UNROLLS):
        rows[name].append(benchmark.measure("our step", SIZES[name], runs[name], unroll, xla))
    best = {name: max(rows[name], key=lambda row: row.get("chars_per_second", 0)) for name in SIZES}
    for name, peer in peers.items():
        if speed := best[name].get("chars_per_second"):
            beside = peer.get("error") or f"{speed / peer['chars_per_second']:.2f} times PyTorch's"
            print(f"{name}, x{runs[name]}: {speed:,.0f} characters a second ({beside})", flush=True)
    return best


def best_split(benchmark: Benchmark, setting: Row) -> int:
    """Times the paper's run on one device and on all, and returns the better count."""
    if benchmark.report["devices"] == 1:
        return 1
    row = benchmark.measure("split rows", "paper", 1, setting["unroll"], setting["xla_flags"])
    return row["devices"] if row.get("ratio", 0) > 1 else 1


def sweep_flags(report: dict[str, Any]) -> list[str]:
    """Stacks as many runs as fit, and with --minutes, makes time the budget of each."""
    words = ["--launcher=stack", f"--width={report['width']}"]
    if report["minutes"]:
        seconds = 60 * SWEEP_SHARE * report["minutes"] / math.ceil(report["runs"] / report["width"])
        words += "--config.train.max_steps=0", f"--config.train.max_seconds={seconds:.3g}"
    return words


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
    flags.DEFINE_float("minutes", 0, "The time to plan for, and to stop after; 0 for no limit.", 0)
    flags.DEFINE_float("slice", 0, "Save, record and stop after so many minutes of that time.", 0)
    flags.DEFINE_string("workdir", "runs/accelerator", "For the whole run folders.")
    flags.DEFINE_string("results", str(RESULTS), "For the small copies.")
    flags.DEFINE_string("figures", str(draw.FIGURES), "For the figures.")
    flags.DEFINE_bool("cpu", False, "Use the CPU, to try the command out.")


def main(argv: list[str]) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Save and record, as on Ctrl-C.
    deadline = time.monotonic() + 60 * (FLAGS.slice or FLAGS.minutes or math.inf)
    workdir = files.local_path(FLAGS.workdir)
    if FLAGS.cpu:
        os.environ["JAX_PLATFORMS"] = "cpu"
    benchmark = Benchmark(workdir / "benchmark.json", FLAGS.minutes, deadline)
    if benchmark.report["backend"] == "cpu" and not FLAGS.cpu:
        raise UserError('JAX finds no GPU or TPU: pip install ".[cuda13]", ".[cuda]" or ".[tpu]"')
    try:
        check_agreement(benchmark)
        settings = fastest_settings(benchmark)
        split = f"--config.train.devices={best_split(benchmark, settings['paper'])}"
        sweep = [*FIGURE_4, *sweep_flags(benchmark.report)]
        train("lte.sweep", sweep, workdir / "figure4", settings["figure4"], deadline)
        train("lte.main", [*PAPER, split], workdir / "paper", settings["paper"], deadline)
    except OutOfTimeError:
        log.info("The time is up. The same command resumes.")
        return 3
    finally:
        record_all(workdir, benchmark)
    return 0


if __name__ == "__main__":
    absl_app.run(main, define_flags)
