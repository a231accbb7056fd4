"""Describes each row of a scored file, as `lte evaluate --predictions` writes it."""

import collections
import dataclasses
import math
from collections.abc import Callable
from typing import Any

from lte.inference.answering.way import Attempt
from lte.inference.extraction import is_right
from lte.inference.outsider import Outsider
from lte.inference.survey import warnings_for
from lte.inference.trained import Model
from lte.user_data.rows import Row
from lte.user_data.truth import CheckedRow

SIGNATURE = (  # Of a file in which every line is just as we write it.
    rb'(?:\{(?:"run": "[^"]*", )?"line": \d+, "program": .*, "correct": \w+, '
    rb'"split": [\w"]+, "scored": \w+\}\n)++\Z'
)


@dataclasses.dataclass(frozen=True)
class Listing:
    """Passes on a description of every row, in the file's order.

    Attributes:
      model: Where the answers come from.
      bad_rows: Fills up as the file is read, which is ahead of the answers.
      on_row: Gets each description.
    """

    model: Model | Outsider
    bad_rows: collections.deque[Row]
    on_row: Callable[[dict[str, Any]], object]

    def add(self, row: CheckedRow, attempt: Attempt, is_scored: bool) -> None:
        """Describes an answered or declined row, after the bad rows above it."""
        self.add_bad_rows(row.line)
        shown = {"line": row.line, "program": row.program, "text": row.text, "target": row.target}
        shown |= {name: size for name, size in row.cell._asdict().items() if size}
        shown |= {"group": row.source.group} if row.source.group else {}
        shown["prediction"], warnings = attempt.prediction, row.warnings
        if attempt.extracted is not None:
            shown["extracted"] = attempt.extracted
            shown["extracted_correct"] = is_right(attempt.extracted, row.target)
        if isinstance(self.model, Model) and not row.declined:
            warnings = [*warnings, *warnings_for(self.model, row.program, attempt)]
        shown |= {"warnings": warnings, "problem": row.declined or None}
        is_correct = attempt.prediction == row.target
        self.on_row(shown | {"correct": is_correct, "split": row.split, "scored": is_scored})

    def add_bad_rows(self, before: float = math.inf) -> None:
        """Describes the bad rows up to a line, or all that are left."""
        while self.bad_rows and (row := self.bad_rows[0]).line < before:
            self.bad_rows.popleft()
            shown = {"line": row.line, "program": row.program, "text": row.program, "target": None}
            shown |= {"prediction": "", "warnings": [], "problem": row.problem}
            self.on_row(shown | {"correct": None, "split": None, "scored": False})
