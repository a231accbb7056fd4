"""The prompt at which a user types programs."""

import contextlib
import re
import sys
from collections.abc import Iterator


def prompt(multiline: bool) -> Iterator[str]:
    """The programs that the user types, until Ctrl-D."""
    with contextlib.suppress(ImportError):
        import readline  # noqa: F401  Gives `input` line editing and history.
    print(
        "Type a sum, or a program up to print(...) or an empty line. Ctrl-D quits.", file=sys.stderr
    )
    lines: list[str] = []
    while True:
        try:
            line = input("... " if lines else ">>> ")
        except EOFError:
            print(file=sys.stderr)
            return
        except KeyboardInterrupt:
            print(file=sys.stderr)
            lines = []
            continue
        lines += [line] if line.strip() else []
        prints = re.match(r"(?!if\b|else\b)(\S.*)?\bprint\s*\(.*\)", line)
        is_sum = len(lines) == 1 and re.fullmatch(r"[-+*/%()\d\s]+=?", line)
        if lines and (prints or is_sum or not line.strip() or not multiline):
            yield "\n".join(lines)
            lines = []
