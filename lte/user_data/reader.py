"""Reads examples from a user's file: each format gives records of cells, and each record a row."""

import csv
import json
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple, TextIO

from lte.errors import UserError
from lte.tasks.language.reading import true_value
from lte.tasks.language.source import PLAIN_SIGNS
from lte.user_data.records import TWICE, Record, as_cell, is_array_of_records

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
_REPLIES = "output", "result", "response"  # Beside a model's answers, these may be replies too.


class Columns(NamedTuple):
    """Where a file's parts are. Each column has the names that it may have, the likeliest first."""

    program: tuple[str, ...] = ("program", "programs", "code", "expression", "query")
    target: tuple[str, ...] = (
        "target", "targets", "answer", "output", "expected", "result", "label", "value", "response",
    )  # fmt: skip
    answer: tuple[str, ...] = ()  # That someone's model gave.
    group: tuple[str, ...] = ()  # Rows that differ in this one are scored apart.
    rows: tuple[str, ...] = ()  # The array that has the rows, in JSON.

    @classmethod
    def named(cls, program: str | None, target: str | None, **others: str | None) -> "Columns":
        """Takes the names or paths that a user gave, and the usual names for a column with none."""
        given = {"program": program, "target": target} | others
        columns = cls(**{key: (name.strip(),) for key, name in given.items() if name})
        if columns.answer and not target:
            taken = columns.answer[0].lower(), *_REPLIES
            return columns._replace(target=tuple(key for key in columns.target if key not in taken))
        return columns


class Row(NamedTuple):
    """One example, as the file has it."""

    line: int  # Where it starts; in a JSON array, its place.
    program: str = ""  # Or the whole line, if that cannot be read.
    target: str | None = None
    problem: str | None = None  # Why it cannot be used.
    more: Mapping[str, str] = {}  # Its `split`, `length` and `nesting`, if it has them.
    skipped: str = ""  # The text of a line that is no example: a title, a comment or a header.
    doubt: str = ""  # Why it cannot be used, unless its target turns out to be right.
    answer: str = ""
    group: str = ""


_Records = Iterator[tuple[int, Record] | Row]  # A line and its cells, or a finished row.


def _unwrap(content: Any, columns: Columns) -> list[Any]:
    """The rows of a JSON document: an array, an object around one, or a single row."""
    if columns.rows and isinstance(content, Record):
        cells = content.contents()
        if not isinstance(content := content.find(columns.rows[0]), list):
            names = ", ".join(path for path in cells if isinstance(cells[path], list))
            raise UserError(f"--rows: {columns.rows[0]!r} is not among the arrays ({names:.400})")
    elif columns.rows:
        raise UserError("--rows names an array in a JSON object, and this file has no object")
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


def _json_records(texts: Iterable[str], columns: Columns, is_document: bool) -> _Records:
    fraction = partial(re.sub, r"(\.\d{3})$", r"\g<1>0")  # 1.234 must not pass for thousands.
    decode = json.JSONDecoder(
        object_pairs_hook=Record, parse_int=str, parse_float=fraction, parse_constant=str
    ).decode
    for number, text in enumerate(texts, 1):
        if _BLANK.fullmatch(text):
            yield from _skipped(number, text)
            continue
        try:  # Numbers stay text, so that none is ever rounded.
            content = decode(text.lstrip("\ufeff").rstrip())
        except (json.JSONDecodeError, RecursionError) as error:
            line = number + getattr(error, "lineno", 1) - 1
            problem = f"not valid JSON ({getattr(error, 'msg', 'too deep')})"
            yield Row(line, "" if is_document else text.strip(), problem=problem)
            continue
        items = _unwrap(content, columns) if is_document or columns.rows else [content]
        for place, item in enumerate(items, 1):
            line = place if is_document else number
            yield (
                (line, item) if isinstance(item, Record) else Row(line, problem="not a JSON object")
            )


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
            true_value(line)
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
            text = line.strip()
            yield Row(number, text, problem=f"{text[:80]!r} is not a sum or a whole program")


