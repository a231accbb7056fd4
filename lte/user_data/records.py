"""A record is one line of a table, or one JSON object. A name or a JMESPath finds a cell in it."""

import contextlib
import functools
import itertools
import json
from collections.abc import Iterable, Mapping
from typing import Any

import jmespath

from lte.errors import UserError

TWICE = object()  # The cell of a name that a record has twice, with different contents.


class Record(dict[str, Any]):
    """Cells by name, in any case. A cell is text, a list or another record, and a null is empty."""

    def __init__(self, pairs: Iterable[tuple[str, Any]]) -> None:
        for key, cell in pairs:
            name, cell = key.strip().lower(), "" if cell is None else cell
            self[name] = TWICE if name in self and self[name] != cell else cell

    def get(self, name: str, default: Any = None) -> Any:  # JMESPath calls this for each step.
        return super().get(name.strip().lower(), default)

    def find(self, path: str) -> Any:
        """Returns what a column's name or a path leads to, or None."""
        cell = self.get(path)
        try:
            return _compiled(path).search(self) if cell is None and not path.isalpha() else cell
        except jmespath.exceptions.JMESPathError as error:
            raise UserError(f"cannot follow {path!r}: {error!s:.200}") from None

    def text(self, path: str) -> str | None:
        """Returns the text at a path, or in a list of one there. None if there is no text."""
        cell = self.find(path)
        while isinstance(cell, list) and len(cell) < 2:
            cell, path = cell[0] if cell else "", f"{path}[0]"
        if cell is TWICE:
            raise UserError(f"two columns are named {path!r}: rename one")
        if isinstance(cell, list):
            raise UserError(f"{path!r} has {len(cell)} values: name one, as in {path}[0]")
        return None if cell is None or isinstance(cell, dict) else str(cell)

    def first(self, paths: Iterable[str]) -> tuple[str, str]:
        """Returns the first of these paths that leads to text, and that text; or two blanks."""
        for path in paths:
            if (text := self.text(path)) is not None:
                return path, text
        return "", ""

    def contents(self) -> dict[str, Any]:
        """Lists the cells by their paths, with those of each list's first record."""
        found, pending = dict[str, Any](), [("", self)]
        for prefix, record in pending:
            for key, cell in record.items():
                path = (prefix + key)[:500]
                if isinstance(cell, Record):
                    pending.append((f"{path}.", cell))
                    continue
                found[path] = cell
                if is_array_of_records(cell):
                    pending.append((f"{path}[0].", cell[0]))
        return found


@functools.cache
def _compiled(path: str) -> Any:
    """Compiles a JMESPath. A dotted name needs no quotes, even if it is `scores.gpt-3.5`."""
    *parts, last = (json.dumps(part)[1:-1] for part in path.split(".", 8))
    joints = itertools.product(*((f'{part}"."', f"{part}.") for part in parts))
    readings = [f'"{"".join(start)}{last}"' for start in joints]
    with contextlib.suppress(jmespath.exceptions.JMESPathError):
        readings.append(jmespath.compile(path).expression)
    return jmespath.compile(f"not_null({', '.join(readings)})")


def is_array_of_records(cell: Any) -> bool:
    """Tells whether a cell is a list that starts with a record."""
    return isinstance(cell, list) and bool(cell) and isinstance(cell[0], Record)


def as_cell(value: Any) -> Any:
    """Converts a Python value to what a JSON file would give for it."""
    if isinstance(value, Mapping):
        return Record((str(key), as_cell(own)) for key, own in value.items() if own is not None)
    if isinstance(value, list | tuple):
        return [as_cell(own) for own in value]
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
