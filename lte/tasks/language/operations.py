"""The table of operations. Each is one entry: a template for its text, and its value.

The generators write an operation from its template, the parser knows it by that template, and the
alphabet gains its characters. Scores are broken down by its label.
"""

import ast
import dataclasses
import functools
import string
from collections.abc import Callable, Sequence

from lte.errors import UserError
from lte.log import log
from lte.registry import Registry


@dataclasses.dataclass(frozen=True, eq=False)
class Operation:
    """An expression, and its value.

    Attributes:
      template: Its text, such as `({A}%{k})`. `{A}` to `{D}` are operands, of which the expression
        so far takes one, and `{k}` is a small number. `{v}` is a new variable, which the lines
        before the last one set.
      value: Takes the operands and `k` by name, as integers, and returns the expression's value.
      twin: Another form with the same operands, which is drawn half of the time.
      label: What its scores are listed under; by default, its name.
      ties: Whether `A` and `B` are made equal half of the time, which chance all but never does.
      signed: Whether `k` may be negative, in programs that have negative literals.
      order: The order in which the operands are drawn, if not that of the text.
      on_arrays: Whether `value` also takes arrays, and never grows faster than a loop's.
    """

    template: str
    value: Callable[..., int]
    twin: "Operation | None" = None
    label: str = ""
    ties: bool = False
    order: str = ""
    on_arrays: bool = False
    signed: bool = False

    def __post_init__(self) -> None:
        if not set(self.slots) - {"k"} or not set(self.slots) <= set("ABCDk"):
            raise UserError(f"{self.template!r} needs {{A}}, and may have {{B}} to {{D}} and {{k}}")
        if len(set(self.slots)) < len(self.slots):
            raise UserError(f"{self.template!r} may use each of its names only once")
        if not self.fixed_text.isascii() or set(self.fixed_text) & set("@.\0"):
            raise UserError(f"{self.template!r} must be ASCII, without '@' and '.'")
        if self.twin and set(self.twin.slots) != set(self.slots):
            raise UserError(f"the twin of {self.template!r} must have the same operands")
        if self.ties and not {"A", "B"} <= set(self.slots):
            raise UserError(f"{self.template!r} needs {{A}} and {{B}} for ties")
        if self.order and sorted(self.order) != sorted(set(self.slots) - {"k"}):
            raise UserError(f"the order of {self.template!r} must name each operand once")

    @functools.cached_property
    def parts(self) -> list[tuple[str, str | None]]:
        """Each piece of fixed text, and the name that follows it."""
        return [(text, name) for text, name, _, _ in string.Formatter().parse(self.template)]

    @functools.cached_property
    def slots(self) -> list[str]:
        """The names that `value` takes, in the order of the text."""
        return [name for _, name in self.parts if name not in (None, "v")]  # type: ignore[misc]

    @functools.cached_property
    def fixed_text(self) -> str:
        return "".join(text for text, _ in self.parts)

    @functools.cached_property
    def symbol(self) -> str:
        """Its sign, such as `+`, or that of a conditional's test."""
        return self.fixed_text.removeprefix("( if ").removesuffix(" else )").strip("()")

    @functools.cached_property
    def forms(self) -> tuple["Operation", ...]:
        """Itself, and any twin."""
        shared = {"label": self.label, "on_arrays": self.on_arrays}
        return (self, dataclasses.replace(self.twin, **shared)) if self.twin else (self,)  # type: ignore[arg-type]

    @functools.cached_property
    def pattern(self) -> ast.expr | None:
        """Its syntax, with slots such as `_A`. Only a call or a bracketed text has one."""
        try:  # An attribute binds to the whole text only if nothing beside it could split it.
            whole = ast.parse(self.spell([f"_{slot}" for slot in self.slots]) + ".x", mode="eval")
        except SyntaxError:
            return None
        inner = whole.body.value if isinstance(whole.body, ast.Attribute) else None
        return None if isinstance(inner, ast.Name) else inner

    @property
    def is_choice(self) -> bool:
        """Whether it is a conditional, which picks `C` or `D` by a test of `A` and `B`."""
        return isinstance(self.pattern, ast.IfExp) and self.slots == [*"CABD"]

    def spell(self, operands: Sequence[str]) -> str:
        """Writes the operation around its operands' texts."""
        if "**" in self.template:  # That binds more tightly than a literal's minus sign.
            operands = [f"({text})" if text[0] == "-" else text for text in operands]
        return self.template.format(v="v", **dict(zip(self.slots, operands, strict=True)))

    def apply(self, operands: Sequence[int]) -> int:
        """Returns the value for these operands. A `UserError` says why, if there is none."""
        try:
            value = self.value(**dict(zip(self.slots, operands, strict=True)))
            if value == int(value):
                return int(value)
            problem = f"gives {value!r}, which is not a whole number"
        except ZeroDivisionError as error:
            raise UserError(f"{self._applied(operands)} divides by zero") from error
        except Exception as error:  # It may be a user's code, and raise anything.
            problem = f"failed: {type(error).__name__}: {error}"
        raise UserError(f"{self._applied(operands)} {problem}")

    def _applied(self, operands: Sequence[int]) -> str:
        return f"operation {self.label!r} in {self.spell([*map(str, operands)]):.80}"


