"""Finds the answer in a language model's reply, for `extracted_match`."""

import re
from decimal import Decimal

from lte.errors import UserError

_THOUGHT = re.compile(r"<think>.*?(?:</think>|\Z)", re.DOTALL)
_BOXED = re.compile(r"\\boxed *\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+)\}")
# How LaTeX and typography write a separator, a minus sign and a fraction, and what they put around.
_SPELLINGS = {
    r"(?<=\d)(\{,\}|,?\\[,!]|['’_\u00a0\u2009\u202f])(?=\d)": ",",
    r"[−–]": "-",
    r"\}\{": "/",
    r"\\[dt]?frac\{|(?<=\^)\{|\\?\$": "",
}
# All that belongs to one number, so that no part of `12.5`, `3/4` or `2^5` is taken for the answer.
_NUMBER = re.compile(
    r"(?:(?<![\w)])-)?(?:(?<![\w.])\.)?\d+(?:(?:[.,/]|\^-?|[eE][-+]?)\d+)*", re.ASCII
)
_GROUPED = re.compile(r"-?\d{1,3}(,\d{2,3})*,\d{3}(\.\d+)?")
_DECIMAL = re.compile(r"-?\d+(\.\d+)?(?P<exponent>[eE][-+]?\d{1,4})?")


def compile_rule(rule: str) -> re.Pattern:
    """Compiles a user's own rule for the answer."""
    try:
        return re.compile(rule)
    except re.error as error:
        raise UserError(f"--extract is not a regular expression: {error}") from None


def extract(reply: str, rule: re.Pattern | None = None) -> str:
    """Returns the number that a reply gives as its answer, or "" if it has none.

    That is the last number in its last `\\boxed{}`, or else its last number. What is in a `<think>`
    block does not count, and a block may lack either tag. With a `rule`, it is the last number in
    the rule's last match, or in the first group of that match that holds any text.
    """
    if rule:
        matches = list(rule.finditer(reply))
        part = next(filter(None, matches[-1].groups() or [matches[-1][0]]), "") if matches else ""
    else:
        said = _THOUGHT.sub(" ", reply).rpartition("</think>")[2]
        part = [said, *_BOXED.findall(said)][-1]
    for spelling, plain in _SPELLINGS.items():
        part = re.sub(spelling, plain, part)
    number = ["", *_NUMBER.findall(part)][-1]
    return number.replace(",", "") if _GROUPED.fullmatch(number) else number


def is_right(number: str, target: str) -> bool:
    """Tells whether an extracted number has just the target's value, as `42.0` and `2e+16` may."""
    if re.fullmatch(r"-?[1-9]\d*|0", target) and _DECIMAL.fullmatch(number):
        return Decimal(number) == Decimal(target)
    return number == target  # Memorized digits keep their zeros.


def is_rounded(number: str, target: str) -> bool:
    """Tells whether a wrong number is the target in scientific notation, cut short."""
    found = _DECIMAL.fullmatch(number)
    if not (found and found["exponent"] and _DECIMAL.fullmatch(target)):
        return False
    return 0 < 200 * abs(Decimal(number) - Decimal(target)) <= abs(Decimal(target))
