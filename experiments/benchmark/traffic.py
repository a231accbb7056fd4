"""A model of the memory traffic of one training step, read from XLA's compiled text.

A kernel costs the size of its operands and results. In a scan, an array that holds all the time
steps costs one of them. SOAP's refresh, which is behind a condition, is left out, and so are the
cache and the cost of launching a kernel.
"""

import math
import re
from typing import NamedTuple

_LAUNCHED = ("fusion", "fusion-start", "custom-call", "copy", "transpose", "dot", "sort")
_LINE = re.compile(
    r"^\s+(?:ROOT )?(?P<name>%\S+) = (?P<type>.+?) "
    r"(?P<op>[a-z-]+)\((?P<inputs>[^)]*)\)(?P<rest>.*)",
    re.MULTILINE,
)
_ARRAY = re.compile(r"[a-z]+(\d*)\[([\d,]*)\]")


class Traffic(NamedTuple):
    kernels: int
    bytes: float
    in_scans: list[int]  # The kernels of one time step, for each layer and direction.


def _bytes(types: str, window: int | None) -> float:
    total = 0.0
    for bits, listed in _ARRAY.findall(types):
        shape = [int(size) for size in listed.split(",") if size]
        share = 1 / window if window and len(shape) > 2 and window in shape[:2] else 1
        total += share * math.prod(shape) * int(bits or 8) / 8
    return total


def traffic(text: str, window: int, unroll: int = 1, passes: int = 1) -> Traffic:
    """Counts a program's kernels, and the bytes that they move.

    Args:
      text: The compiled program.
      window: The length of its scans.
      unroll: The time steps in each pass of one.
      passes: Of a loop whose count is not known until it runs.
    """
    blocks = dict(re.findall(r"^(ENTRY|%\S+) [^\n]*\{\n(.*?)^\}", text, re.MULTILINE | re.DOTALL))

    def of(block: str, in_scan: bool) -> Traffic:
        lines = list(_LINE.finditer(blocks[block]))
        types = {line["name"]: line["type"] for line in lines}
        kernels, moved, in_scans = 0, 0.0, list[int]()
        for line in lines:
            if line["op"] in _LAUNCHED:
                touched = [line["name"], *re.findall(r"%[^\s,]+", line["inputs"])]
                kernels += 1
                moved += sum(_bytes(types[name], window if in_scan else None) for name in touched)
            elif line["op"] in ("while", "call"):
                known = re.search(r'"known_trip_count":{"n":"(\d+)"', line["rest"])
                repeats = int(known[1]) if known else passes if line["op"] == "while" else 1
                is_scan = bool(known) and repeats * unroll == window
                [inner] = re.findall(r"(?:body|to_apply)=(%[^\s,]+)", line["rest"])
                part = of(inner, in_scan or is_scan)
                kernels += repeats * part.kernels
                moved += repeats * part.bytes
                in_scans += [part.kernels // unroll] if is_scan else part.in_scans
        return Traffic(kernels, moved, in_scans)

    return of("ENTRY", False)
