"""A lock on a bucket's folder: an object that its owner keeps rewriting.

No clocks are compared. An owner counts as dead once the object has stood still for a minute.
"""

import contextlib
import itertools
import os
import time
from typing import Any

from lte.errors import UserError
from lte.log import log

RENEW_SECONDS, _DEAD_SECONDS = 3.0, 60.0


class Lease:
    """One process's hold on a folder's lock."""

    def __init__(self, store: Any, url: str) -> None:
        """`store` is the bucket's fsspec file system."""
        self._store, self._url, self._key = store, url, f"{url}/.lock"
        self._owner, self._beats = os.urandom(8).hex().encode(), itertools.count()
        self.lost = False

    def _read(self) -> bytes | None:
        self._store.invalidate_cache()
        try:
            return self._store.cat_file(self._key)
        except FileNotFoundError:
            return None

    def _write(self, mode: str) -> None:
        self._store.pipe_file(self._key, b"%s %d" % (self._owner, next(self._beats)), mode=mode)

    def _refusal(self) -> UserError:
        return UserError(f"{self._url} is in use by another process")

    def wait_until_free(self) -> None:
        """Refuses as soon as an owner shows that it is alive, and clears a dead one's lock."""
        if (first := self._read()) is None:
            return
        log.info("%s is locked. Waiting up to a minute to see if its owner is alive.", self._url)
        deadline = time.monotonic() + _DEAD_SECONDS
        while (latest := self._read()) == first:
            if time.monotonic() > deadline:
                self._store.rm_file(self._key)
                return
            time.sleep(RENEW_SECONDS / 3)
        if latest is not None:
            raise self._refusal()

    def take(self) -> None:
        """Takes the lock, or raises if another process holds it."""
        self.wait_until_free()
        with contextlib.suppress(FileExistsError):  # Of two that start together, one wins.
            self._write("create")
        self.check()

    def check(self) -> None:
        """Raises if the lock is no longer ours."""
        if not (self._read() or b"").startswith(self._owner):
            self.lost = True
            raise self._refusal()

    def renew(self) -> None:
        """Shows that we are alive."""
        self.check()
        self._write("overwrite")

    def release(self) -> None:
        """Gives the lock up."""
        self.check()
        self._store.rm_file(self._key)
