"""Opens users' text files, whatever saved them."""

import io
import sys
from typing import TextIO

import chardet

from lte.errors import UserError

_ENCODINGS = "ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"
_SAMPLE_BYTES = 16_000_000


def open_text(name: str) -> TextIO:
    """Opens a file as text, or stdin for `-`. One that starts as ASCII is read as UTF-8."""
    try:
        source = io.FileIO(sys.stdin.fileno() if name == "-" else name, closefd=name != "-")
    except OSError as error:
        raise UserError(f"cannot read {name}: {error.strerror}") from error
    raw = io.BufferedReader(source, _SAMPLE_BYTES)
    found = chardet.detect(
        raw.peek(), max_bytes=_SAMPLE_BYTES, include_encodings=_ENCODINGS, prefer_superset=False
    )
    if encoding := found["encoding"]:
        return io.TextIOWrapper(raw, encoding.replace("ascii", "utf-8"), errors="replace")
    raw.close()
    if found["mime_type"] == "application/octet-stream":  # No format that chardet knows.
        raise UserError(f"{name} has colour codes or other control bytes: save it as plain text")
    raise UserError(f"{name} is a spreadsheet or an archive: save it as plain text or CSV")
