"""Opens users' text files, whatever saved them."""

import io
import sys
from typing import TextIO

import chardet

from lte.errors import UserError

_ENCODINGS = "utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"
_SAMPLE_BYTES = 65_536


def open_text(name: str) -> TextIO:
    """A file, or stdin for `-`. The encoding is judged by the first part that is not ASCII."""
    try:
        source = sys.stdin.fileno() if name == "-" else name
        raw = open(source, "rb", _SAMPLE_BYTES, closefd=name != "-")  # noqa: SIM115
        assert isinstance(raw, io.BufferedReader)
        sample = raw.peek()
        if raw.seekable():
            start, parts = raw.tell(), iter(lambda: raw.read(_SAMPLE_BYTES), b"")
            sample = next((part for part in parts if not part.isascii()), sample)
            sample += raw.read(4)  # The rest of a character that was cut in two.
            raw.seek(start)
    except OSError as error:
        raise UserError(f"cannot read {name}: {error.strerror}") from error
    if not (
        encoding := chardet.detect(sample.rstrip(b"\x1a"), include_encodings=_ENCODINGS)["encoding"]
    ):
        raw.close()
        raise UserError(f"{name} is a spreadsheet or an archive: save it as plain text or CSV")
    return io.TextIOWrapper(raw, encoding, errors="replace")
