"""Tells a file's format from its first lines, whatever its name: JSON, a table, or plain lines."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import TextIO

from lte.errors import UserError
from lte.user_data.formats.json_objects import read_json
from lte.user_data.formats.plain import Entry, as_example, read_plain
from lte.user_data.formats.table import header_at, read_table
from lte.user_data.rows import PROGRAM_FLAG, Columns

MAX_JSON_CHARS = 200_000_000
_HEAD = 50  # The lines that decide the format.
# An array, an object that goes on past its first line, or an object that is the only line.
_DOCUMENT = re.compile(r'\s*(\[\s*([{"\]]|$)|\{(.*[\[{,])? *\n|\{.*\s*\Z)')


def read_entries(file: TextIO, name: str, columns: Columns) -> Iterator[Entry]:
    """Reads a file a record at a time. What has no cells, such as a sum, comes as a whole row."""
    head = list(islice(file, _HEAD))
    if _DOCUMENT.match(start := "".join(head)):
        if len(text := start + file.read(MAX_JSON_CHARS)) > MAX_JSON_CHARS:
            raise UserError(f"{name} is too large for one JSON array: write one object a line")
        return read_json([text], columns, is_document=True)
    lines = chain(head, file)
    for index, line in enumerate(head):
        if line.lstrip().startswith("{"):
            return read_json(lines, columns, is_document=False)
        if header := header_at(head, index, columns):
            if columns.rows:
                raise UserError(f"--rows names an array in a JSON object, and {name} is a table")
            return read_table(lines, header, columns)
    has_examples = any(as_example(line) for line in head if not line.strip().isdecimal())
    if has_examples and columns == Columns():
        return read_plain(lines)
    table = f"a table with a `{columns.program[0]}` column or one named by {PROGRAM_FLAG}"
    raise UserError(
        f"{name} has no examples: expected JSON, sums, or {table}. It starts {start[:80]!r}."
    )
