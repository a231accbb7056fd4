"""Reads programs, with or without targets, from a user's file, a row at a time."""

import csv
import decimal
import itertools
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TextIO

from lte.errors import UserError
from lte.tasks import Reading
from lte.wording import counted

MAX_LINE_CHARS = 1_000_000
MAX_ARRAY_CHARS = 200_000_000
_ARRAY = re.compile(r'\s*\[\s*([{"\]]|$)')
_FLAG = "--program_column or task.program_column"
_HEADER_LINES = 50  # A title or notes may stand above the header.
_DELIMITERS = ",\t;|"
# A line of a file without a header, such as `12+7=19`, `23+58 _81` or `9*12,108`.
_SUM = re.compile(
    r' ?"?((?:print)?[- (]*\d[\d )]*[-+*][-+*()\d ]*)=? ?"?'  # The expression.
    r'(?:[=_,;|\t] ?"?(-?\d+)?"?)?[\s,;]*'  # Its answer.
)


class Columns(NamedTuple):
    """The names that each column may have, the likeliest first."""

    program: tuple[str, ...] = ("program", "programs", "code", "expression", "query")
    target: tuple[str, ...] = (
        "target", "targets", "answer", "output", "expected", "result", "label", "value", "response",
    )  # fmt: skip
    insist: bool = False  # That there is a target column.

    @classmethod
    def named(cls, program: str | None, target: str | None) -> "Columns":
        usual = cls()
        return cls(
            (program.strip().lower(),) if program else usual.program,
            (target.strip().lower(),) if target else usual.target,
            bool(target),
        )


class Row(NamedTuple):
    line: int  # Where it starts; in a JSON array, its place.
    program: str = ""
    target: str | None = None
    problem: str | None = None  # Why it cannot be used.
    more: Mapping[str, str] = {}  # Its `split`, `length` and `nesting`, if it has them.


def _find(names: Iterable[str], wanted: Iterable[str]) -> int | None:
    plain = [name.strip().lower() for name in names]
    return next((plain.index(name) for name in wanted if name in plain), None)


def _row(line: int, names: list[str], values: list[Any], columns: Columns) -> Row:
    def cell(*wanted: str) -> Any:
        index = _find(names, wanted)
        return values[index] if index is not None and index < len(values) else None

    def text(*wanted: str) -> str:
        return "" if cell(*wanted) is None else str(cell(*wanted)).strip()

    among = f"among {', '.join(names)[:100]}"
    if _find(names, columns.program) is None:
        return Row(line, problem=f"it has no program {among}: name its column with {_FLAG}")
    if columns.insist and _find(names, columns.target) is None:
        return Row(line, problem=f"it has no {columns.target[0]!r} {among}")
    if not isinstance(program := cell(*columns.program), str) or not program.strip():
        return Row(line, problem="it has no program")
    more = {name: text(name) for name in ("split", "length", "nesting") if text(name)}
    return Row(line, program, text(*columns.target) or None, more=more)


def _fraction(text: str) -> str:
    """A JSON number with a point, in a form that `agrees` cannot take for grouped thousands."""
    return re.sub(r"(\.\d{3})$", r"\g<1>0", text)


def _json_rows(texts: Iterable[str], columns: Columns) -> Iterator[Row]:
    """Each text is an object, or an array of objects or programs."""
    for number, text in enumerate(texts, 1):
        if not text.strip():
            continue
        try:  # Numbers stay text, so that none is ever rounded.
            content = json.loads(text.lstrip("\ufeff"), parse_int=str, parse_float=_fraction)
        except (ValueError, RecursionError) as error:
            line = number + text.rstrip()[: getattr(error, "pos", 0)].count("\n")
            yield Row(line, problem=f"not valid JSON ({getattr(error, 'msg', 'too deep')})")
            continue
        is_array = isinstance(texts, list)
        for place, record in enumerate(content if is_array else [content], number):
            if isinstance(record, dict):
                yield _row(place, list(record), list(record.values()), columns)
            elif is_array and isinstance(record, str):
                yield Row(place, record)
            else:
                yield Row(place, problem="not a JSON object")


