"""A run's folder: its config, logs and result."""

import contextlib
import json
import os
from pathlib import Path
from typing import IO, Any, NamedTuple

from lte.config import RunConfig, flatten, read_config
from lte.config.schema import ADJUSTABLE
from lte.config.values import differences, folder_name, nest
from lte.errors import UserError
from lte.log import log
from lte.runs import checkpoints, files, upgrade
from lte.runs.progress import Progress
from lte.wording import counted

_LONGEST_SAVE = 300  # Seconds. A run that went on for longer after a save was due has made it.


class ArmName(NamedTuple):
    """An arm's place among those of its sweep, and its name, which is empty if there are none."""

    position: int = 0
    name: str = ""


def default_workdir(config: RunConfig) -> Path:
    """Names the folder of a run that was given none."""
    prefix = f"{config.task.name}-{config.task.length}x{config.task.nesting}"
    usual = folder_name(config, prefix)
    return upgrade.default_folder(usual, config, lambda path: RunFolder(path).config())


class RunFolder:
    """The files of one run. Anyone may read them. To write, call `open` first."""

    def __init__(self, path: str | os.PathLike) -> None:
        self.path = files.local_path(path)
        self.config_file = self.path / "config.json"
        self.metrics_file = self.path / "metrics.jsonl"
        self.timing_file = self.path / "timing.jsonl"  # Apart, so that metrics are reproducible.
        self.result_file = self.path / "result.json"
        self.behaviour_file = self.path / "behaviour.json"
        self.arm_file = self.path / "arm.json"
        self.failure_file = self.path / "failure.txt"
        self.curve_file = self.path / "learning_curve.png"
        self.checkpoints = self.path / "checkpoints"
        self._lock: IO | None = None
        self._board: Any = None

    def config(self) -> RunConfig:
        """Reads the run's settings."""
        stored = files.read_json(self.config_file)
        del stored["format_version"]
        return read_config(stored)

    def arm(self) -> ArmName:
        """Reads which arm of a sweep the run belongs to."""
        if not self.arm_file.exists():
            return ArmName()
        stored = files.read_json(self.arm_file)
        return ArmName(stored["position"], stored["name"])

    def write_arm(self, arm: ArmName) -> None:
        """Records which arm of a sweep the run belongs to."""
        files.write_json(self.arm_file, arm._asdict(), durable=False)

    def data_file(self) -> str:
        """Returns the `task.data` that the run last trained on, or "" if there is none."""
        return self.config().task.data if self.config_file.exists() else ""

    def metrics(self) -> list[dict[str, Any]]:
        """Reads the line of each check."""
        return files.read_lines(self.metrics_file)

    def devices(self) -> set[str]:
        """Names the devices that the run has trained on."""
        return {line["device"] for line in files.read_lines(self.timing_file) if "device" in line}

    def dtypes(self) -> set[str]:
        """Names the precisions that the run has trained in, which `auto` leaves to the device."""
        return {line["dtype"] for line in files.read_lines(self.timing_file) if "dtype" in line}

    def best_checkpoint(self, latest: Progress) -> tuple[int, float]:
        """Returns the step and validation accuracy of the best checkpoint that is on the disk."""
        scores = {line["step"]: line["validation"]["char_accuracy"] for line in self.metrics()}
        scores[latest.best_step] = latest.best_accuracy
        stored = sorted(s for s in checkpoints.steps(self.checkpoints) if s <= latest.step)
        candidates = [(step, scores[step]) for step in stored if step in scores]
        return max(candidates, key=lambda pair: pair[1], default=(0, -1.0))

    def result(self) -> dict[str, Any] | None:
        """Reads `result.json`, if the run has ended."""
        if not files.exists(self.result_file):
            return None
        return upgrade.result(files.read_json(self.result_file), self.config)

    def sound_result(self) -> dict[str, Any] | None:
        """Like `result`, but passes over a damaged one, which the checkpoints can make again."""
        try:
            return self.result()
        except files.DamagedError as error:
            if not self.checkpoints.is_dir():
                raise
            log.warning("warning: %s; going by the checkpoints", error)
            return None

    def failure(self) -> str | None:
        """Why a sweep's last attempt at this run failed, if it did."""
        return self.failure_file.read_text().strip() if files.exists(self.failure_file) else None

    def write_config(self, config: RunConfig, durable: bool = True) -> None:
        """Writes the run's settings. With `durable`, waits until they are on the disk."""
        files.write_json(self.config_file, nest(flatten(config)), durable)

    def open(self, config: RunConfig) -> None:
        """Locks the folder, and checks that it is new or holds this same run."""
        files.check_run_path(self.path)
        ours = [self.metrics_file, self.timing_file, self.result_file, self.failure_file]
        ours += self.behaviour_file, self.checkpoints, self.curve_file
        if (taken := [p.name for p in ours if p.exists()]) and not self.config_file.exists():
            raise UserError(
                f"{self.path} has {taken[0]} but no config.json: choose another --workdir"
            )
        self._lock = files.lock(self.path)
        if (self.path / "sweep.json").exists():
            raise UserError(f"{self.path} holds a sweep: give the run another --workdir")
        # A data file is known by its checksum, and may have moved.
        ignore = [*ADJUSTABLE, "task.data"] if config.task.data and self.data_file() else ADJUSTABLE
        if self.config_file.exists() and (changed := differences(self.config(), config, ignore)):
            advice = "Restore these settings, or choose another --workdir."
            raise UserError("\n".join([f"{self.path} holds another run:", *changed, advice]))

    def check_may_start_again(self) -> None:
        """Refuses to train from step 1 over the logs of a run that once had a checkpoint."""
        if not (logged := self.metrics()):
            return
        seconds = [line["seconds"] for line in files.read_lines(self.timing_file)]
        since_due = [own for own in seconds if own >= self.config().train.save_seconds]
        must_have_saved = since_due and since_due[-1] - since_due[0] > _LONGEST_SAVE
        stopped = f"{self.path} trained to step {logged[-1]['step']}"
        if must_have_saved or checkpoints.emptied(self.checkpoints):
            raise UserError(
                f"{stopped}, and its checkpoints have lost their arrays. Restore them, or choose "
                f"another --workdir. To start again here, delete {self.metrics_file.name}"
            )
        log.warning("warning: %s with no checkpoint, so it starts again from step 1", stopped)

    def rewind(self, kept: int, check_every: int) -> None:
        """Prepares to train on: drops the result, and the checks after the step `kept`."""
        from lte.runs.tensorboard import Board  # Slow to import, and only training needs it.

        logged = {record["step"] for record in self.metrics()}
        if lost := sorted(set(range(check_every, kept + 1, check_every)) - logged):
            note = "warning: %s lacks %s, from step %d to %d. Its curve will have a gap."
            log.warning(note, self.metrics_file, counted(len(lost), "check"), lost[0], lost[-1])
        for path in (self.metrics_file, self.timing_file):
            records = [record for record in files.read_lines(path) if record["step"] <= kept]
            files.write_whole(path, "".join(json.dumps(record) + "\n" for record in records))
        with files.writing(self.path):
            self.result_file.unlink(missing_ok=True)
            self.failure_file.unlink(missing_ok=True)
            self._board = Board(self.path, first_step=kept + 1)

    def log(self, record: dict[str, Any], seconds: float, device: str, dtype: str) -> None:
        """Appends a check's metrics and its time to the logs, and to TensorBoard's events."""
        timing = {"step": record["step"], "seconds": round(seconds, 3)}
        timing |= {"device": device, "dtype": dtype}
        for path, line in ((self.metrics_file, record), (self.timing_file, timing)):
            with files.writing(path), path.open("a") as file:
                file.write(json.dumps(line) + "\n")
        with files.writing(self.path):
            scalars = flatten(record)
            self._board.add(scalars.pop("step"), scalars)

    def sync_logs(self) -> None:
        """Puts the logs on the disk. A checkpoint must never be ahead of them."""
        with files.writing(self.metrics_file):
            files.sync(self.metrics_file)
            files.sync(self.timing_file)

    def close(self) -> None:
        """Closes the event file, and unlocks the folder."""
        board, lock, self._board, self._lock = self._board, self._lock, None, None
        for file in filter(None, (board, lock)):
            with contextlib.suppress(OSError):  # Writes are flushed, so any failure is known.
                file.close()
