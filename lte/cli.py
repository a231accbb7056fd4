"""What the commands share: parsing, config overrides, and turning errors into exit statuses."""

import argparse
import os
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

from ml_collections import ConfigDict

from lte.config import load_config
from lte.errors import UserError, unknown

Arguments = Sequence[str] | None
_OVERRIDE = "--config."


class Parser(argparse.ArgumentParser):
    """A parser whose errors are short, and that knows `--config.KEY=VALUE`."""

    def __init__(self, command: str, description: str | None) -> None:
        super().__init__(prog=f"lte {command}", description=description, allow_abbrev=False)
        self._overrides: dict[str, str] = {}

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}. See {self.prog} --help")

    def add_config(self, example: str) -> None:
        self.add_argument(
            "--config", required=True, metavar="FILE[:PRESET]",
            help=f"a config file or a bundled one's name, such as {example}",
        )  # fmt: skip
        self.epilog = (
            "Override any key with --config.KEY=VALUE, as in --config.model.hidden_size=64. "
            "docs/config.md lists the keys."
        )

    def add_model(self) -> None:
        self.add_argument(
            "--workdir", metavar="MODEL",
            help="a run folder, an exported file, or a bundled model: program (default), addition",
        )  # fmt: skip
        self.add_argument(
            "--best", action="store_true",
            help="use the run's checkpoint that was best on validation data, not its latest",
        )  # fmt: skip
        self.add_argument(
            "--task_file", metavar="FILE",
            help="for a model of your own task: the config file that registers the task",
        )  # fmt: skip

    def parse(self, argv: Arguments) -> argparse.Namespace:
        words, rest = list(sys.argv[1:] if argv is None else argv), []
        while words:
            word = words.pop(0)
            if self.epilog and word.startswith(_OVERRIDE):
                key, equals, value = word.removeprefix(_OVERRIDE).partition("=")
                if not equals:
                    value = words.pop(0) if words and not words[0].startswith("--") else "true"
                self._overrides[key] = value
            elif word.startswith("--") and word != "--" and "--" not in rest:
                if (flag := word.partition("=")[0]) not in self._option_string_actions:
                    raise unknown("flag", flag, (f for f in self._option_string_actions if f[2:]))
                rest.append(word)
            else:
                rest.append(word)
        arguments = self.parse_intermixed_args(rest)
        if getattr(arguments, "task_file", None):
            load_config(arguments.task_file)
        return arguments

    def config(self, arguments: argparse.Namespace) -> ConfigDict:
        return load_config(arguments.config, self._overrides)


def _drop_stdout() -> None:
    """If stdout cannot be written, keeps Python from trying again as it exits."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def run(main: Callable[[Arguments], int | None], argv: Arguments = None) -> int:
    """Runs a command and returns its exit status."""
    try:
        status = main(argv) or 0
        sys.stdout.flush()
        return status
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt as interrupt:
        print(f"\ninterrupted{': ' * bool(str(interrupt))}{interrupt}", file=sys.stderr)
        return getattr(interrupt, "exit_status", 130)
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        _drop_stdout()
        return 141
    except OSError as error:
        print(f"error: {error}", file=sys.stderr)
        _drop_stdout()
        return 2
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and "RESOURCE_EXHAUSTED" not in str(error):
            raise
        print("error: out of memory: use a smaller model, batch or --width", file=sys.stderr)
        return 2
