"""Reads examples from a user's file: each format gives records of cells, and each record a row."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain, count, dropwhile, islice
from typing import Any, NamedTuple, TextIO

from lte.errors import UserError
from lte.tasks.language.parse import PLAIN_SIGNS

MAX_LINE_CHARS = 1_000_000
MAX_JSON_CHARS = 200_000_000
_HEAD = 50  # The lines that decide the format, and the records that decide the columns.
_FLAG = "--program_column or task.program_column"
# An array, an object that goes on past its first line, or an object that is the only line.
_DOCUMENT = re.compile(r'\s*(\[\s*([{"\]]|$)|\{(.*[\[{,])? *\n|\{.*\s*\Z)')
_SUM = re.compile(  # Such as `12+7=19`, `23+58 _81` or `9*12,108`.
    r'"?(?P<program>(?:print)?[- (]*\d[\d )]*[-+*][-+*()\d ]*)=? ?"?'
    r'(?:[=_,;|\t] ?"?(?P<target>-?\d+(?:[,. ]\d{3})*(?:\.\d+)?-?)?"?)?[\s,;]*'
)
_TITLE = re.compile(r"(?!.*(=|print\()).*[^\W\d]{2}|20\d\d-\d\d-\d\d$")  # Words, or a date.
_SOLVED = re.compile(r"[\W\d]*\d *= *[-\d]")  # A sum with its answer, which no table has.
_BLANK = re.compile(r"[\s,;]*(#.*\n?)?")  # Or only a comment.
_NOTE = re.compile(r"\s*#[^,\t;|]|[^,\t;|]*[\s,;|]*$")  # A comment, or a title in one cell.
_Records = Iterator[tuple[int, dict[str, Any] | str]]  # A line, and its cells or its problem.


class Columns(NamedTuple):
    """The names that each column may have, the likeliest first."""

    program: tuple[str, ...] = ("program", "programs", "code", "expression", "query")
    target: tuple[str, ...] = (
        "target", "targets", "answer", "output", "expected", "result", "label", "value", "response",
    )  # fmt: skip

    @classmethod
    def named(cls, program: str | None, target: str | None) -> "Columns":
        """Takes the names that a user gave, and the usual ones for a column with none."""
        given = {"program": program, "target": target}
        return cls(**{key: (name.strip().lower(),) for key, name in given.items() if name})


class Row(NamedTuple):
    """One example, as the file has it."""

    line: int  # Where it starts; in a JSON array, its place.
    program: str = ""
    target: str | None = None
    problem: str | None = None  # Why it cannot be used.
    more: Mapping[str, str] = {}  # Its `split`, `length` and `nesting`, if it has them.


def _flat(cells: dict[str, Any]) -> dict[str, Any]:
    """The cells by lower-case name, and what is nested in them by dotted name."""
    flat: dict = {key.strip().lower(): "" if cell is None else cell for key, cell in cells.items()}
    nested = [name for name in flat if isinstance(flat[name], dict)]
    return flat | {f"{name}.{key}": cell for name in nested for key, cell in flat[name].items()}


def _unwrap(content: Any, program: str) -> list[Any]:
    """The rows of a JSON document: an array, an object around one, or a single row."""
    if isinstance(content, list):
        return [{program: item} if isinstance(item, str) else item for item in content]
    arrays = [name for name, cell in content.items() if repr(cell).startswith("[{")]
    if len(arrays) > 1 and program not in content:
        raise UserError(f"the file has several arrays of rows ({', '.join(arrays)}): keep one")
    return content[arrays[0]] if arrays and program not in content else [content]


def _json_records(texts: Iterable[str], rows: Callable[[Any], list[Any]]) -> _Records:
    fraction = partial(re.sub, r"(\.\d{3})$", r"\g<1>0")  # 1.234 must not pass for thousands.
    decode = json.JSONDecoder(object_hook=_flat, parse_int=str, parse_float=fraction).decode
    for number, text in enumerate(texts, 1):
        try:  # Numbers stay text, so that none is ever rounded.
            items = [] if _BLANK.fullmatch(text) else rows(decode(text.lstrip("\ufeff").rstrip()))
            for place, item in enumerate(items, number):
                yield place, item if isinstance(item, dict) else "not a JSON object"
        except (json.JSONDecodeError, RecursionError) as error:
            line = number + getattr(error, "lineno", 1) - 1
            yield line, f"not valid JSON ({getattr(error, 'msg', 'too deep')})"


def _as_sum(line: str) -> re.Match | None:
    line = re.sub(" +", " ", line.translate(PLAIN_SIGNS))  # Wide padding would be slow to match.
    return _SUM.fullmatch(line.partition("#")[0].strip("$ \n")) if len(line) <= 1000 else None


def _sum_records(lines: Iterable[str]) -> _Records:
    filled = (pair for pair in enumerate(lines, 1) if not _BLANK.fullmatch(pair[1]))
    for number, line in dropwhile(lambda pair: _TITLE.match(pair[1]), filled):
        found = _as_sum(line)
        yield number, found.groupdict("") if found else f"{line.strip()[:80]!r} is not a sum"


def _header(line: str, columns: Columns) -> tuple[list[str], str] | None:
    """The line's cells and their delimiter, if one of them names the program column."""
    for delimiter in ",\t;|":
        cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True))
        if any(cell.strip().lower() in columns.program for cell in cells):
            return cells, delimiter
    return None


