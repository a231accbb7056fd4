"""Reads programs, with or without targets, from JSON Lines, CSV or TSV, a row at a time."""

import csv
import decimal
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TextIO

from lte.errors import UserError

MAX_LINE_CHARS = 1_000_000
_HEADER_LINES = 50  # A title or notes may stand above the header.
_DELIMITERS = ",\t;|"
_COLUMNS = {
    "program": ("program", "programs", "code"),
    "target": ("target", "targets", "answer", "output", "expected", "result", "label", "value"),
}


class Row(NamedTuple):
    line: int  # Where it starts.
    program: str = ""
    target: str | None = None
    problem: str | None = None  # Why it cannot be used.


def _find(names: Iterable[str], column: str) -> int | None:
    plain = [name.strip().lower() for name in names]
    return next((plain.index(name) for name in _COLUMNS[column] if name in plain), None)


def _row(line: int, names: list[str], values: list[Any]) -> Row:
    program, target = (
        values[index] if index is not None and index < len(values) else None
        for index in (_find(names, "program"), _find(names, "target"))
    )
    if not isinstance(program, str) or not program.strip():
        return Row(line, problem="it has no program")
    return Row(line, program, None if target is None else str(target).strip() or None)


def _fraction(text: str) -> str:
    """A JSON number with a point, in a form that `agrees` cannot take for grouped thousands."""
    return re.sub(r"(\.\d{3})$", r"\g<1>0", text)


def _json_rows(lines: Iterable[str]) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:  # Numbers stay text, so that none is ever rounded.
            record = json.loads(line.lstrip("\ufeff"), parse_int=str, parse_float=_fraction)
        except (ValueError, RecursionError) as error:
            yield Row(number, problem=f"not valid JSON ({getattr(error, 'msg', 'too deep')})")
            continue
        if isinstance(record, dict):
            yield _row(number, list(record), list(record.values()))
        else:
            yield Row(number, problem="not a JSON object")


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), [])


def _header(line: str) -> tuple[list[str], str] | None:
    """The line's cells and their delimiter, if one of them names the program column."""
    splits = ((_cells(line, delimiter), delimiter) for delimiter in _DELIMITERS)
    return next((split for split in splits if _find(split[0], "program") is not None), None)


def _table_rows(
    lines: Iterable[str], header: list[str], delimiter: str, skip: int
) -> Iterator[Row]:
    body = itertools.islice(lines, skip, None)
    reader = csv.reader(body, delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        number = skip + reader.line_num + 1
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            last = skip + reader.line_num
            yield Row(
                number, problem=f"not valid CSV up to line {last} ({error}): check its quotes"
            )
            continue
        if delimiter == "\t":  # Databases and jq escape what spreadsheets quote.
            cells = [
                cell.replace("\\n", "\n").replace("\\t", "\t").replace("\\r", "") for cell in cells
            ]
        if any(cell.strip() for cell in cells[len(header) :]):
            yield Row(number, problem=f"it has {len(cells)} cells, and the header {len(header)}")
        elif any(cell.strip() for cell in cells) and cells != header:
            yield _row(number, header, cells)


def _lines(file: TextIO) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARS + 1), ""), 1):
        if len(line) > MAX_LINE_CHARS:
            raise UserError(f"line {number} is longer than {MAX_LINE_CHARS:,} characters")
        yield line


def read_rows(file: TextIO, name: str) -> Iterator[Row]:
    """The file's rows. Its first lines decide the format, whatever its name."""
    rest = _lines(file)
    head = list(itertools.islice(rest, _HEADER_LINES))
    lines = itertools.chain(head, rest)
    for number, line in enumerate(head, 1):
        if line.lstrip().startswith("{"):
            return _json_rows(lines)
        if re.fullmatch(r"\s*\[\s*(\{.*)?", line, re.DOTALL):
            raise UserError(f"{name} is one JSON array: write one object a line instead")
        if header := _header(line):
            is_title = sum(map(bool, header[0])) == 1 and any(
                map(_header, head[number : number + 5])
            )
            if not is_title:
                return _table_rows(lines, *header, number)
    raise UserError(
        f"{name} has no examples: expected JSON Lines, or a table with a header that names "
        "a `program` column"
    )


def agrees(stated: str, value: str) -> bool:
    """Whether a stated target is the value, written in any way that spreadsheets write numbers."""
    text = stated.strip("='\" ").replace("\N{MINUS SIGN}", "-")
    text = re.sub(r"^\((.*)\)$|^(.+)-$", lambda found: f"-{found[1] or found[2]}", text)
    grouped = re.fullmatch(r"([-+]?\d{1,3}(?:[,.\s'’_]\d{2,3})*[,.\s'’_]\d{3})(?:[.,]0*)?", text)
    try:
        number = re.sub(r"[^-\d]", "", grouped[1]) if grouped else text.replace(",", ".")
        return decimal.Decimal(number) == decimal.Decimal(value)
    except decimal.InvalidOperation:
        return stated == value
