"""Careful reading and writing: whole files or none, versions, locks, and clear errors."""

import contextlib
import errno
import fcntl
import json
import mmap
import os
import re
import shutil
import sys
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from lte.errors import UserError

FORMAT_VERSION = 1


class DamagedError(UserError):
    """A file was read, and does not hold what it should."""


def local_path(path: str | os.PathLike) -> Path:
    """Makes a path absolute, and refuses a URL."""
    text = os.fspath(path)
    if re.match(r"[a-zA-Z][a-zA-Z0-9+]+:/", text):
        raise UserError(f"{text} is a URL: give a path, or for a workdir or a model, gs://...")
    return Path(text).expanduser().absolute()


def exists(path: Path) -> bool:
    """Tells whether a file exists, even if another host has only just written it.

    NFS remembers for a minute that a name was missing, until its folder is listed again.
    """
    with contextlib.suppress(OSError):
        os.listdir(path.parent)
    return os.path.exists(path)


def exists_with_folders(path: Path) -> bool:
    """Like `exists`, where the folders above the file may be new too."""
    return all(exists(step) for step in (*path.parents[-2::-1], path))


def read_bytes(path: Path) -> bytes:
    """Reads a file, and tries again if another host replaced it during a read over NFS."""
    try:
        return path.read_bytes()
    except OSError as error:
        if error.errno != errno.ESTALE:
            raise
        return path.read_bytes()


def file_name(text: str) -> str:
    """Turns a user's name into part of a file's name. A checksum keeps changed names apart."""
    safe = re.sub(r"[^\w-]+", "_", text)[:40].strip("-_")
    return safe if safe == text else f"{safe}_{zlib.crc32(text.encode()):08x}".lstrip("_")


def check_run_path(path: Path) -> None:
    """Refuses a path under which checkpoints could not be saved."""
    if "\\" in str(path):
        raise UserError(f"{path} has a backslash, which Orbax reads as a separator: rename it")


def is_replaceable(path: Path, signature: bytes) -> bool:
    """Tells whether a path is free, or has a file that a pattern shows to be one that we wrote.

    The pattern must match from the file's first byte. A file that only quotes ours is not ours.
    """
    if not path.is_file() or not path.stat().st_size:
        return not path.exists()
    with writing(path), path.open("rb") as file:
        return bool(re.match(signature, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)))


def check_ours(path: Path, signature: bytes, inputs: Iterable[str | Path] = ()) -> None:
    """Refuses to replace a file that is not ours, or is one of these inputs. `-` is stdin."""
    for name in inputs:
        with contextlib.suppress(OSError):  # One of the two does not exist.
            source = os.stat(sys.stdin.fileno() if name == "-" else os.path.expanduser(name))
            if os.path.samestat(source, path.stat()):
                raise UserError(f"{path} is also an input, and would be lost: choose another name")
    if not is_replaceable(path, signature):
        raise UserError(
            f"{path} would be replaced, and is not marked as written by lte: move it first"
        )


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turns a full or read-only disk into an error that says so."""
    try:
        yield
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror or error}") from error


def sync(path: Path) -> None:
    """Waits until a file, or a folder's list of names, is on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_whole(path: Path, content: str | bytes, durable: bool = True) -> None:
    """Replaces a file in one step, so that a reader or a crash sees the old or the new one.

    A symbolic link stays, and the file that it points to is replaced.
    """
    path = Path(os.path.realpath(path)) if path.is_symlink() else path
    partial = path.with_name(f".{path.name}.{os.uname().nodename}.{os.getpid()}.partial")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(content.encode() if isinstance(content, str) else content)
            if durable:
                sync(partial)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def write_json(path: Path, content: dict[str, Any], durable: bool = True) -> None:
    """Writes a JSON object whole, with the format version."""
    text = json.dumps({"format_version": FORMAT_VERSION, **content}, indent=2)
    write_whole(path, text + "\n", durable)


def check_version(version: Any, path: Path) -> None:
    """Refuses a file's format version if it is missing, or newer than ours."""
    if not isinstance(version, int):
        raise DamagedError(
            f"{path} has no format_version: it was not written by lte, or is damaged"
        )
    if version > FORMAT_VERSION:
        raise UserError(
            f"{path} has format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}: upgrade lte"
        )


def read_json(path: Path) -> dict[str, Any]:
    """Reads what `write_json` wrote."""
    try:
        content = json.loads(read_bytes(path))
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from error
    except ValueError as error:
        raise DamagedError(f"{path} is damaged: {error}") from error
    check_version(content.get("format_version") if isinstance(content, dict) else None, path)
    return content


def read_lines(path: Path) -> list[dict[str, Any]]:
    """The records of a log in JSON Lines, without any line that a crash cut short."""
    records = []
    for line in read_bytes(path).splitlines() if exists(path) else []:
        with contextlib.suppress(ValueError):
            records.append(json.loads(line))
    return records


def _rename_a_folder(folder: Path) -> None:
    probe = folder / ".probe"
    try:
        (probe / "before/inner").mkdir(parents=True, exist_ok=True)
        (probe / "before").rename(probe / os.urandom(4).hex())
    finally:
        shutil.rmtree(probe, ignore_errors=True)


def lock(folder: Path) -> IO:
    """Locks a folder until the returned file is closed or the process ends.

    It also refuses a file system on which checkpoints could not be committed.
    """
    with writing(folder), contextlib.ExitStack() as on_failure:
        folder.mkdir(parents=True, exist_ok=True)
        file = on_failure.enter_context((folder / ".lock").open("a"))
        try:
            ability = "lock a file (flock)"
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            ability = "rename a folder"
            _rename_a_folder(folder)
        except BlockingIOError:
            raise UserError(f"{folder} is in use by another process") from None
        except OSError as error:
            raise UserError(
                f"the file system of {folder} cannot {ability}: {error.strerror}. Choose another "
                "--workdir; give a bucket as gs://..., not as a mount"
            ) from error
        on_failure.pop_all()
    return file
