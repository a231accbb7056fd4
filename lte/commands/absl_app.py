"""Runs a program under `absl.app`, with short help and with errors that have no traceback."""

import functools
import os
import sys
from collections.abc import Callable
from typing import NoReturn, cast

from absl import app, flags

from lte.commands.flags import ConfigFlag
from lte.config import load_config
from lte.errors import UserError, unknown
from lte.process import cache_compilations, set_up_logging

FLAGS = flags.FLAGS


def _drop_stdout() -> None:
    """If stdout cannot be written, keeps Python from trying again as it exits."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def exit_status(main: Callable[[], int | None]) -> int:
    """Calls `main`, and returns its exit status. What a user can mend becomes a short message."""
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
        message = str(error)
    except (MemoryError, RuntimeError) as error:
        if "Unable to initialize backend" in str(error):
            message = f"the accelerator is busy or missing. JAX says: {error}"
        elif isinstance(error, MemoryError) or "RESOURCE_EXHAUSTED" in str(error):
            message = "out of memory: use a smaller model, batch or --width"
        else:
            raise
    print(f"error: {message}", file=sys.stderr)
    _drop_stdout()
    return 2


def _parse(argv: list[str], own: list[str], description: str) -> list[str]:
    """Parses the flags, and returns the other arguments. `own` are those that --help shows."""
    try:
        words = FLAGS.read_flags_from_files(argv[1:])
        if "config" in own:
            words = cast(ConfigFlag, FLAGS["config"]).take_overrides(words)
        if {"-h", "--help", "--helpshort"} & set(words):
            lines = (f"--{name}: {FLAGS[name].help}" for name in own)
            text = "\n".join(flags.text_wrap(line, 100, "      ", "  ") for line in lines)
            print(description.strip(), text, "--helpfull adds absl's and JAX's flags.", sep="\n\n")
            sys.exit(0)
        if any(word.startswith(("--jax", "--nojax", "--helpfull")) for word in words):
            import jax  # Slow to import, and some commands never need it.

            jax.config.config_with_absl()
        if "--helpfull" in words:
            print(FLAGS.get_help())
            sys.exit(0)
        return FLAGS([argv[0], *words])
    except flags.UnrecognizedFlagError as error:
        names = [f"--{name}" for name in (*own, "flagfile", "helpfull", "verbosity")]
        raise unknown("flag", f"--{error.flagname}", names) from None
    except flags.Error as error:
        raise UserError(f"{str(error).strip().removesuffix('.')}. See --help") from None


def run(
    main: Callable[[list[str]], int | None],
    define_flags: Callable[[], None] = lambda: None,
    takes_arguments: bool = False,
) -> NoReturn:
    """Is `absl.app.run(main)`, for the flags that `define_flags` defines.

    `main` gets the program's name, and then any arguments that are not flags.
    """
    before = set(FLAGS)
    define_flags()
    own = list(dict.fromkeys(FLAGS[name].name for name in FLAGS if name not in before))
    description = sys.modules[main.__module__].__doc__ or ""

    def start(argv: list[str]) -> int | None:
        if argv[1:] and not takes_arguments:
            raise UserError(f"unrecognized arguments: {' '.join(argv[1:])}. See --help")
        set_up_logging(FLAGS.verbosity if FLAGS["verbosity"].present else None)
        for name in (name for name in FLAGS if name.startswith("jax_") and FLAGS[name].present):
            value = FLAGS[name].value
            os.environ[name.upper()] = str(getattr(value, "value", value))  # For workers.
        cache_compilations()
        for file in FLAGS.task_file if "task_file" in own else ():
            load_config(file)
        return main(argv)

    def launch() -> NoReturn:
        parse = functools.partial(_parse, own=own, description=description)
        app.run(lambda argv: exit_status(lambda: start(argv)), flags_parser=parse)

    sys.exit(exit_status(launch))
