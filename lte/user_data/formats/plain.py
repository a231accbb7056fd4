"""Reads lines that have no header over them: sums, short programs, titles and comments."""

import re
from collections.abc import Iterable, Iterator

from lte.errors import UserError
from lte.tasks.language.reading import true_value
from lte.tasks.language.source import PLAIN_SIGNS
from lte.user_data.records import Record
from lte.user_data.rows import Row

Entry = tuple[int, Record] | Row  # What any format gives: a line and its cells, or a whole row.

BLANK = re.compile(r"[\s,;]*(#.*\n?)?")  # Or only a comment.
_SUM = re.compile(  # Such as `12+7=19`, `23+58 _81` or `9*12,108`.
    r'"?(?P<program>(?:print)?[- (]*\d[\d )]*[-+*/%][-+*/%()\d ]*)=? ?"?'
    r'(?:[=_,;|\t] ?"?(?P<target>-?\d+(?:[,. ]\d{3})*(?:\.\d+)?-?)?"?)?[\s,;]*'
)
_ONE_NUMBER = re.compile(r"(?<!\d)\d{1,3},(\d\d,)*\d{3}(?!\d)|\d_\d")  # Such as `1,000`.
_TITLE = re.compile(r"(?!.*(=|\w\(| if .* else\b)).*[^\W\d]{2}")  # Words, and no code.


def skipped(line: str, number: int) -> list[Row]:
    """Marks a line as skipped, unless it is empty."""
    return [Row(number, skipped=line.strip())] if line.strip(",;|\t\r\n ") else []


def as_sum(line: str) -> re.Match | None:
    """Finds the `program` and any `target` of a line that is only a sum."""
    line = re.sub(" +", " ", line.translate(PLAIN_SIGNS))  # Wide padding would be slow to match.
    return _SUM.fullmatch(line.partition("#")[0].strip("$ \n")) if len(line) <= 1000 else None


def as_example(line: str, number: int = 0) -> Row | None:
    """Reads a line if it is a sum, perhaps with its answer, or a whole program."""
    if not (found := as_sum(line)):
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


def read_plain(lines: Iterable[str]) -> Iterator[Row]:
    """Reads an example from each line. Titles may come before the first."""
    has_begun = False
    for number, line in enumerate(lines, 1):
        if row := as_example(line, number):
            has_begun = True
            yield row
        elif BLANK.fullmatch(line) or (not has_begun and _TITLE.match(line)):
            yield from skipped(line, number)
        else:
            text = line.strip()
            yield Row(number, text, problem=f"{text[:80]!r} is not a sum or a whole program")
