"""`lte COMMAND`, which is also `python -m lte COMMAND`."""

import importlib
import importlib.metadata
import sys

from lte.commands import absl_app
from lte.errors import unknown

COMMANDS = {  # Each one's module, and its job.
    "train": ("lte.main", "train one model, or resume it"),
    "sweep": ("lte.sweep", "train a grid of models, then write its report"),
    "report": ("lte.commands.report", "draw the figures and tables of a run or a sweep"),
    "generate": ("lte.commands.generate", "print examples as JSON Lines"),
    "predict": ("lte.commands.predict", "show a model's answers to your programs"),
    "inspect": ("lte.commands.inspect", "draw what goes on inside a model as it answers"),
    "evaluate": ("lte.commands.evaluate", "score a model on a data file or over a grid"),
    "export": ("lte.commands.export", "write a run's model as one small file"),
}


def _dispatch(words: list[str]) -> int:
    if "--version" in words[:2]:
        print("lte", importlib.metadata.version("lte"))
        return 0
    if not words or words[0] in ("-h", "--help", "--helpfull"):
        lines = (f"  {name:10}{job}" for name, (_, job) in COMMANDS.items())
        print("usage: lte COMMAND [--help] ...", "       lte --version", "", *lines, sep="\n")
        return 0 if words else 2
    if words[0] not in COMMANDS:
        raise unknown("command", words[0], COMMANDS)
    command = importlib.import_module(COMMANDS[words[0]][0])
    sys.argv = [f"lte {words[0]}", *words[1:]]
    return absl_app.run(command.main, command.define_flags, getattr(command, "TAKES_FILES", False))


def main() -> None:
    """Runs the command that the first argument names."""
    sys.exit(absl_app.exit_status(lambda: _dispatch(sys.argv[1:])))


if __name__ == "__main__":
    main()
