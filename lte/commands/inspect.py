"""Draws the gates, cells and attention of a model as it answers one program.

lte inspect [FILE] --output=NAME: the file holds the program, and - is stdin.
"""

from pathlib import Path

from absl import flags

import lte
from lte.commands.flags import define_model, model_from_flags
from lte.commands.predict import text_of
from lte.errors import UserError
from lte.log import log

FLAGS = flags.FLAGS
TAKES_FILES = True


def define_flags() -> None:
    flags.DEFINE_multi_string("program", [], "An inline program; also -c.", short_name="c")
    flags.DEFINE_string("output", "inspection.html", "The file to write: .html, .png or .pdf.")
    flags.DEFINE_string("answer", None, "An answer to feed the model in place of its own.")
    flags.DEFINE_list("arrays", [], "A figure's panels, such as lstm_0/forget,attention_1.")
    define_model()


def main(argv: list[str]) -> None:
    from lte.inspection.inspection import check_suffix

    check_suffix(Path(FLAGS.output).suffix)
    if len(FLAGS.program) + len(argv[1:]) > 1:
        raise UserError("inspect draws one program at a time")
    model = model_from_flags()
    name = "--program" if FLAGS.program else (argv[1:] or ["-"])[0]
    try:
        program = FLAGS.program[0] if FLAGS.program else text_of(name)
        inspection = lte.inspect_program(model, program, FLAGS.answer)
    except UserError as error:
        raise UserError(f"{'stdin' if name == '-' else name}: {error}") from None
    inspection.save(FLAGS.output, FLAGS.arrays)
    for warning in inspection.prediction.warnings:
        log.warning("warning: %s", warning)
    print(FLAGS.output)
