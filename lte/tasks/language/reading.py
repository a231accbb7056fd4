"""Turns a user's text into what a model reads, and says what kind of program it is."""

import math
import re
from typing import NamedTuple

from lte.errors import UserError
from lte.tasks.language.parse import MAX_CHARS, parse
from lte.tasks.language.spell import Spelling


class Reading(NamedTuple):
    """A user's text, made ready for a model."""

    program: str  # In the generator's spelling.
    target: str | None  # The true answer, or None if it cannot be worked out.
    warnings: list[str]  # How it is unlike the training examples.


def read_verbatim(text: str, trained: tuple[int, int]) -> Reading:
    """Passes a text on as it stands, with no true answer."""
    if not 0 < len(text.strip()) <= MAX_CHARS:
        raise UserError(f"a program must have 1 to {MAX_CHARS:,} characters")
    return Reading(text.strip().replace("\r\n", "\n"), None, [])


def read_python(
    text: str, trained: tuple[int, int], free: bool = False, max_multiplier: int = 0
) -> Reading:
    """Respells Python, and says how it is unlike the `trained` difficulty's programs."""
    program = parse(text, literal=free)
    spelling = Spelling(program, free)
    warnings = spelling.surprises(*trained, max_multiplier)
    return Reading(spelling.as_program(), str(program.printed.value), warnings)


def read_foreign(text: str, task: str) -> Reading:
    """Python, for a model that was trained on something else."""
    warning = f"it is from another task; the model was trained on {task} only"
    return read_python(text, (1, 1))._replace(warnings=[warning])


def operations(program: str, free: bool = False) -> list[str]:
    """Names the kinds of operation in a program that is in the generator's spelling.

    The paper's assignment comes with a sum, which does not count apart. A `free` program's does not
    come with one.
    """
    if not program.endswith(")") or "print(" not in program:
        return []
    assigns, sums = program.count(";"), len(re.findall(r"[\w)][-+](?!=)", program))
    present = {
        "add or subtract": sums > (0 if free else assigns),
        "multiply": "*" in program,
        "assign": assigns,
        "loop": "for x" in program,
        "conditional": " if " in program,
    }
    return [name for name, count in present.items() if count] or ["identity"]


def place_values(target: str) -> list[tuple[float, str]]:
    """For each character of a number: where it sorts, and the name of its place."""
    powers = range(len(target) - 1, -1, -1)
    return [
        (-math.inf, "sign") if char == "-" else (-power, f"10^{power}")
        for char, power in zip(target, powers, strict=True)
    ]