def _table_records(lines: Iterable[str], header: list[str], delimiter: str, skip: int) -> _Records:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        line = skip + reader.line_num + 1
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            yield line, f"not valid CSV up to line {skip + reader.line_num} ({error}): check quotes"
            continue
        if delimiter == "\t":  # Databases and jq escape what spreadsheets quote.
            cells = [c.replace("\\n", "\n").replace("\\t", "\t").replace("\\r", "") for c in cells]
        padded = cells + [""] * len(header)
        if "".join(cells[len(header) :]).strip():
            yield line, f"it has {len(cells)} cells, and the header {len(header)}"
        elif cells != header and ("".join(cells[1:]).strip() or not _BLANK.fullmatch(padded[0])):
            yield line, _flat({name: padded[header.index(name)] for name in header})


def _short(line: str, number: int) -> str:
    if len(line) > MAX_LINE_CHARS:
        raise UserError(f"line {number} is longer than {MAX_LINE_CHARS:,} characters")
    return line


def _records(file: TextIO, name: str, columns: Columns) -> _Records:
    pieces = iter(lambda: file.readline(MAX_LINE_CHARS + 1), "")
    head = list(islice(pieces, _HEAD))
    if _DOCUMENT.match(start := "".join(head)):
        if len(text := start + file.read(MAX_JSON_CHARS)) > MAX_JSON_CHARS:
            raise UserError(f"{name} is too large for one JSON array: write one object a line")
        return _json_records([text], lambda content: _unwrap(content, columns.program[0]))
    lines = map(_short, chain(head, pieces), count(1))
    for number, line in enumerate(head, 1):
        if line.lstrip().startswith("{"):
            return _json_records(lines, lambda content: [content])
        below = (_header(o, columns) or _SOLVED.match(o) for o in head[number:] if o != line)
        if (header := _header(line, columns)) and not (_NOTE.match(line) and any(below)):
            return _table_records(islice(lines, number, None), *header, number)
    if columns == Columns() and any(map(_as_sum, head)):
        return _sum_records(lines)
    forms = f"JSON, sums, or a table with a `{columns.program[0]}` column or one named by {_FLAG}"
    raise UserError(f"{name} has no examples: expected {forms}. It starts {start[:80]!r}.")


def _check_columns(records: list[dict[str, Any]], name: str, columns: Columns) -> None:
    cells = {key: str(cell) for record in records for key, cell in record.items()}
    among = f"among {', '.join(cells)[:200]}"
    if not (program := next((key for key in columns.program if key in cells), None)):
        raise UserError(f"{name} has no {columns.program[0]!r} {among}: name it with {_FLAG}")
    if columns.target != Columns().target and columns.target[0] not in cells:
        raise UserError(f"{name} has no {columns.target[0]!r} {among}")
    rivals = [key for key in cells if key in columns.program or _as_sum(cells[key])]
    ids = all(re.fullmatch(r"[\w .-]*", str(record.get(program, ""))) for record in records)
    if ids and set(rivals) - {program} and columns.program == Columns().program:
        raise UserError(f"in {name}, {program!r} may hold ids: choose {among} with {_FLAG}")


def read_rows(file: TextIO, name: str, columns: Columns = Columns()) -> Iterator[Row]:  # noqa: B008
    """Reads a file of examples a row at a time. Its first lines decide the format, not its name."""
    records = _records(file, name, columns)
    head = list(islice(records, _HEAD))
    if sample := [record for _, record in head if isinstance(record, dict)]:
        _check_columns(sample, name, columns)
    for line, record in chain(head, records):
        if isinstance(record, str):
            yield Row(line, problem=record)
            continue
        program, target = (next((record[n] for n in ns if n in record), "") for ns in columns)
        more = {n: str(record[n]).strip() for n in record if n in ("split", "length", "nesting")}
        if more.get("split") == "":
            raise UserError(f"{name}, line {line}: the split is blank (a merged cell?): fill it in")
        yield Row(line, str(program), str(target).strip() or None, more=more)
