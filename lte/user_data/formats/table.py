"""Reads a table whose cells are divided by commas, tabs, semicolons or bars."""

import csv
import re
import sys
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from lte.user_data.formats.plain import BLANK, Entry, as_example, skipped
from lte.user_data.records import Record
from lte.user_data.rows import Columns, Row

_SOLVED = re.compile(r"[\W\d]*\d *= *[-\d]")  # A sum with its answer, which no table has.
_NOTE = re.compile(r"\s*#[^,\t;|]|[^,\t;|]*[\s,;|]*$")  # A comment, or a title in one cell.


class Header(NamedTuple):
    """The line of a table that names its columns."""

    line: int
    names: list[str]
    delimiter: str


def _as_header(line: str, columns: Columns, number: int = 0) -> Header | None:
    """Splits a line into cells, if some delimiter makes one of them name the program column."""
    for delimiter in ",\t;|":
        cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True))
        if any(cell.strip().lower() in map(str.lower, columns.program) for cell in cells):
            return Header(number, cells, delimiter)
    return None


def header_at(lines: list[str], index: int, columns: Columns) -> Header | None:
    """Returns the header that one of a file's first lines is, if it is one.

    A title or a comment may look like a header. Another header below it, or a solved sum, shows
    that it is none.
    """
    header = _as_header(lines[index], columns, index + 1)
    if header and _NOTE.match(lines[index]):
        below = (line for line in lines[index + 1 :] if line != lines[index])
        if any(_as_header(line, columns) or _SOLVED.match(line) for line in below):
            return None
    return header


def _is_unquoted(lines: list[str], header: Header, columns: Columns) -> bool:
    """Tells whether lines that a quote seems to join, or to spoil, are really rows of their own.

    A spreadsheet quotes cells between tabs as it does between commas, but most programs never do.
    """
    _, names, delimiter = header

    def is_row(line: str) -> bool:
        record = Record(zip(names, line.split(delimiter), strict=False))
        program = record.first(columns.program)[1]
        return delimiter in line and not line[0].isspace() and bool(as_example(program))

    is_full = lines[0].count(delimiter) + 1 >= len(names)
    if delimiter not in "\t|" or not (is_full and is_row(lines[0])):
        return False
    return len(lines) == 1 or any(map(is_row, lines[1:]))


def _split_lines(
    lines: Iterable[str], header: Header, columns: Columns
) -> Iterator[tuple[int, list[str]] | Row]:
    """Splits the lines below a header into rows of cells. A quoted cell may have several lines."""
    csv.field_size_limit(sys.maxsize)  # A model's reasoning may be of any length.
    line, delimiter = header.line + 1, header.delimiter
    taken: list[str] = []  # The lines of the latest row.
    noted = (taken.append(text) or text for text in lines)  # type: ignore[func-returns-value]
    reader = csv.reader(noted, delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        try:
            cells, problem = next(reader), ""
        except StopIteration:
            return
        except csv.Error as error:
            problem = f"not valid CSV up to line {line + len(taken) - 1} ({error}): check quotes"
        if (problem or len(taken) > 1) and _is_unquoted(taken, header, columns):
            yield from enumerate((text.rstrip("\n").split(delimiter) for text in taken), line)
        else:
            yield Row(line, taken[0].strip(), problem=problem) if problem else (line, cells)
        line += len(taken)
        taken.clear()


def _read_cells(line: int, cells: list[str], header: Header) -> Iterator[Entry]:
    """Gives a row's cells their names, unless it is blank, a comment or the header again."""
    _, names, delimiter = header
    if delimiter == "\t":  # Databases and jq escape what spreadsheets quote.
        cells = [c.replace("\\n", "\n").replace("\\t", "\t").replace("\\r", "") for c in cells]
    padded = cells + [""] * len(names)
    is_blank = not "".join(cells[1:]).strip() and BLANK.fullmatch(padded[0])
    if "".join(cells[len(names) :]).strip():
        problem = f"it has {len(cells)} cells, and the header {len(names)}"
        yield Row(line, delimiter.join(cells), problem=problem)
    elif is_blank or cells == names:
        yield from skipped(delimiter.join(cells), line)
    else:
        yield line, Record(zip(names, padded, strict=False))


def read_table(lines: Iterator[str], header: Header, columns: Columns) -> Iterator[Entry]:
    """Reads all of a file's lines: any titles, the header, and the rows."""
    *titles, _ = islice(lines, header.line)
    for number, line in enumerate(titles, 1):
        if as_example(line):
            text, advice = line.strip(), "move it below, or start it with #"
            yield Row(number, text, problem=f"{text[:80]!r} is above the header: {advice}")
        else:
            yield from skipped(line, number)
    for row in _split_lines(lines, header, columns):
        yield from [row] if isinstance(row, Row) else _read_cells(*row, header)
