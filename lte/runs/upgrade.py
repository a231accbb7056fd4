"""Brings what earlier releases stored up to date as it is read. The files stay as they are.

Format version 1 has gained keys over time, so a file's age shows only in those that it lacks.
"""

import contextlib
import functools
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from lte import curriculum
from lte.config import RunConfig, read_config
from lte.config.values import AnyConfig, fingerprint
from lte.data import sampling
from lte.data.codec import END_OF_ANSWER, END_OF_INPUT, Codec
from lte.data.primer import Primer, draw_primer
from lte.errors import UserError
from lte.inference.breakdown import prints_a_literal
from lte.log import log
from lte.tasks import Difficulty, Task
from lte.user_data.training_file import check_unchanged, training_task

Stored = dict[str, Any]
STALE = "scored from the zero state, which can be far too low; lte evaluate gives true scores"


def default_folder(usual: Path, config: RunConfig, read: Callable[[Path], AnyConfig]) -> Path:
    """Finds a run or a sweep under the name that it had before its budget was part of that."""
    old = usual.with_name(f"{usual.name.rpartition('-')[0]}-{fingerprint(config)}")
    with contextlib.suppress(UserError):  # There is no such folder.
        if (
            not usual.exists()
            and read_config(read(old)).scheduled_budget == config.scheduled_budget
        ):
            return old
    return usual


@contextlib.contextmanager
def arrays(path: Path) -> Iterator[Path]:
    """Yields a checkpoint's arrays. Under a path with brackets, their one part was never merged."""
    if (path / "manifest.ocdbt").exists() or not (path / "ocdbt.process_0").exists():
        yield path
        return
    with tempfile.TemporaryDirectory() as merged:
        for source in (path, path / "ocdbt.process_0"):
            shutil.copytree(source, merged, dirs_exist_ok=True)
        yield Path(merged)


def progress(stored: Stored) -> Stored:
    """Upgrades a checkpoint's progress, where the state of `adaptive` had two fields of its own."""
    state = {name: stored.get(name) for name in ("skills", "slopes")}
    rest = {name: value for name, value in stored.items() if name not in state}
    return rest | {"curriculum": state} if state["skills"] else rest


def result(stored: Stored, read_settings: Callable[[], RunConfig]) -> Stored:
    """Upgrades a run's result. One that is `STALE` gets the key `stale`."""
    if "init_from" not in stored and read_settings().train.layout == "streams":
        stored["stale"] = True  # Primers came with that key.
    if "literal_answers" not in (details := stored["test_details"]):
        config, details["literal_answers"] = read_settings(), None
        with contextlib.suppress(UserError):  # Its task may not be registered.
            if not config.task.data:
                asked = config.task.generator, config.task.target, config.eval.test_examples
                details["literal_answers"] = _literal_share(*asked)
    details.setdefault("distinct_examples", stored["test"]["examples"])
    return {"extra": {}, "data_checksum": None, "cut_short": False, "skipped": None} | stored


@functools.cache
def _literal_share(task: Task, target: Difficulty, count: int) -> float:
    rows = sampling.held_out(task, target, "test", count).rows()
    return sum(prints_a_literal(row["program"], row["target"]) for row in rows) / count


def model(stored: Stored, config: RunConfig, codec: Codec, trained_on: np.ndarray | None) -> Stored:
    """Returns a `Model`'s optional fields, from an exported file's details or a run's progress."""
    fields: Stored = {"trained_on": trained_on}
    fields |= {name: stored[name] for name in ("survey", "max_trace", "shown") if name in stored}
    if config.train.layout == "streams":
        fields["primer"] = tuple(
            stored.get("primer") or _primer(config, codec, stored.get("level"))
        )
    if config.task.data and trained_on is None:  # Its file may still be there.
        with contextlib.suppress(UserError):
            task = training_task(config.task)
            if "data_checksum" in stored:
                check_unchanged(config.task, stored["data_checksum"])
            fields["trained_on"] = sampling.training_hashes(task)
            fields["max_trace"] = config.task.max_sizes(task).trace
    return fields


def _primer(config: RunConfig, codec: Codec, level: int | None) -> Primer:
    """Draws a primer as training would have at this level, or else at the last."""
    task, rule = config.task, config.curriculum
    try:
        generator = task.generator
    except UserError:  # It names something that is not registered.
        note = "warning: this model starts best from examples of its task, %s: add --task_file"
        log.warning(note, task.name)
        return (codec.alphabet[0] + END_OF_INPUT + codec.alphabet[0] + END_OF_ANSWER,)
    strategy = rule.strategy if rule.strategy in curriculum.STRATEGIES else "naive"
    now = task.target if level is None else curriculum.difficulty_at(level, task.target, rule.order)
    probabilities = curriculum.probabilities(strategy, now, task.target, rule.mix_fraction)
    return draw_primer(generator, codec, probabilities)
