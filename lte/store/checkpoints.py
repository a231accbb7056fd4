"""Checkpoints: `STEP/arrays` (Orbax) beside `STEP/progress.json`. Only this module knows Orbax.

Arrays are stored and restored as NumPy, so a checkpoint opens on any devices.
"""

import json
import os
import re
import shutil
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import Any

import jax
import numpy as np

from lte.errors import UserError
from lte.log import log
from lte.store import files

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


def _checkpointer() -> Any:
    import orbax.checkpoint as ocp  # Slow to import, and most commands never need it.

    me = jax.process_index()  # Each host saves its own runs and waits for no other.
    alone = ocp.options.MultiprocessingOptions(
        primary_host=me, active_processes={me}, barrier_sync_key_prefix=f"host{me}"
    )
    handler = ocp.PyTreeCheckpointHandler(multiprocessing_options=alone)
    return ocp.Checkpointer(handler, multiprocessing_options=alone)


def steps(folder: Path) -> list[int]:
    """The steps that have a checkpoint, latest first."""
    names = os.listdir(folder) if folder.is_dir() else []
    return sorted((int(name) for name in names if name.isdigit()), reverse=True)


def save(folder: Path, arrays: Arrays, progress: dict[str, Any]) -> None:
    """Writes a checkpoint under a temporary name, and renames it once it is on the disk."""
    partial, final = folder / ".partial", folder / str(progress["step"])
    with files.writing(final):
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        try:
            _checkpointer().save(partial / "arrays", arrays)
            content = {"progress": progress, "checksum": checksum(arrays, progress)}
            files.write_json(partial / "progress.json", content)
            for path in (*partial.rglob("*"), partial):
                files.sync(path)
            partial.rename(final)
            files.sync(folder)
        except ValueError as error:  # How TensorStore, under Orbax, reports a failed write.
            code = re.search(r"os_error_code='(\d+)'", str(error))
            raise OSError(os.strerror(int(code[1])) if code else str(error)[:200]) from error
        finally:  # Writes still in flight may outlive this; the next save clears them.
            shutil.rmtree(partial, ignore_errors=True)


def load(folder: Path, step: int) -> tuple[Arrays, dict[str, Any]]:
    path = folder / str(step)
    content = files.read_json(path / "progress.json")
    try:
        arrays = to_arrays(_checkpointer().restore(path / "arrays"))
    except Exception as error:  # What Orbax raises depends on which file is damaged.
        raise UserError(f"{path} is damaged: its arrays cannot be read") from error
    if checksum(arrays, content.get("progress")) != content.get("checksum"):
        raise UserError(f"{path} is damaged: its checksum does not match")
    return arrays, content["progress"]


def load_latest(folder: Path) -> tuple[Arrays, dict[str, Any]] | None:
    """The latest sound checkpoint, or None if there are none at all."""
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
    """Removes the other checkpoints. Each is renamed first, so none is ever seen half gone."""
    with files.writing(folder):
        for step in set(steps(folder)) - set(keep):
            shutil.rmtree(folder / ".removed", ignore_errors=True)
            shutil.rmtree((folder / str(step)).rename(folder / ".removed"))
