"""The error that a user can fix, and the hints that go with it."""

import difflib
from collections.abc import Iterable


class UserError(ValueError):
    """A mistake in the input. Commands print the message alone and exit with status 2."""


def unknown(kind: str, name: str, valid: Iterable[str]) -> UserError:
    """An error for a name that does not exist, which suggests the nearest one that does."""
    names = sorted(valid)
    message = f"unknown {kind} {name!r}."
    for nearest in difflib.get_close_matches(name, names, n=1, cutoff=0.0):
        message += f" Did you mean {nearest!r}?"
    if 0 < len(names) <= 10:
        message += f" Choices: {', '.join(names)}."
    return UserError(message)
