"""Opens users' text files, whatever saved them."""

import codecs
import io
import sys
from typing import TextIO

from lte.errors import UserError

_MARKS = (
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
)


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("lte-windows-1252", _as_windows_1252)


def open_text(name: str) -> TextIO:
    """A file, or stdin for `-`: UTF-16 or UTF-32 if so marked, else UTF-8 or Windows-1252."""
    try:
        raw = open(sys.stdin.fileno(), "rb", closefd=False) if name == "-" else open(name, "rb")  # noqa: SIM115
        start = raw.peek(4)
    except OSError as error:
        raise UserError(f"cannot read {name}: {error.strerror}") from error
    if start.startswith((b"PK\x03\x04", b"\x1f\x8b", b"\xd0\xcf\x11\xe0")):
        raw.close()
        raise UserError(f"{name} is a spreadsheet or an archive: save it as plain text or CSV")
    encoding = next((name for marks, name in _MARKS if start.startswith(marks)), "utf-8-sig")
    return io.TextIOWrapper(raw, encoding, errors="lte-windows-1252")