def _as_sum(line: str) -> re.Match | None:
    line = re.sub(" +", " ", line)  # Matching would be slow on wide padding, or on a long line.
    return _SUM.fullmatch(line) if len(line) <= 1000 else None


def _sum_rows(lines: Iterable[str]) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        if found := _as_sum(line):
            yield Row(number, found[1].strip(), found[2])
        elif line.strip(" \t\n,;"):
            yield Row(number, problem=f"{line.strip()[:80]!r} is not a sum and its answer")


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), [])


def _header(line: str, columns: Columns) -> tuple[list[str], str] | None:
    """The line's cells and their delimiter, if one of them names the program column."""
    splits = ((_cells(line, delimiter), delimiter) for delimiter in _DELIMITERS)
    return next((split for split in splits if _find(split[0], columns.program) is not None), None)


def _table_rows(
    lines: Iterable[str], header: list[str], delimiter: str, skip: int, columns: Columns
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
            problem = f"it has {counted(len(cells), 'cell')}, and the header {len(header)}"
            yield Row(number, problem=problem)
        elif any(cell.strip() for cell in cells) and cells != header:
            yield _row(number, header, cells, columns)


def _lines(first: str, file: TextIO) -> Iterator[str]:
    rest = iter(lambda: file.readline(MAX_LINE_CHARS + 1), "")
    for number, line in enumerate(itertools.chain([first], rest), 1):
        if len(line) > MAX_LINE_CHARS:
            raise UserError(f"line {number} is longer than {MAX_LINE_CHARS:,} characters")
        yield line


def read_rows(file: TextIO, name: str, columns: Columns = Columns()) -> Iterator[Row]:  # noqa: B008
    """The file's rows. Its first lines decide the format, whatever its name."""
    first = file.readline(MAX_LINE_CHARS + 1)
    rest = iter([first]) if _ARRAY.match(first) else _lines(first, file)
    head = list(itertools.islice(rest, _HEADER_LINES))
    lines = itertools.chain(head, rest)
    if _ARRAY.match("".join(head)):
        if len(text := "".join(head) + file.read(MAX_ARRAY_CHARS)) > MAX_ARRAY_CHARS:
            raise UserError(f"{name} is too large for one JSON array: write one object a line")
        return _json_rows([text], columns)
    for number, line in enumerate(head, 1):
        if line.lstrip().startswith("{"):
            return _json_rows(lines, columns)
        if header := _header(line, columns):
            below = (_header(other, columns) for other in head[number : number + 5])
            if not (sum(map(bool, header[0])) == 1 and any(below)):  # That would be a title.
                return _table_rows(lines, *header, number, columns)
    if columns == Columns() and any(map(_as_sum, head)):
        return _sum_rows(lines)
    start = next((f" It starts {line.strip()[:80]!r}." for line in head if line.strip()), "")
    raise UserError(
        f"{name} has no examples: expected JSON, lines such as 12+7=19, or a table with a "
        f"`{columns.program[0]}` column (for another name, use {_FLAG}).{start}"
    )


def true_example(
    row: Row, read: Callable[[str], Reading], alphabet: str
) -> tuple[str, str, list[str]]:
    """The row's program as a model reads it, its true answer, and any warnings."""
    if row.problem:
        raise UserError(row.problem)
    try:
        program, value, warnings = read(row.program)
    except UserError as error:
        raise UserError(f"in its program {row.program[:60]!r}, {error}") from None
    if (target := value or row.target) is None:
        raise UserError("it has no target, and this task's programs cannot be worked out")
    if foreign := sorted(set(program + target) - set(alphabet)):
        raise UserError(f"the model has no token for {' '.join(map(repr, foreign))}")
    return program, target, warnings


def mismatch(row: Row, target: str) -> str | None:
    if row.target is None or agrees(row.target, target):
        return None
    return f"the stated target is {row.target[:120]!r}, but the program prints {target}"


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
