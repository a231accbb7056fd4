"""Mirrors a run's or a sweep's folder between a bucket and a temporary local one.

An object appears whole or not at all, so order is all that a folder needs: logs go up before
checkpoints, a checkpoint's `progress.json` after its arrays, and `result.json` last. A checkpoint
without that file is never fetched.
"""

import concurrent.futures
import contextlib
import os
import re
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from lte.errors import UserError
from lte.log import log
from lte.runs import files, lease
from lte.runs.workdir import Workdir

_PUSH_SECONDS, _TRANSFERS = 30.0, 8
_CHECKPOINT = re.compile(r"(?:.*/)?checkpoints/[^/]+(?=/)")
_READ = (  # Whatever else is in the bucket stays there, unread.
    "sweep.json", "config.json", "metrics.jsonl", "timing.jsonl", "result.json", "failure.txt",
    "learning_curve*.png", "results.csv", "curves.csv", "report.html", "figures/*",
    "behaviour.json", "arm.json", "comparison*.csv", "comparison*.tex",
)  # fmt: skip


def _checkpoint_of(name: str) -> str | None:
    found = _CHECKPOINT.match(name)
    return found[0] if found else None


def _stamp(path: Path) -> tuple[int, int]:
    stat = path.stat()
    return stat.st_size, stat.st_mtime_ns


def _together(action: Callable[[str], object], names: Iterable[str]) -> None:
    with concurrent.futures.ThreadPoolExecutor(_TRANSFERS) as pool:
        list(pool.map(action, names))


@contextlib.contextmanager
def _reaching(url: str) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # The network, the credentials and gcsfs each have their own.
        raise UserError(f"cannot use {url}: {type(error).__name__}: {error}") from error


@contextlib.contextmanager
def _repeating(action: Callable[[], None], seconds: float, url: str) -> Iterator[None]:
    """Repeats an action in the background. A failure is only a warning: the next try may work."""
    over = threading.Event()

    def repeat() -> None:
        while not over.wait(seconds):
            try:
                with _reaching(url):
                    action()
            except UserError as error:
                log.warning("warning: %s", error)

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()


def _freeze(folder: Path, copy: Path) -> list[str]:
    """Links the folder's files into `copy`, where training cannot remove them, and names them.

    It goes against the order of the upload, so that no result is ahead of its checkpoint, and no
    checkpoint ahead of its logs.
    """
    names: list[str] = []

    def link(paths: Iterable[Path]) -> None:
        for path in paths:
            name = path.relative_to(folder)
            if path.is_file() and not any(part.startswith(".") for part in name.parts):
                (copy / name).parent.mkdir(parents=True, exist_ok=True)
                os.link(path, copy / name)
                names.append(name.as_posix())

    link(folder.rglob("result.json"))
    for arrays in folder.rglob("checkpoints/*/arrays"):
        link(arrays.parent.rglob("*"))
        arrays.stat()  # It fails if the checkpoint was pruned meanwhile, and so is linked in part.
    rest = (path for path in folder.rglob("*") if path.name != "result.json")
    link(path for path in rest if not _checkpoint_of(path.relative_to(folder).as_posix()))
    return names


