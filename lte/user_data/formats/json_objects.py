"""Reads JSON: one object a line, or one document that has an array of them."""

import functools
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from lte.errors import UserError
from lte.user_data.formats.plain import BLANK, Entry, skipped
from lte.user_data.records import TWICE, Record, is_array_of_records
from lte.user_data.rows import Columns, Row

# Numbers stay text, so that none is ever rounded. 1.234 gains a zero, or it would be thousands.
_DECODER = json.JSONDecoder(
    object_pairs_hook=Record,
    parse_int=str,
    parse_float=functools.partial(re.sub, r"(\.\d{3})$", r"\g<1>0"),
    parse_constant=str,
)


def _named_array(content: Any, path: str) -> list[Any]:
    """Returns the array that --rows names."""
    if not isinstance(content, Record):
        raise UserError("--rows names an array in a JSON object, and this file has no object")
    if isinstance(array := content.find(path), list):
        return array
    names = ", ".join(name for name, cell in content.contents().items() if isinstance(cell, list))
    raise UserError(f"--rows: {path!r} is not among the arrays ({names:.400})")


def _rows_in(content: Any, columns: Columns) -> list[Any]:
    """Finds the rows of a document, which is an array, an object around one, or a single row."""
    if columns.rows:
        content = _named_array(content, columns.rows[0])
    if isinstance(content, list):
        program = columns.program[0]
        return [Record([(program, item)]) if isinstance(item, str) else item for item in content]
    cells = {path: cell for path, cell in content.contents().items() if "[0]" not in path}
    arrays = [path for path, cell in cells.items() if cell is TWICE or is_array_of_records(cell)]
    if not arrays or content.find(columns.program[0]) is not None:
        return [content]
    if len(arrays) > 1 or cells[arrays[0]] is TWICE:
        names = ", ".join(arrays)
        raise UserError(f"the file has several arrays of rows ({names}): keep one, or give --rows")
    return cells[arrays[0]]


def read_json(texts: Iterable[str], columns: Columns, is_document: bool) -> Iterator[Entry]:
    """Reads a file's lines, or its whole text as one document. A row's line is then its place."""
    for number, text in enumerate(texts, 1):
        if BLANK.fullmatch(text):
            yield from skipped(text, number)
            continue
        try:
            content = _DECODER.decode(text.lstrip("\ufeff").rstrip())
        except (json.JSONDecodeError, RecursionError) as error:
            line = number + getattr(error, "lineno", 1) - 1
            problem = f"not valid JSON ({getattr(error, 'msg', 'too deep')})"
            yield Row(line, "" if is_document else text.strip(), problem=problem)
            continue
        items = _rows_in(content, columns) if is_document or columns.rows else [content]
        for place, item in enumerate(items, 1):
            line = place if is_document else number
            if isinstance(item, Record):
                yield line, item
            else:
                yield Row(line, problem="not a JSON object")
