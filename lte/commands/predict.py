"""Shows a model's answer to each program beside the true one. Programs are parsed, never run.

Each FILE holds one program, and - is stdin.
"""

import dataclasses
import json
import sys

from lte.commands import console
from lte.commands.flags import Flags
from lte.data.text_files import open_text
from lte.errors import UserError
from lte.log import log
from lte.process import cache_compilations
from lte.tasks.language.parse import MAX_CHARS


def define(flags: Flags) -> None:
    flags.takes_files = True
    flags.add("program", [], "an inline program", "multi_string", short_name="c")
    flags.add("json", False, "print a line of JSON for each program", "bool")
    flags.add_model()


def _text_of(name: str) -> str:
    with open_text(name) as file:
        return file.read(MAX_CHARS + 1)


def main(flags: Flags) -> int:
    cache_compilations()
    model = flags.load_model()

    def show(name: str, text: str | None = None) -> bool:
        """Answers one program, which without a text is in the named file."""
        from lte.inference.predictions import answer_readings

        try:
            reading = model.read(_text_of(name) if text is None else text)
        except UserError as error:
            log.error("error: %s: %s", "stdin" if name == "-" else name, error)
            return False
        [answer] = answer_readings(model, [reading])
        fields = dataclasses.asdict(answer)
        if not model.codec.trace:
            del fields["trace"], fields["steps"]
        print(json.dumps(fields) if flags.json else console.render(answer), flush=True)
        for warning in answer.warnings:
            kind = "unlike the training examples: " if warning in reading.warnings else ""
            log.warning("warning: %s%s", kind, warning)
        return True

    if not (flags.files or flags.program) and sys.stdin.isatty():
        for text in console.prompt(model.task.multiline):
            show("input", text)
        return 0
    shown = [show("--program", text) for text in flags.program]
    shown += [show(name) for name in flags.files or ([] if flags.program else ["-"])]
    return 0 if all(shown) else 2
