"""Checkpoints: `STEP/arrays` (Orbax) beside `STEP/progress.json`. Only this module knows Orbax.

`progress.json` is written first, and Orbax commits `arrays` by renaming it into place: a checkpoint
exists once that folder does. Arrays are stored and restored as NumPy, to open on any devices.
"""

import contextlib
import glob
import json
import logging
import os
import re
import shutil
import threading
import zlib
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from lte.errors import UserError
from lte.log import log
from lte.runs import files, upgrade

Arrays = dict[str, np.ndarray]
_PRUNING = threading.Lock()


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
    """Computes the CRC-32 of the arrays and of some JSON that goes with them."""
    total = zlib.crc32(json.dumps(details, sort_keys=True).encode())
    for name in sorted(arrays):
        total = zlib.crc32(arrays[name].tobytes(), total)
    return total


async def _write_plainly(values: Sequence[np.ndarray], infos: Sequence[Any], args: Any) -> list:
    """Writes each array as a Zarr folder, which is Orbax's format without OCDBT."""
    import tensorstore

    for value, info in zip(values, infos, strict=True):
        await info.await_path_creation()
        place = {"driver": "file", "path": str(info.parent_dir / info.name)}
        spec = {"driver": "zarr3", "kvstore": place, "store_data_equal_to_fill_value": True}
        store = await tensorstore.open(spec, create=True, shape=value.shape, dtype=value.dtype)
        await store.write(value)
    return []


@contextlib.contextmanager
def _orbax(path: Path) -> Iterator[Any]:
    """Yields an Orbax checkpointer for a path. This starts JAX's devices, or raises if busy."""
    # Orbax logs through absl, which would configure a root logger that has no handler.
    logging.root.addHandler(stand_in := logging.NullHandler())
    try:
        import orbax.checkpoint as ocp  # Slow to import, and most commands never need it.

        me = jax.process_index()  # Each host saves its own runs and waits for no other.
        alone = ocp.options.MultiprocessingOptions(
            primary_host=me, active_processes={me}, barrier_sync_key_prefix=f"host{me}"
        )
        # Left to itself, Orbax silently writes no NumPy array on any host but the first. And it
        # finds the parts of its usual format, OCDBT, by a glob that it does not escape.
        is_plain = me > 0 or glob.escape(str(path)) != str(path)
        for_arrays = ocp.type_handlers.NumpyHandler()
        if is_plain:
            for_arrays.serialize = _write_plainly
        registry = ocp.type_handlers.create_type_handler_registry((np.ndarray, for_arrays))
        handler = ocp.PyTreeCheckpointHandler(
            use_ocdbt=not is_plain,
            use_zarr3=is_plain,  # Zarr 2 has hidden files, which a bucket's mirror leaves out.
            multiprocessing_options=alone,
            type_handler_registry=registry,
        )
        yield ocp.Checkpointer(handler, multiprocessing_options=alone)
    finally:
        logging.root.removeHandler(stand_in)


def steps(folder: Path) -> list[int]:
    """Lists the steps that have a checkpoint, latest first."""
    names = (path.parent.name for path in folder.glob("*/arrays"))
    return sorted((int(name) for name in names if name.isdigit()), reverse=True)


def emptied(folder: Path) -> list[Path]:
    """Lists the checkpoints that have lost their arrays. A save that was cut short has some."""
    paths = (path.parent for path in folder.glob("*/progress.json"))
    return sorted(path for path in paths if not any(path.glob("arrays*")))


def save(folder: Path, arrays: Arrays, progress: dict[str, Any], read_back: bool = False) -> None:
    """Writes the checkpoint of a step that has none, and waits until it is on the disk.

    With `read_back`, it also makes sure that the checkpoint can be loaded.
    """
    path = folder / str(progress["step"])
    content = {"progress": progress, "checksum": checksum(arrays, progress)}
    with files.writing(path), _orbax(path) as orbax:
        try:
            files.write_json(path / "progress.json", content)
            orbax.save(path / "arrays", arrays)
            for written in (*path.rglob("*"), path, folder):
                files.sync(written)
        except ValueError as error:  # How TensorStore, under Orbax, reports a failed write.
            code = re.search(r"os_error_code='(\d+)'", str(error))
            raise OSError(os.strerror(int(code[1])) if code else str(error)[:200]) from error
        finally:  # Writes still in flight may outlive this; `discard_after` clears them.
            if not (path / "arrays").exists():
                shutil.rmtree(path, ignore_errors=True)
    if read_back:
        try:
            load(folder, progress["step"])
        except files.DamagedError as error:
            shutil.rmtree(path, ignore_errors=True)
            advice = "choose another --workdir"
            raise UserError(f"a checkpoint in {folder} cannot be read back: {advice}") from error


def load(folder: Path, step: int) -> tuple[Arrays, dict[str, Any]]:
    """Reads a checkpoint's arrays and progress. Only faulty contents raise `DamagedError`."""
    path = folder.absolute() / str(step)
    if not (path / "progress.json").exists():
        raise files.DamagedError(f"{path} is damaged: it has no progress.json")
    content = files.read_json(path / "progress.json")
    with _orbax(path) as orbax:
        try:
            with upgrade.arrays(path / "arrays") as stored:
                arrays = to_arrays(orbax.restore(stored))
        except Exception as error:  # What Orbax raises depends on which file is damaged.
            if isinstance(error, RuntimeError | MemoryError):  # The device, or the host.
                raise
            for file in filter(Path.is_file, path.rglob("*")):
                file.open("rb").close()  # Raises if we merely may not read it.
            raise files.DamagedError(f"{path} is damaged: its arrays cannot be read") from error
    if checksum(arrays, content.get("progress")) != content.get("checksum"):
        raise files.DamagedError(f"{path} is damaged: its checksum does not match")
    return arrays, upgrade.progress(content["progress"])


def load_latest(folder: Path) -> tuple[Arrays, dict[str, Any]] | None:
    """Reads the latest sound checkpoint, or returns None if there are none at all."""
    files.check_run_path(folder)
    problems: list[str] = []
    for step in steps(folder):
        try:
            loaded = load(folder, step)
        except files.DamagedError as error:
            problems.append(str(error))
            continue
        for problem in problems:
            log.warning("warning: %s; falling back to step %d", problem, step)
        return loaded
    if problems:
        raise UserError(f"no checkpoint can be read: {problems[0]}")
    return None


def _numbered(folder: Path) -> list[Path]:
    return [path for path in folder.glob("*") if path.name.isdigit()]


def discard_after(folder: Path, step: int) -> None:
    """Renames later checkpoints, which are damaged, and removes later saves that were cut short."""
    with files.writing(folder):
        for path in (path for path in _numbered(folder) if int(path.name) > step):
            if (path / "arrays").exists():
                shutil.rmtree(folder / f"{path.name}.damaged", ignore_errors=True)
                path.rename(folder / f"{path.name}.damaged")
            else:
                shutil.rmtree(path)


def prune(folder: Path, keep: Collection[int], before: int) -> None:
    """Removes the steps before this one, but for `keep`. None is ever seen half gone."""
    with _PRUNING, files.writing(folder):
        for path in _numbered(folder):
            if int(path.name) < before and int(path.name) not in keep:
                shutil.rmtree(folder / ".removed", ignore_errors=True)
                shutil.rmtree(path.rename(folder / ".removed"))
