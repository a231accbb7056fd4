"""Reads the docs' tables, so that a test finds each number under its row and its column."""

import re

from tests.helpers import ROOT


def page(name):
    return (ROOT / name).read_text().replace("−", "-")


def table(text, corner):
    """Returns {row label: {column: cell}} for the first table whose header starts with `corner`."""
    block = re.search(rf"(?m)^\| {re.escape(corner)}.*\n(?:\|.*\n)+", text)[0]
    header, _, *rows = (
        [cell.strip() for cell in line.split("|")[1:-1]] for line in block.splitlines()
    )
    return {label: dict(zip(header[1:], cells, strict=True)) for label, *cells in rows}