def _title_records(lines: Iterable[str]) -> _Records:
    """Reads the lines above a table's header."""
    for number, line in enumerate(lines, 1):
        if _as_example(number, line):
            text, advice = line.strip(), "move it below, or start it with #"
            yield Row(number, text, problem=f"{text[:80]!r} is above the header: {advice}")
        else:
            yield from _skipped(number, line)


def _header(line: str, columns: Columns) -> tuple[list[str], str] | None:
    """The line's cells and their delimiter, if one of them names the program column."""
    for delimiter in ",\t;|":
        cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True))
        if any(cell.strip().lower() in map(str.lower, columns.program) for cell in cells):
            return cells, delimiter
    return None


def _is_unquoted(lines: list[str], header: list[str], delimiter: str, columns: Columns) -> bool:
    """Tells whether lines that a quote seems to join, or to spoil, are really rows of their own.

    A spreadsheet quotes cells between tabs as it does between commas, but most programs never do.
    """

    def is_row(line: str) -> bool:
        record = Record(zip(header, line.split(delimiter), strict=False))
        program = _first(record, columns.program)[1]
        return delimiter in line and not line[0].isspace() and bool(_as_example(0, program))

    is_full = lines[0].count(delimiter) + 1 >= len(header)
    if delimiter not in "\t|" or not (is_full and is_row(lines[0])):
        return False
    return len(lines) == 1 or any(map(is_row, lines[1:]))


def _split_lines(
    lines: Iterable[str], header: list[str], delimiter: str, columns: Columns, line: int
) -> Iterator[tuple[int, list[str]] | Row]:
    """Splits a table's rows into cells. The first row starts on the given line."""
    csv.field_size_limit(sys.maxsize)  # A model's reasoning may be of any length.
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
        if (problem or len(taken) > 1) and _is_unquoted(taken, header, delimiter, columns):
            yield from enumerate((text.rstrip("\n").split(delimiter) for text in taken), line)
        else:
            yield Row(line, taken[0].strip(), problem=problem) if problem else (line, cells)
        line += len(taken)
        taken.clear()


def _table_records(
    lines: Iterable[str], header: list[str], delimiter: str, columns: Columns, first: int
) -> _Records:
    for row in _split_lines(lines, header, delimiter, columns, first):
        if isinstance(row, Row):
            yield row
            continue
        line, cells = row
        if delimiter == "\t":  # Databases and jq escape what spreadsheets quote.
            cells = [c.replace("\\n", "\n").replace("\\t", "\t").replace("\\r", "") for c in cells]
        padded = cells + [""] * len(header)
        if "".join(cells[len(header) :]).strip():
            problem = f"it has {len(cells)} cells, and the header {len(header)}"
            yield Row(line, delimiter.join(cells), problem=problem)
        elif cells != header and ("".join(cells[1:]).strip() or not _BLANK.fullmatch(padded[0])):
            yield line, Record(zip(header, padded, strict=False))
        else:
            yield from _skipped(line, delimiter.join(cells))


def _records(file: TextIO, name: str, columns: Columns) -> _Records:
    head = list(islice(file, _HEAD))
    if _DOCUMENT.match(start := "".join(head)):
        if len(text := start + file.read(MAX_JSON_CHARS)) > MAX_JSON_CHARS:
            raise UserError(f"{name} is too large for one JSON array: write one object a line")
        return _json_records([text], columns, is_document=True)
    lines = chain(head, file)
    for number, line in enumerate(head, 1):
        if line.lstrip().startswith("{"):
            return _json_records(lines, columns, is_document=False)
        below = (_header(o, columns) or _SOLVED.match(o) for o in head[number:] if o != line)
        if (header := _header(line, columns)) and not (_NOTE.match(line) and any(below)):
            if columns.rows:
                raise UserError(f"--rows names an array in a JSON object, and {name} is a table")
            rows = _table_records(islice(lines, number, None), *header, columns, number + 1)
            return chain(_title_records(head[: number - 1]), rows)
    has_no_header = any(_as_example(0, line) for line in head if not line.strip().isdecimal())
    if columns == Columns() and has_no_header:
        return _plain_records(lines)
    forms = f"JSON, sums, or a table with a `{columns.program[0]}` column or one named by {_FLAG}"
    raise UserError(f"{name} has no examples: expected {forms}. It starts {start[:80]!r}.")