def _named(operations: dict[str, Operation], **fields: bool) -> dict[str, Operation]:
    return {
        name: dataclasses.replace(own, label=own.label or name, **fields)  # type: ignore[arg-type]
        for name, own in operations.items()
    }


_LOOP = "{v}={A}\nfor x in range({k}):{v}%s={B}\n{v}"
THE_PAPERS = _named({
    "add": Operation(
        "({A}+{B})", lambda A, B: A + B,
        Operation("({A}-{B})", lambda A, B: A - B), label="add or subtract",
    ),
    "multiply": Operation(
        "({A}*{k})", lambda A, k: A * k,
        Operation("({k}*{A})", lambda A, k: k * A),
    ),
    "identity": Operation("{A}", lambda A: A),
    "assign": Operation(
        "{v}={A};\n({v}+{B})", lambda A, B: A + B,
        Operation("{v}={A};\n({v}-{B})", lambda A, B: A - B),
    ),
    "loop": Operation(
        _LOOP % "+", lambda A, B, k: A + k * B,
        Operation(_LOOP % "-", lambda A, B, k: A - k * B),
    ),
    "conditional": Operation(
        "({C} if {A}>{B} else {D})", lambda A, B, C, D: D + (A > B) * (C - D),
        Operation("({C} if {A}<{B} else {D})", lambda A, B, C, D: D + (A < B) * (C - D)),
        order="ABCD",
    ),
}, on_arrays=True)  # fmt: skip
OPERATIONS = Registry("operation", THE_PAPERS | _named({
    "floor_divide": Operation("({A}//{k})", lambda A, k: A // k),
    "remainder": Operation("({A}%{k})", lambda A, k: A % k),
    "max": Operation("max({A},{B})", lambda A, B: max(A, B)),
    "min": Operation("min({A},{B})", lambda A, B: min(A, B)),
    "abs": Operation("abs({A})", lambda A: abs(A)),
    "equal": Operation(
        "({C} if {A}=={B} else {D})", lambda A, B, C, D: C if A == B else D,
        Operation("({C} if {A}!={B} else {D})", lambda A, B, C, D: C if A != B else D),
        ties=True,
    ),
    "divide": Operation(
        "({A}//{k})", lambda A, k: A // k,
        Operation("({A}%{k})", lambda A, k: A % k), signed=True,
    ),
}))  # fmt: skip


def register_operation(name: str, operation: Operation) -> None:
    """Makes an operation available in `task.operations`. It is drawn only where that names it."""
    if not name.isidentifier() or name in THE_PAPERS:
        raise UserError(f"an operation needs a plain name of its own, not {name!r}")
    OPERATIONS.update(_named({name: operation}))
    if not all(form.pattern for form in operation.forms):
        log.warning(
            "warning: operation %r is not a call or a bracketed expression in Python, so the "
            "parser has no rule for it. Predict and evaluate have a true value for it only if it "
            "is made of operations that the parser knows.", name,
        )  # fmt: skip
