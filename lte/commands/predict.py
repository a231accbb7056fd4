"""Shows a model's answer to each program beside the true one. Programs are parsed, never run.

lte predict [FILE...]: each file holds one program, and - is stdin.
"""

import dataclasses
import gc
import json
import sys

from absl import flags

from lte.commands import console
from lte.commands.flags import define_model, model_from_flags
from lte.errors import UserError
from lte.log import log
from lte.tasks.language.source import MAX_CHARS
from lte.user_data.text_files import open_text

FLAGS = flags.FLAGS
TAKES_FILES = True


def define_flags() -> None:
    flags.DEFINE_multi_string("program", [], "An inline program; also -c.", short_name="c")
    flags.DEFINE_bool("json", False, "Print a line of JSON for each program.")
    define_model()


def text_of(name: str) -> str:
    """Reads a program's file, or as much of it as shows that it is too long."""
    with open_text(name) as file:
        return file.read(MAX_CHARS + 1)


def main(argv: list[str]) -> int:
    gc.set_threshold(200_000)  # Importing and tracing make many objects, and little garbage.
    model, names = model_from_flags(), argv[1:]

    def show(name: str, text: str | None = None) -> bool:
        """Answers one program, which without a text is in the named file."""
        from lte.inference.predictions import answer_readings

        try:
            reading = model.read(text_of(name) if text is None else text)
        except UserError as error:
            log.error("error: %s: %s", "stdin" if name == "-" else name, error)
            return False
        [answer] = answer_readings(model, [reading])
        fields = dataclasses.asdict(answer)
        for name in {"trace", "steps"}.difference(model.way.shows):
            del fields[name]
        print(json.dumps(fields) if FLAGS.json else answer, flush=True)
        for warning in answer.warnings:
            kind = "unlike the training examples: " if warning in reading.warnings else ""
            log.warning("warning: %s%s", kind, warning)
        return True

    if not (names or FLAGS.program) and sys.stdin.isatty():
        for text in console.prompt(model.task.multiline):
            show("input", text)
        return 0
    shown = [show("--program", text) for text in FLAGS.program]
    shown += [show(name) for name in names or ([] if FLAGS.program else ["-"])]
    return 0 if all(shown) else 2
