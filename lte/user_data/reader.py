"""Reads examples from a user's file: its format gives records of cells, and each record a row."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any, TextIO

from lte.errors import UserError
from lte.user_data.formats import read_entries
from lte.user_data.formats.plain import as_sum
from lte.user_data.records import Record, as_cell
from lte.user_data.rows import PROGRAM_FLAG, Columns, Row

_SAMPLE = 50  # The first records, which show what columns a file has.


def _is_one(cell: Any) -> bool:
    """Tells whether a cell holds just one value, in however many lists."""
    return not isinstance(cell, list) or (len(cell) == 1 and _is_one(cell[0]))


def _among(records: list[Record]) -> str:
    paths = dict.fromkeys(path for record in records for path in record.contents())
    return f"among {', '.join(paths):.400}"


def _check_columns(records: list[Record], name: str, columns: Columns) -> None:
    """Refuses a file that lacks a named column, or whose programs may be in another column."""

    def has(path: str) -> bool:
        return any(not isinstance(record.find(path), dict | None) for record in records)

    among = _among(records)
    if not (program := next(filter(has, columns.program), None)):
        wanted = columns.program[0]
        raise UserError(f"{name} has no {wanted!r} {among}: name it with {PROGRAM_FLAG}")
    if len(columns.target) == 1 and not has(columns.target[0]):
        raise UserError(f"{name} has no {columns.target[0]!r} {among}")
    if columns.program != Columns().program:  # The user has chosen.
        return
    cells = {path: cell for record in records for path, cell in record.contents().items()}
    sums = (path for path, cell in cells.items() if isinstance(cell, str) and as_sum(cell))
    rivals = {*filter(has, columns.program), *sums} - {program, *map(str.lower, columns.answer)}
    if rivals and all(re.fullmatch(r"[\w .-]*", str(own.get(program, ""))) for own in records):
        raise UserError(f"in {name}, {program!r} may hold ids: choose {among} with {PROGRAM_FLAG}")


def _stated_target(record: Record, paths: tuple[str, ...]) -> str | None:
    if len(paths) > 1:  # A column with a usual name may be something else, such as a list.
        paths = tuple(path for path in paths if path in record and _is_one(record[path]))
    return record.first(paths)[1].strip() or None


def _more(record: Record, program_path: str, columns: Columns) -> dict[str, str]:
    """Reads whichever of `split`, `length` and `nesting` a record has."""
    more = {key: record.text(key) for key in ("split", "length", "nesting") if key in record}
    if columns.answer:  # A harness keeps the example's own fields together, or as metadata.
        homes = program_path.rpartition(".")[0], "metadata"
        for size in {"length", "nesting"} - more.keys():
            more[size] = record.first(f"{home}.{size}" for home in homes if home)[1] or None
    return {key: text.strip() for key, text in more.items() if text is not None}


def _as_row(line: int, record: Record, name: str, columns: Columns) -> Row:
    try:
        path, program = record.first(columns.program)
        return Row(
            line,
            program,
            _stated_target(record, columns.target),
            answer=record.first(columns.answer)[1],
            group=record.first(columns.group)[1].strip(),
            more=_more(record, path, columns),
        )
    except UserError as error:
        raise UserError(f"{name}, line {line}: {error}") from None


def read_rows(file: TextIO, name: str, columns: Columns = Columns()) -> Iterator[Row]:  # noqa: B008
    """Reads a file of examples a row at a time."""
    entries = read_entries(file, name, columns)
    head = list(islice(entries, _SAMPLE))
    if sample := [entry[1] for entry in head if not isinstance(entry, Row)]:
        _check_columns(sample, name, columns)
    splits: dict[bool, int] = {}  # The first line with a blank split, and the first with a filled.
    unseen = columns.answer + columns.group  # Any number of failed requests may lack these.
    for entry in chain(head, entries):
        if isinstance(entry, Row):
            yield entry
            continue
        line, record = entry
        row = _as_row(line, record, name, columns)
        unseen = tuple(path for path in unseen if record.text(path) is None)
        if "split" in row.more:
            splits.setdefault(bool(row.more["split"]), line)
        if len(splits) == 2:
            where = f"{name}, line {splits[False]}"
            raise UserError(f"{where}: the split is blank (a merged cell?): fill it in")
        yield row
    if unseen and sample:
        raise UserError(f"{name} has no {unseen[0]!r} {_among(sample)}")


def given_rows(items: Iterable[Any], columns: Columns) -> Iterator[Row]:
    """Reads programs, or mappings that have one, as it would read the rows of a file."""
    for line, item in enumerate(items, 1):
        record = {columns.program[0]: item} if isinstance(item, str) else item
        if isinstance(record, Mapping):
            yield _as_row(line, as_cell(record), "data", columns)
        else:
            yield Row(line, problem="not a program, or a mapping that has one")
