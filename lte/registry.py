"""A table of one kind of part, such as networks, to which users add their own."""

from typing import NoReturn, TypeVar

from lte.errors import UserError, unknown

_Entry = TypeVar("_Entry")


class Registry(dict[str, _Entry]):
    """Entries by name. Asking for a missing one raises an error that suggests another."""

    def __init__(self, kind: str, built_in: dict[str, _Entry]) -> None:
        super().__init__(built_in)
        self.kind, self.built_in = kind, built_in

    def __missing__(self, name: str) -> NoReturn:
        error = unknown(self.kind, name, self)
        raise UserError(f"{error} If a file of yours registers it, add --task_file=FILE.")

    def is_users(self, name: str) -> bool:
        """Tells whether a user has registered an entry under this name."""
        return self.get(name) is not self.built_in.get(name)
