"""The error that a user can fix, and the hints that go with it."""

import difflib
import re
from collections.abc import Iterable


class UserError(ValueError):
    """A mistake in the input. Commands print the message alone and exit with status 2."""


def _closeness(name: str, other: str) -> float:
    """Sharing a section, a folder or leading dashes does not make two names alike."""
    ends = (separator.end() for separator in re.finditer("[./-]", name))
    shared = max((end for end in ends if other.startswith(name[:end])), default=0)
    return difflib.SequenceMatcher(None, name[shared:], other[shared:]).ratio()


def unknown(kind: str, name: str, valid: Iterable[str]) -> UserError:
    """An error for a name that does not exist, which suggests a close one that does."""
    names = sorted(valid)
    message = f"unknown {kind} {name!r}."
    close = [other for other in names if _closeness(name, other) > 0.65]
    for nearest in difflib.get_close_matches(name, close, n=1, cutoff=0):
        message += f" Did you mean {nearest!r}?"
    if 0 < len(names) <= 12:
        message += f" Choices: {', '.join(names)}."
    return UserError(message)
