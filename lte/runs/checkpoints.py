"""Checkpoints: `STEP/arrays` (Orbax) beside `STEP/progress.json`. Only this module knows Orbax.

`progress.json` is written first, and Orbax commits `arrays` by renaming it into place: a checkpoint
exists once that folder does. Arrays are stored and restored as NumPy, to open on any devices.
"""

import contextlib
import json
import logging
import os
import re
import shutil
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np

from lte.errors import UserError
from lte.log import log
from lte.runs import files

Arrays = dict[str, np.ndarray]


def _name(path: tuple) -> str:
    return jax.tree_util.keystr(path, simple=True, separator="-")


def to_arrays(tree: Any) -> Arrays:
    """A tree's leaves by name, such as `params-embedding`."""
    return {_name(path): np.asarray(leaf) for path, leaf in jax.tree.leaves_with_path(tree)}


def from_arrays(arrays: Arrays, like: Any) -> Any:
    """The inverse of `to_arrays`, for a tree shaped like `like`."""

    def find(path: tuple, leaf: Any) -> np.ndarray:
        if _name(path) not in arrays or arrays[_name(path)].shape != leaf.shape:
            raise UserError(f"the stored arrays do not fit the config: {_name(path)} differs")
        return arrays[_name(path)]

    return jax.tree.map_with_path(find, like)


def checksum(arrays: Arrays, details: Any) -> int:
    total = zlib.crc32(json.dumps(details, sort_keys=True).encode())
    for name in sorted(arrays):
        total = zlib.crc32(arrays[name].tobytes(), total)
    return total


@contextlib.contextmanager
def _checkpointer() -> Iterator[Any]:
    # Orbax logs through absl, which would configure a root logger that has no handler.
    logging.root.addHandler(stand_in := logging.NullHandler())
    try:
        import orbax.checkpoint as ocp  # Slow to import, and most commands never need it.

        me = jax.process_index()  # Each host saves its own runs and waits for no other.
        alone = ocp.options.MultiprocessingOptions(
            primary_host=me, active_processes={me}, barrier_sync_key_prefix=f"host{me}"
        )
        handler = ocp.PyTreeCheckpointHandler(multiprocessing_options=alone)
        yield ocp.Checkpointer(handler, multiprocessing_options=alone)
    finally:
        logging.root.removeHandler(stand_in)


def steps(folder: Path) -> list[int]:
    """The steps that have a checkpoint, latest first."""
    names = (path.parent.name for path in folder.glob("*/arrays"))
    return sorted((int(name) for name in names if name.isdigit()), reverse=True)


def save(folder: Path, arrays: Arrays, progress: dict[str, Any]) -> None:
    """Writes the checkpoint of a step that has none, and waits until it is on the disk."""
    path = folder / str(progress["step"])
    content = {"progress": progress, "checksum": checksum(arrays, progress)}
    with files.writing(path), _checkpointer() as checkpointer:
        try:
            files.write_json(path / "progress.json", content)
            checkpointer.save(path / "arrays", arrays)
            for written in (*path.rglob("*"), path, folder):
                files.sync(written)
        except ValueError as error:  # How TensorStore, under Orbax, reports a failed write.
            code = re.search(r"os_error_code='(\d+)'", str(error))
            raise OSError(os.strerror(int(code[1])) if code else str(error)[:200]) from error
        finally:  # Writes still in flight may outlive this; `prune` clears them.
            if not (path / "arrays").exists():
                shutil.rmtree(path, ignore_errors=True)


def load(folder: Path, step: int) -> tuple[Arrays, dict[str, Any]]:
    path = folder / str(step)
    content = files.read_json(path / "progress.json")
    try:
        with _checkpointer() as checkpointer:
            arrays = to_arrays(checkpointer.restore(path / "arrays"))
    except Exception as error:  # What Orbax raises depends on which file is damaged.
        raise UserError(f"{path} is damaged: its arrays cannot be read") from error
    if checksum(arrays, content.get("progress")) != content.get("checksum"):
        raise UserError(f"{path} is damaged: its checksum does not match")
    return arrays, content["progress"]


def load_latest(folder: Path) -> tuple[Arrays, dict[str, Any]] | None:
    """The latest sound checkpoint, or None if there are none at all."""
    files.check_run_path(folder)
    problems: list[str] = []
    for step in steps(folder):
        try:
            loaded = load(folder, step)
        except files.NewerFormatError:
            raise
        except UserError as error:
            problems.append(str(error))
            continue
        for problem in problems:
            log.warning("warning: %s; falling back to step %d", problem, step)
        return loaded
    if problems:
        raise UserError(
            f"no checkpoint can be read ({problems[0]}). To start again, remove {folder}"
        )
    return None


def set_aside(folder: Path, step: int) -> None:
    """Renames a damaged checkpoint, so that it is kept but never read."""
    with files.writing(folder):
        shutil.rmtree(folder / f"{step}.damaged", ignore_errors=True)
        (folder / str(step)).rename(folder / f"{step}.damaged")


def prune(folder: Path, keep: Collection[int]) -> None:
    """Removes all other steps, committed or not. Each is renamed, so none is seen half gone."""
    with files.writing(folder):
        for path in folder.iterdir():
            if path.name.isdigit() and int(path.name) not in keep:
                shutil.rmtree(folder / ".removed", ignore_errors=True)
                shutil.rmtree(path.rename(folder / ".removed"))
