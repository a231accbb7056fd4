"""Shows a model's answer to each program beside the true one. Programs are parsed, never run."""

import dataclasses
import json
import sys

import lte
from lte import cli
from lte.errors import UserError
from lte.language.parse import MAX_CHARS
from lte.language.reading import read
from lte.log import log
from lte.probing import console
from lte.probing.text_files import open_text
from lte.process import set_up_process


def _parser() -> cli.Parser:
    parser = cli.Parser("predict", __doc__)
    parser.add_argument("files", nargs="*", metavar="FILE", help="one program each; - is stdin")
    parser.add_argument(
        "-c", "--program", action="append", default=[], metavar="TEXT", help="an inline program"
    )
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each program")
    parser.add_model()
    return parser


def _text_of(name: str) -> str:
    with open_text(name) as file:
        return file.read(MAX_CHARS + 1)


def main(argv: cli.Arguments = None) -> int:
    given = _parser().parse(argv)
    set_up_process()
    model = lte.load_model(given.workdir, given.best)

    def show(name: str, text: str | None = None) -> bool:
        """Answers one program, which without a text is in the named file."""
        from lte.probing.predict import answer_readings

        try:
            reading = read(_text_of(name) if text is None else text, model.config.task)
        except UserError as error:
            log.error("error: %s: %s", "stdin" if name == "-" else name, error)
            return False
        [answer] = answer_readings(model, [reading])
        print(
            json.dumps(dataclasses.asdict(answer)) if given.json else console.render(answer),
            flush=True,
        )
        for warning in answer.warnings:
            log.warning("warning: unlike the training examples: %s", warning)
        return True

    if not (given.files or given.program) and sys.stdin.isatty():
        for text in console.prompt(model.config.task.name):
            show("input", text)
        return 0
    shown = [show("--program", text) for text in given.program]
    shown += [show(name) for name in given.files or ["-"] * (not given.program)]
    return 0 if all(shown) else 2


if __name__ == "__main__":
    sys.exit(cli.run(main))
