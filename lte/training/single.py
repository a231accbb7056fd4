"""Trains one model, and shows the user how it goes."""

import os
import sys
import time
from pathlib import Path
from typing import Any

import jax
from tqdm import tqdm

from lte import curriculum
from lte.config import RunConfig, resolve
from lte.config.values import AnyConfig, fingerprint
from lte.log import log
from lte.training import cost, signals
from lte.training.loop import Watcher, train_stack
from lte.training.run import Run, describe_device
from lte.training.schedule import share_used

_SLOW_ON_CPU = 2_000_000  # Parameters.
_LINE_SECONDS = 5.0


def _used(run: Run) -> float:
    progress = run.progress
    return share_used(run.config.train, progress.step, progress.examples, progress.seconds)


class _Display(Watcher):
    """A progress bar on a terminal; otherwise a line at a check, every few seconds."""

    bar: tqdm | None = None
    chars = 0
    first: tuple[float, float] | None = None  # When the first steps ended, and the budget used.

    def started(self, run: Run) -> None:
        count, step = run.learner.network.size(), run.progress.step
        log.info("Device: %s\nParameters: %s", describe_device(), f"{count:,}")
        log.info("Run folder: %s%s", run.folder.path, f" (resuming at step {step})" * (step > 0))
        if jax.default_backend() == "cpu" and count > _SLOW_ON_CPU:
            log.warning(
                "A model of this size is slow on a CPU: expect days. To see one learn in minutes, "
                "add the preset :quick, as in --config=configs/program.py:quick"
            )
        self.began, self.printed = time.monotonic(), 0.0
        if sys.stderr.isatty():
            total = run.config.train.max_steps or None
            self.bar = tqdm(total=total, initial=step, unit="step", dynamic_ncols=True, bar_format=(
                "{desc} {percentage:3.0f}%|{bar}| {elapsed}" if total
                else "{desc}, step {n} [{elapsed}]"
            ))  # fmt: skip

    def _status(self, run: Run) -> str:
        speed = f"{self.chars / (time.monotonic() - self.began):,.0f} chars/s"
        if self.first and (used := _used(run)) > self.first[1]:
            left = (1 - used) * (time.monotonic() - self.first[0]) / (used - self.first[1])
            speed += f", {tqdm.format_interval(left)} left"
        if not run.record:
            return speed
        level, scores = run.record["level"], run.record["validation"]
        if run.adapts:
            level = curriculum.difficulty_at(run.drawn_level, run.config.task.target)._asdict()
        return (
            f"level ({level['length']}, {level['nesting']}), chars {scores['char_accuracy']:.1%}, "
            f"exact {scores['exact_match']:.1%}, {speed}"
        )

    def advanced(self, run: Run, chars: int) -> None:
        self.chars += chars
        self.first = self.first or (time.monotonic(), _used(run))
        if self.bar is not None:
            self.bar.set_description_str(self._status(run), refresh=False)
            self.bar.update(run.progress.step - self.bar.n)

    def checked(self, run: Run) -> None:
        if self.bar is None and time.monotonic() - self.printed > _LINE_SECONDS:
            log.info("step %d: %s", run.progress.step, self._status(run))
            self.printed = time.monotonic()


def default_workdir(config: RunConfig) -> Path:
    """A folder that the same settings find again."""
    task = config.task
    return Path("runs", f"{task.name}-{task.length}x{task.nesting}-{fingerprint(config)}")


def train(config: AnyConfig, workdir: str | os.PathLike | None = None) -> dict[str, Any]:
    """Trains one model, or resumes it, and returns the contents of its `result.json`.

    Raises:
      UserError: The config or the folder cannot be used, or the loss turned NaN.
      KeyboardInterrupt: After saving, on Ctrl-C or SIGTERM.
    """
    config = resolve(config)
    run = Run(config, workdir or default_workdir(config))
    if not run.folder.result_file.exists():
        cost.check_memory(config)
    display = _Display(should_stop=lambda: bool(received))
    with signals.deferred(at_once=lambda: not display.chars) as received:
        try:
            train_stack([run], display)
        finally:
            if display.bar is not None:
                display.bar.close()
    result = run.folder.result()
    if run.record or (result and not (run.folder.path / "learning_curve.png").exists()):
        from lte.reporting.curves import save_learning_curve  # Matplotlib is slow to import.

        save_learning_curve(run.folder)
    if result is None:
        message = f"stopped and saved at step {run.progress.step}; the same command resumes"
        raise signals.Interrupted(message, received[0])
    if not run.progress.step:
        log.info("%s is finished. Raise its limit to train on.", run.folder.path)
    return result
