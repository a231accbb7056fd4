"""Runs a command under `absl.app`, and turns its errors into exit statuses.

A command is a module of this package with `define(flags)` and `main(flags)`.
"""

import importlib
import importlib.metadata
import os
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

from absl import app

from lte.commands.flags import Flags
from lte.errors import UserError, unknown
from lte.process import set_up_logging

COMMANDS = {
    "train": "train one model, or resume it",
    "sweep": "train a grid of models, then write its report",
    "report": "draw the figures and tables of a run or a sweep",
    "generate": "print examples as JSON Lines",
    "predict": "show a model's answers to your programs",
    "evaluate": "score a model on a data file or over a grid",
    "export": "write a run's model as one small file",
}


def _drop_stdout() -> None:
    """If stdout cannot be written, keeps Python from trying again as it exits."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def exit_status(main: Callable[[], int | None]) -> int:
    """Calls `main`. What a user can mend becomes a short message, with no traceback."""
    try:
        status = main() or 0
        sys.stdout.flush()
        return status
    except KeyboardInterrupt as interrupt:
        print(f"\ninterrupted: {interrupt}".removesuffix(": "), file=sys.stderr)
        return getattr(interrupt, "exit_status", 130)
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        _drop_stdout()
        return 141
    except (UserError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        _drop_stdout()
        return 2
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and "RESOURCE_EXHAUSTED" not in str(error):
            raise
        print("error: out of memory: use a smaller model, batch or --width", file=sys.stderr)
        return 2


def dispatch(words: Sequence[str]) -> int | None:
    """Does what `lte WORDS...` asks. As always under absl, a command ends in `SystemExit`."""
    if "--version" in words[:2]:
        print("lte", importlib.metadata.version("lte"))
        return 0
    if not words or words[0] in ("-h", "--help", "--helpfull"):
        lines = (f"  {name:10}{job}" for name, job in COMMANDS.items())
        print("usage: lte COMMAND [--help] ...", "       lte --version", "", *lines, sep="\n")
        return 0 if words else 2
    if words[0] not in COMMANDS:
        raise unknown("command", words[0], COMMANDS)
    command = importlib.import_module(f"lte.commands.{words[0]}")
    flags = Flags(f"lte {words[0]}", command.__doc__ or "")
    command.define(flags)

    def main(parsed: Flags) -> int:
        set_up_logging(parsed.verbosity)
        return exit_status(lambda: command.main(parsed))

    return app.run(main, list(words), flags_parser=flags.parse)


def run(*words: str) -> NoReturn:
    """Dispatches these words, followed by the process's arguments, and exits."""
    sys.exit(exit_status(lambda: dispatch([*words, *sys.argv[1:]])))
