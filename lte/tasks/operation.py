"""A user's own operation of the program task."""

import dataclasses
import string
from collections.abc import Callable

from lte.errors import UserError


@dataclasses.dataclass(frozen=True)
class Operation:
    """An expression, and its value.

    Attributes:
      template: Its text, such as `({A}%{k})`. `{A}` to `{D}` are operands, of which the expression
        so far takes one, and `{k}` is a small number.
      value: Takes those names as Python integers, and returns the expression's value.
    """

    template: str
    value: Callable[..., int]

    def __post_init__(self) -> None:
        if not self.operands or not set(self.slots) <= set("ABCDk"):
            raise UserError(f"{self.template!r} needs {{A}}, and may have {{B}} to {{D}} and {{k}}")
        if len(set(self.slots)) < len(self.slots):
            raise UserError(f"{self.template!r} may use each of its names only once")
        if not self.fixed_text.isascii() or set(self.fixed_text) & set("@.\0"):
            raise UserError(f"{self.template!r} must be ASCII, without '@' and '.'")

    @property
    def parts(self) -> list[tuple[str, str | None]]:
        """Each piece of fixed text, and the name that follows it."""
        return [(text, name) for text, name, _, _ in string.Formatter().parse(self.template)]

    @property
    def slots(self) -> list[str]:
        return [name for _, name in self.parts if name is not None]

    @property
    def operands(self) -> list[str]:
        return [name for name in self.slots if name != "k"]

    @property
    def fixed_text(self) -> str:
        return "".join(text for text, _ in self.parts)