class Mirror(Workdir):
    """A workdir in a bucket, with its local copy."""

    def __init__(self, url: str, folder: Path) -> None:
        import fsspec  # Slow to import.

        super().__init__(folder)
        self._url, self.unsaved = url, False
        self._lease: lease.Lease | None = None
        try:
            with _reaching(url):
                self._store, self._root = fsspec.url_to_fs(url)
        except UserError as error:
            if isinstance(error.__cause__, ImportError):
                raise UserError('a bucket needs gcsfs: pip install ".[gcs]"') from None
            raise
        self._stamps: dict[str, Any] = {}  # Of the local files, when they last matched the bucket.
        self._versions: dict[str, Any] = {}  # Of the objects, when they were last fetched.
        self._half_done: set[str] = set()  # Cleared when their run next uploads a checkpoint.

    @property
    def lost(self) -> bool:
        return bool(self._lease and self._lease.lost)

    def outside(self, path: Path) -> Any:
        from etils import epath

        return epath.Path(self._url, path.relative_to(self.folder))

    def _listing(self) -> dict[str, Any]:
        """Each object's generation. If the URL is itself an object, its name is `.`."""
        self._store.invalidate_cache()
        return {
            str(PurePosixPath(key).relative_to(self._root)): info["generation"]
            for key, info in self._store.find(self._root, detail=True).items()
            if not key.endswith("/") and "/." not in key.removeprefix(self._root)
        }

    def _key(self, name: str) -> str:
        return str(PurePosixPath(self._root, name))

    def pull(self, checkpoints_of: Iterable[Path] = ()) -> None:
        def fetch(name: str) -> None:
            path = self.folder / name
            with contextlib.suppress(FileNotFoundError):  # Its writer has just pruned it.
                content = self._store.cat_file(self._key(name))
                files.write_whole(path, content, durable=False)
                self._stamps[name], self._versions[name] = _stamp(path), listing[name]

        with _reaching(self._url):
            listing, wanted, runs = self._listing(), [], set(checkpoints_of)
            for name in self._stamps.keys() - listing.keys():
                (self.folder / name).unlink(missing_ok=True)
                del self._stamps[name]
            for name in (name for name in listing if listing[name] != self._versions.get(name)):
                if not (checkpoint := _checkpoint_of(name)):
                    if name == "." or any(map(PurePosixPath(name).match, _READ)):
                        wanted.append(name)
                elif (self.folder / checkpoint).parents[1] in runs:
                    # If these are a user's own, the run must see that the name is taken.
                    (self.folder / checkpoint).parent.mkdir(parents=True, exist_ok=True)
                    if f"{checkpoint}/progress.json" in listing:
                        wanted.append(name)
                    elif re.search(r"checkpoints/\d+/arrays/", name):
                        self._half_done.add(name)
            _together(fetch, wanted)

    def _remove(self, names: Iterable[str]) -> None:
        def remove(name: str) -> None:
            with contextlib.suppress(FileNotFoundError):
                self._store.rm_file(self._key(name))
            self._stamps.pop(name, None)

        _together(remove, names)

    def push(self) -> None:
        def upload(name: str) -> None:
            stamp, content = _stamp(copy / name), (copy / name).read_bytes()
            # gcsfs sends less than a chunk as multipart, which can lose a final carriage return.
            self._store.pipe_file(self._key(name), content, chunksize=max(1, len(content)))
            self._stamps[name] = stamp

        self.unsaved = True
        with _reaching(self._url), tempfile.TemporaryDirectory(dir=self.folder.parent) as frozen:
            if self._lease:
                self._lease.check()
            names = set(_freeze(self.folder, copy := Path(frozen)))
            changed = {name for name in names if _stamp(copy / name) != self._stamps.get(name)}
            gone = self._stamps.keys() - names
            arrays = set(filter(_checkpoint_of, changed))
            marks = {f"{_checkpoint_of(name)}/progress.json" for name in arrays}
            results = {name for name in changed if name.endswith("result.json")}
            self._remove(marks & self._stamps.keys())  # Of a damaged checkpoint, made again.
            for stage in (changed - arrays - results, arrays - marks, marks, results):
                _together(upload, stage)
            self._remove(name for name in gone if name.endswith("/progress.json"))
            saved = tuple(mark.rsplit("/", 2)[0] + "/" for mark in marks)
            cleared = {name for name in self._half_done if name.startswith(saved)}
            self._remove(gone & self._stamps.keys() | cleared - names)
            self._half_done -= cleared
        self.unsaved = False

    def _overlapping(self) -> list[str]:
        """The sweep that this run is part of, or those of this sweep's runs that are locked."""
        if inside := re.fullmatch(r"(gs://.+)/runs/[^/]+", self._url):
            return [inside[1]]
        keys = self._store.find(self._key("runs"))
        return [f"gs://{key.removesuffix('/.lock')}" for key in keys if key.endswith("/.lock")]

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        held = lease.Lease(self._store, self._url)
        with _reaching(self._url):
            held.take()
        self._lease = held
        try:
            with _repeating(held.renew, lease.RENEW_SECONDS, self._url):
                with _reaching(self._url):
                    for url in self._overlapping():
                        lease.Lease(self._store, url).wait_until_free()
                log.info("Mirroring %s through %s", self._url, self.folder)
                yield
        finally:
            with contextlib.suppress(Exception):  # A lock that is left behind expires.
                held.release()

    @contextlib.contextmanager
    def pushing(self) -> Iterator[None]:
        self.unsaved = True
        try:
            with _repeating(self.push, _PUSH_SECONDS, self._url):
                yield
        finally:
            self.push()


def bucket_url(workdir: str | os.PathLike | None) -> str | None:
    """Returns the workdir's URL, if it is in a bucket. A `Path` has lost one of its slashes."""
    found = re.fullmatch(r"gs:/+([^/].*?)/*", os.fspath(workdir or ""))
    return f"gs://{found[1]}" if found else None


@contextlib.contextmanager
def open_workdir(workdir: str | os.PathLike | None) -> Iterator[Workdir]:
    """Opens a folder on a disk, or mirrors one in a bucket.

    A mirror's local folder is removed afterwards, unless it holds work that the bucket lacks.
    """
    if not (url := bucket_url(workdir)):
        yield Workdir(workdir)
        return
    mirror = Mirror(url, Path(tempfile.mkdtemp(prefix="lte-"), PurePosixPath(url).name))
    try:
        yield mirror
    except UserError as error:
        raise type(error)(str(error).replace(str(mirror.folder), url)) from error
    finally:
        if mirror.unsaved:
            log.warning(
                "warning: %s lacks some of what is in %s, which is kept", url, mirror.folder
            )
        else:
            shutil.rmtree(mirror.folder.parent)
