"""Reads examples from a user's file: each format gives records of cells, and each record a row."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain, count, islice
from typing import Any, NamedTuple, TextIO

from lte.errors import UserError
from lte.tasks.language.parse import PLAIN_SIGNS, parse

MAX_LINE_CHARS = 1_000_000
MAX_JSON_CHARS = 200_000_000
_HEAD = 50  # The lines that decide the format, and the records that decide the columns.
_FLAG = "--program_column or task.program_column"
# An array, an object that goes on past its first line, or an object that is the only line.
_DOCUMENT = re.compile(r'\s*(\[\s*([{"\]]|$)|\{(.*[\[{,])? *\n|\{.*\s*\Z)')
_SUM = re.compile(  # Such as `12+7=19`, `23+58 _81` or `9*12,108`.
    r'"?(?P<program>(?:print)?[- (]*\d[\d )]*[-+*/%][-+*/%()\d ]*)=? ?"?'
    r'(?:[=_,;|\t] ?"?(?P<target>-?\d+(?:[,. ]\d{3})*(?:\.\d+)?-?)?"?)?[\s,;]*'
)
_ONE_NUMBER = re.compile(r"(?<!\d)\d{1,3},(\d\d,)*\d{3}(?!\d)|\d_\d")  # Such as `1,000`.
_TITLE = re.compile(r"(?!.*(=|\w\(| if .* else\b)).*[^\W\d]{2}")  # Words, and no code.
_SOLVED = re.compile(r"[\W\d]*\d *= *[-\d]")  # A sum with its answer, which no table has.
_BLANK = re.compile(r"[\s,;]*(#.*\n?)?")  # Or only a comment.
_NOTE = re.compile(r"\s*#[^,\t;|]|[^,\t;|]*[\s,;|]*$")  # A comment, or a title in one cell.
_TWICE = object()  # The cell of a name that a record has twice, with different contents.


class Columns(NamedTuple):
    """The names that each column may have, the likeliest first."""

    program: tuple[str, ...] = ("program", "programs", "code", "expression", "query")
    target: tuple[str, ...] = (
        "target", "targets", "answer", "output", "expected", "result", "label", "value", "response",
    )  # fmt: skip
    answer: tuple[str, ...] = ()  # That someone's model gave.

    @classmethod
    def named(cls, program: str | None, target: str | None, answer: str | None = None) -> "Columns":
        """Takes the names that a user gave, and the usual ones for a column with none."""
        given = {"program": program, "target": target, "answer": answer}
        return cls(**{key: (name.strip().lower(),) for key, name in given.items() if name})


class Row(NamedTuple):
    """One example, as the file has it."""

    line: int  # Where it starts; in a JSON array, its place.
    program: str = ""
    target: str | None = None
    problem: str | None = None  # Why it cannot be used.
    more: Mapping[str, str] = {}  # Its `split`, `length` and `nesting`, if it has them.
    skipped: str = ""  # The text of a line that is no example: a title, a comment or a header.
    doubt: str = ""  # Why it cannot be used, unless its target turns out to be right.
    answer: str = ""


_Records = Iterator[tuple[int, dict[str, Any]] | Row]  # A line and its cells, or a finished row.


def _flat(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Names a record's cells in lower case. Those of a nested object, a tuple, get dotted names."""
    flat, pending = dict[str, Any](), [("", pairs)]
    for prefix, own in pending:
        for key, cell in own:
            name, cell = (prefix + key.strip().lower())[:500], "" if cell is None else cell
            if isinstance(cell, tuple):
                pending.append((f"{name}.", cell))
            else:
                flat[name] = cell if flat.get(name, cell) == cell else _TWICE
    return flat


def _unwrap(content: Any, program: str) -> list[Any]:
    """The rows of a JSON document: an array, an object around one, or a single row."""
    if isinstance(content, list):
        return [((program, item),) if isinstance(item, str) else item for item in content]
    cells = _flat(content)
    arrays = [name for name in cells if cells[name] is _TWICE or repr(cells[name])[:3] == "[(("]
    if not arrays or program in cells:
        return [content]
    if len(arrays) > 1 or cells[arrays[0]] is _TWICE:
        raise UserError(f"the file has several arrays of rows ({', '.join(arrays)}): keep one")
    return cells[arrays[0]]


def _json_records(texts: Iterable[str], rows: Callable[[Any], list[Any]]) -> _Records:
    fraction = partial(re.sub, r"(\.\d{3})$", r"\g<1>0")  # 1.234 must not pass for thousands.
    decode = json.JSONDecoder(
        object_pairs_hook=tuple, parse_int=str, parse_float=fraction, parse_constant=str
    ).decode
    for number, text in enumerate(texts, 1):
        if _BLANK.fullmatch(text):
            yield from _skipped(number, text)
            continue
        try:  # Numbers stay text, so that none is ever rounded.
            for place, item in enumerate(rows(decode(text.lstrip("\ufeff").rstrip())), number):
                is_object = isinstance(item, tuple)
                yield (place, _flat(item)) if is_object else Row(place, problem="not a JSON object")
        except (json.JSONDecodeError, RecursionError) as error:
            line = number + getattr(error, "lineno", 1) - 1
            yield Row(line, problem=f"not valid JSON ({getattr(error, 'msg', 'too deep')})")


def _skipped(number: int, line: str) -> list[Row]:
    """Marks a line as skipped, unless it is empty."""
    return [Row(number, skipped=line.strip())] if line.strip(",;|\t\r\n ") else []


def _as_sum(line: str) -> re.Match | None:
    line = re.sub(" +", " ", line.translate(PLAIN_SIGNS))  # Wide padding would be slow to match.
    return _SUM.fullmatch(line.partition("#")[0].strip("$ \n")) if len(line) <= 1000 else None


