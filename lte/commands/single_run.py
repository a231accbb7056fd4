"""Trains one model with a display of its progress, and draws its curve: `lte.train`."""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
from tqdm import tqdm

from lte.config import RunConfig, resolve
from lte.config.values import AnyConfig, fingerprint
from lte.errors import UserError
from lte.log import log
from lte.runs.status import STALE, share_used, stale_scores
from lte.runs.workdir import Workdir, opened
from lte.training import cost, signals
from lte.training.checks import Record
from lte.training.devices import describe_device
from lte.training.loop import train_stack
from lte.training.roster import Watcher
from lte.training.run import Run
from lte.training.step import State

_SLOW_ON_CPU = 2_000_000  # Parameters.
_LINE_SECONDS = 5.0


class _Display(Watcher):
    """A progress bar on a terminal; otherwise a line at a check, every few seconds."""

    callback: Callable[[Record], object] | None = None
    bar: tqdm | None = None
    chars, printed, scores = 0, 0.0, ""
    first: tuple[float, float] | None = None  # When the first steps ended, and the budget used.

    def started(self, run: Run) -> None:
        count, step = run.learner.network.size(), run.progress.step
        log.info("Device: %s\nParameters: %s", describe_device(), f"{count:,}")
        log.info("Run folder: %s%s", run.folder.path, f" (resuming at step {step})" if step else "")
        if jax.default_backend() == "cpu" and count > _SLOW_ON_CPU:
            log.warning(
                "A model of this size is slow on a CPU: expect days. To see one learn in minutes, "
                "add the preset :quick, as in --config=configs/program.py:quick"
            )
        self.began = time.monotonic()
        if sys.stderr.isatty():
            total = run.config.train.max_steps or None
            form = "{desc} {percentage:3.0f}%|{bar}|" if total else "{desc}, step {n} [{elapsed}]"
            self.bar = tqdm(total=total, initial=step, dynamic_ncols=True, bar_format=form)

    def advanced(self, run: Run, chars: int) -> None:
        now, progress = time.monotonic(), run.progress
        used = share_used(run.config.train, progress.step, progress.examples, progress.seconds)
        then, used_then = self.first = self.first or (now, used)
        self.chars += chars
        self.pace = f"{self.chars / (now - self.began):,.0f} chars/s"
        if used > used_then:
            left = (1 - used) * (now - then) / (used - used_then)
            self.pace += f", {tqdm.format_interval(left)} left"
        if self.bar is not None:
            self.bar.set_description_str(self.scores + self.pace, refresh=False)
            self.bar.update(progress.step - self.bar.n)

    def checked(self, run: Run, record: Record, state: State) -> None:
        level, scores = tuple(record["level"].values()), record["validation"]
        if shares := record.get("shares"):  # It chose for itself, so show what it drew most.
            level = tuple(map(int, max(shares, key=shares.get).split("x")))
        self.scores = "level {}, chars {char_accuracy:.1%}, exact {exact_match:.1%}, ".format(
            level, **scores
        )
        if self.bar is None and self.chars and time.monotonic() - self.printed > _LINE_SECONDS:
            log.info("step %d: %s", record["step"], self.scores + self.pace)
            self.printed = time.monotonic()
        if self.callback:
            self.callback(record)


def default_workdir(config: RunConfig) -> Path:
    """A folder that the same settings find again."""
    task = config.task
    return Path("runs", f"{task.name}-{task.length}x{task.nesting}-{fingerprint(config)}")


def train(
    config: AnyConfig,
    workdir: str | os.PathLike | None = None,
    callback: Callable[[Record], object] | None = None,
) -> dict[str, Any]:
    """Trains one model, or resumes it, and returns the contents of its `result.json`.

    Args:
      config: From `load_config`.
      workdir: The run's folder, on a disk or at `gs://...`; by default one under `runs/`.
      callback: Gets each new line of `metrics.jsonl`.

    Raises:
      UserError: The config or the folder cannot be used, or the loss turned NaN.
      KeyboardInterrupt: After saving, on Ctrl-C or SIGTERM.
    """
    config = resolve(config)
    with opened(workdir or default_workdir(config)) as place, place.claimed():
        place.pull(checkpoints_of=[place.folder])
        with place.pushing():
            return _train(Run(config, place.folder), place, callback)


def _train(run: Run, place: Workdir, callback: Callable[[Record], object] | None) -> dict[str, Any]:
    config = run.config
    if not run.folder.result_file.exists():
        cost.check_memory(config)
    display = _Display(should_stop=lambda: bool(received) or place.lost)
    display.callback = callback
    with signals.deferred(at_once=lambda: not display.chars) as received:
        try:
            train_stack([run], display)
        finally:
            if display.bar is not None:
                display.bar.close()
    result = run.folder.result()
    if display.scores or (result and not run.folder.curve_file.exists()):
        from lte.reports.figures.curves import save_learning_curve  # Matplotlib is slow to import.

        save_learning_curve(run.folder)
    if place.lost:
        raise UserError(f"another process has taken over {run.folder.path}")
    if result is None:
        message = f"stopped and saved at step {run.progress.step}; the same command resumes"
        raise signals.Interrupted(message, received[0])
    if stale_scores(config, result):
        log.warning("warning: this run was %s", STALE)
    if not run.progress.step:
        log.info("%s is finished. Raise its limit to train on.", place.outside(run.folder.path))
    return result
