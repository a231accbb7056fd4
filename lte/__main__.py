"""The `lte` command: runs the module that its first argument names."""

import importlib
import sys

from lte import cli
from lte.errors import unknown

COMMANDS = {
    "train": "train one model, or resume it",
    "sweep": "train a grid of models, then write its report",
    "report": "draw the figures and tables of a run or a sweep",
    "generate": "print examples as JSON Lines",
    "predict": "show a model's answers to your programs",
    "evaluate": "score a model on a data file or over a grid",
    "export": "write a run's model as one small file",
}


def dispatch(argv: cli.Arguments = None) -> int | None:
    words = list(sys.argv[1:] if argv is None else argv)
    if not words or words[0] in ("-h", "--help"):
        lines = (f"  {name:10}{job}" for name, job in COMMANDS.items())
        print("usage: lte COMMAND [--help] ...", "", *lines, sep="\n")
        return 0 if words else 2
    if words[0] not in COMMANDS:
        raise unknown("command", words[0], COMMANDS)
    module = importlib.import_module("lte.main" if words[0] == "train" else f"lte.{words[0]}")
    return module.main(words[1:])


def main() -> int:
    return cli.run(dispatch)


if __name__ == "__main__":
    sys.exit(main())