def _as_example(number: int, line: str) -> Row | None:
    """Reads a line that has no header over it: a sum, perhaps with its answer, or a program."""
    if not (found := _as_sum(line)):
        try:
            parse(line)
        except UserError:
            return None
        return Row(number, line.strip())
    row = Row(number, found["program"], found["target"])
    if row.target and any(
        joined.start() < found.end("program") < joined.end()
        for joined in _ONE_NUMBER.finditer(found[0])
    ):
        doubt = f"{found[0][:80]!r} is ambiguous: write numbers without separators, and put = "
        return row._replace(doubt=doubt + "before an answer")
    return row


def _plain_records(lines: Iterable[str]) -> _Records:
    has_begun = False
    for number, line in enumerate(lines, 1):
        if row := _as_example(number, line):
            has_begun = True
            yield row
        elif _BLANK.fullmatch(line) or (not has_begun and _TITLE.match(line)):
            yield from _skipped(number, line)
        else:
            yield Row(number, problem=f"{line.strip()[:80]!r} is not a sum or a whole program")


def _title_records(lines: Iterable[str]) -> _Records:
    """Reads the lines above a table's header."""
    for number, line in enumerate(lines, 1):
        if _as_example(number, line):
            advice = "move it below, or start it with #"
            yield Row(number, problem=f"{line.strip()[:80]!r} is above the header: {advice}")
        else:
            yield from _skipped(number, line)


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
            last = skip + reader.line_num
            yield Row(line, problem=f"not valid CSV up to line {last} ({error}): check quotes")
            continue
        if delimiter == "\t":  # Databases and jq escape what spreadsheets quote.
            cells = [c.replace("\\n", "\n").replace("\\t", "\t").replace("\\r", "") for c in cells]
        padded = cells + [""] * len(header)
        if "".join(cells[len(header) :]).strip():
            yield Row(line, problem=f"it has {len(cells)} cells, and the header {len(header)}")
        elif cells != header and ("".join(cells[1:]).strip() or not _BLANK.fullmatch(padded[0])):
            yield line, _flat(zip(header, padded, strict=False))
        else:
            yield from _skipped(line, delimiter.join(cells))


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
            rows = _table_records(islice(lines, number, None), *header, number)
            return chain(_title_records(head[: number - 1]), rows)
    has_no_header = any(_as_example(0, line) for line in head if not line.strip().isdecimal())
    if columns == Columns() and has_no_header:
        return _plain_records(lines)
    forms = f"JSON, sums, or a table with a `{columns.program[0]}` column or one named by {_FLAG}"
    raise UserError(f"{name} has no examples: expected {forms}. It starts {start[:80]!r}.")


def _check_columns(records: list[dict[str, Any]], name: str, columns: Columns) -> None:
    cells = {key: str(cell) for record in records for key, cell in record.items()}
    among = f"among {', '.join(cells)[:200]}"
    if not (program := next((key for key in columns.program if key in cells), None)):
        raise UserError(f"{name} has no {columns.program[0]!r} {among}: name it with {_FLAG}")
    for key in (keys[0] for keys in columns[1:] if len(keys) == 1 and keys[0] not in cells):
        raise UserError(f"{name} has no {key!r} {among}")
    rivals = [key for key in cells if key in columns.program or _as_sum(cells[key])]
    ids = all(re.fullmatch(r"[\w .-]*", str(record.get(program, ""))) for record in records)
    if ids and set(rivals) - {program, *columns.answer} and columns.program == Columns().program:
        raise UserError(f"in {name}, {program!r} may hold ids: choose {among} with {_FLAG}")


def _as_row(line: int, cells: dict[str, Any], name: str, columns: Columns) -> Row:
    targets = [key for key in columns.target if key not in columns.answer]
    program, target, answer = (
        next((key for key in keys if key in cells), "")
        for keys in (columns.program, targets, columns.answer)
    )
    others: list[str] = [key for key in ("split", "length", "nesting") if key in cells]
    for key in filter(None, (program, target, answer, *others)):
        if cells[key] is _TWICE:
            raise UserError(f"{name}, line {line}: two columns are named {key!r}: rename one")
    more = {key: str(cells[key]).strip() for key in others}
    text, stated, given = (str(cells[key]) if key else "" for key in (program, target, answer))
    return Row(line, text, stated.strip() or None, more=more, answer=given)


def read_rows(file: TextIO, name: str, columns: Columns = Columns()) -> Iterator[Row]:  # noqa: B008
    """Reads a file of examples a row at a time. Its first lines decide the format, not its name."""
    records = _records(file, name, columns)
    head = list(islice(records, _HEAD))
    if sample := [record[1] for record in head if not isinstance(record, Row)]:
        _check_columns(sample, name, columns)
    splits: dict[bool, int] = {}  # The first line with a blank split, and the first with a filled.
    for record in chain(head, records):
        row = record if isinstance(record, Row) else _as_row(*record, name, columns)
        if "split" in row.more:
            splits.setdefault(bool(row.more["split"]), row.line)
        if len(splits) == 2:
            where = f"{name}, line {splits[False]}"
            raise UserError(f"{where}: the split is blank (a merged cell?): fill it in")
        yield row


def given_rows(items: Iterable[Any], columns: Columns) -> Iterator[Row]:
    """Reads programs, or mappings that have one, as it would read the rows of a file."""
    for line, item in enumerate(items, 1):
        record = {columns.program[0]: item} if isinstance(item, str) else item
        if isinstance(record, Mapping):
            cells = ((str(key), str(cell)) for key, cell in record.items() if cell is not None)
            yield _as_row(line, _flat(cells), "data", columns)
        else:
            yield Row(line, problem="not a program, or a mapping that has one")