def _first(record: Record, paths: Iterable[str]) -> tuple[str, str]:
    """Returns the first of these paths at which a record has text, and that text."""
    for path in paths:
        if (text := record.text(path)) is not None:
            return path, text
    return "", ""


def _is_one(cell: Any) -> bool:
    return not isinstance(cell, list) or (len(cell) == 1 and _is_one(cell[0]))


def _among(records: list[Record]) -> str:
    paths = dict.fromkeys(path for record in records for path in record.contents())
    return f"among {', '.join(paths):.400}"


def _check_columns(records: list[Record], name: str, columns: Columns) -> None:
    def has(path: str) -> bool:
        return any(not isinstance(record.find(path), dict | None) for record in records)

    among = _among(records)
    if not (program := next(filter(has, columns.program), None)):
        raise UserError(f"{name} has no {columns.program[0]!r} {among}: name it with {_FLAG}")
    if len(columns.target) == 1 and not has(columns.target[0]):
        raise UserError(f"{name} has no {columns.target[0]!r} {among}")
    if columns.program != Columns().program:
        return
    cells = {path: cell for record in records for path, cell in record.contents().items()}
    sums = (path for path, cell in cells.items() if isinstance(cell, str) and _as_sum(cell))
    rivals = {*filter(has, columns.program), *sums} - {program, *map(str.lower, columns.answer)}
    if rivals and all(re.fullmatch(r"[\w .-]*", str(own.get(program, ""))) for own in records):
        raise UserError(f"in {name}, {program!r} may hold ids: choose {among} with {_FLAG}")


def _as_row(line: int, record: Record, name: str, columns: Columns) -> Row:
    try:
        path, program = _first(record, columns.program)
        targets = columns.target
        if len(targets) > 1:  # A column with a usual name may be something else, such as a list.
            targets = tuple(key for key in targets if key in record and _is_one(record[key]))
        stated, answer, group = (
            _first(record, paths)[1] for paths in (targets, columns.answer, columns.group)
        )
        more = {key: record.text(key) for key in ("split", "length", "nesting") if key in record}
        if columns.answer:  # A harness keeps the example's own fields together, or as metadata.
            homes = path.rpartition(".")[0], "metadata"
            for size in {"length", "nesting"} - more.keys():
                more[size] = _first(record, (f"{home}.{size}" for home in homes if home))[1] or None
    except UserError as error:
        raise UserError(f"{name}, line {line}: {error}") from None
    filled = {key: text.strip() for key, text in more.items() if text is not None}
    return Row(
        line, program, stated.strip() or None, more=filled, answer=answer, group=group.strip()
    )


def read_rows(file: TextIO, name: str, columns: Columns = Columns()) -> Iterator[Row]:  # noqa: B008
    """Reads a file of examples a row at a time. Its first lines decide the format, not its name."""
    records = _records(file, name, columns)
    head = list(islice(records, _HEAD))
    if sample := [record[1] for record in head if not isinstance(record, Row)]:
        _check_columns(sample, name, columns)
    splits: dict[bool, int] = {}  # The first line with a blank split, and the first with a filled.
    unseen = columns.answer + columns.group  # Any number of failed requests may lack these.
    for record in chain(head, records):
        if isinstance(record, Row):
            yield record
            continue
        row = _as_row(*record, name, columns)
        unseen = tuple(path for path in unseen if record[1].text(path) is None)
        if "split" in row.more:
            splits.setdefault(bool(row.more["split"]), row.line)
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
