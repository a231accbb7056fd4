"""Turns a user's text into what a given model reads."""

import re
from typing import NamedTuple

from lte.config.schema import TaskConfig
from lte.errors import UserError
from lte.language.parse import MAX_CHARS, parse
from lte.language.spell import Spelling


class Reading(NamedTuple):
    program: str  # In the generator's spelling.
    target: str | None  # None for a user's own task, whose language we do not know.
    warnings: list[str]  # How it is unlike the training examples.


def read(text: str, task: TaskConfig) -> Reading:
    """Rewrites a program for a model of this task, and works out what it prints."""
    bare = text.strip()
    if task.name not in ("program", "addition", "memorize"):
        if not 0 < len(bare) <= MAX_CHARS:
            raise UserError(f"a program must have 1 to {MAX_CHARS:,} characters")
        return Reading(bare.replace("\r\n", "\n"), None, [])
    if task.name == "memorize" and re.fullmatch(f"[0-9]{{1,{MAX_CHARS}}}", bare):
        warning = f"it has {len(bare)} digits; training went up to length {task.length}"
        return Reading(bare, bare, [warning] * (len(bare) > task.length))
    program = parse(text)
    spelling, target = Spelling(program), str(program.printed.value)
    addition = spelling.as_addition() if task.name == "addition" else None
    if addition or task.name == "program":
        return Reading(addition or spelling.as_program(), target, spelling.surprises(task.target))
    warning = f"it is from another task; the model was trained on {task.name} only"
    return Reading(spelling.as_program(), target, [warning])


def operations(program: str) -> list[str]:
    """The kinds of operation in a program that is in the generator's spelling."""
    if not program.endswith(")") or "print(" not in program:
        return []
    assigns, loops = program.count(";"), program.count("for x")
    present = {
        "add or subtract": program.count("+") + program.count("-") > assigns + loops,
        "multiply": "*" in program,
        "assign": assigns,
        "loop": loops,
        "conditional": " if " in program,
    }
    return [name for name, count in present.items() if count] or ["identity"]
