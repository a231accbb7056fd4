"""The files that a report writes, and how it knows them from a user's files of the same names."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path

from lte.log import log
from lte.runs import files

PAGE_START = rb'<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n(<meta .*\n)+<title>'
_TABLE = rb"task,length,nesting,strategy,reverse,double,seed[,\n]"
_SIGNATURES = {
    "results.csv": _TABLE,
    "curves.csv": _TABLE,
    "report.html": PAGE_START + rb"Learning to Execute: ",
}
FIGURE_TITLE = "Drawn by lte"  # In the metadata.
# How Matplotlib starts a PNG, a PDF and an SVG. A document that embeds our figure starts otherwise.
_FIGURE_START = rb"(?s)(\x89PNG|%PDF-1.4\n%\xac\xdc|<\?xml[^>]*>\n<!DOCTYPE svg)"
FIGURE_SIGNATURE = _FIGURE_START + rb".*?(tEXtTitle\0|/Title \(|<title>)" + FIGURE_TITLE.encode()
COMPARISON_COLUMNS = (
    "arm", "strategy", "chosen", "parameters", "examples_seen", "seconds", "tested_on", "seeds",
    "paired_seeds", "measure", "reference",
    "score", "score_low", "score_high", "gain", "gain_low", "gain_high",
)  # fmt: skip
LATEX_START = "% Written by lte, whose next report replaces this file. It needs booktabs."
_BY_SUFFIX = {
    "csv": ",".join(COMPARISON_COLUMNS).encode() + b"\n",
    "tex": re.escape(LATEX_START).encode(),
}


def free_stem(usual: Path, formats: Sequence[str] = ("png", "pdf")) -> Path:
    """Names a figure or a table that the user has not named: as usual, or beside their file."""

    def is_free(stem: Path) -> bool:
        return all(
            files.is_replaceable(Path(f"{stem}.{suffix}"), _BY_SUFFIX.get(suffix, FIGURE_SIGNATURE))
            for suffix in formats
        )

    if is_free(usual):
        return usual
    stem = next(filter(is_free, (Path(f"{usual}-{number}") for number in itertools.count(2))))
    note = "warning: %s is not marked as drawn by lte, so it stays. The new one is %s."
    log.warning(note, usual, stem.name)
    return stem


def check_outputs(root: Path) -> None:
    """Refuses a folder in which a report's tables or page would replace a user's files."""
    for name, signature in _SIGNATURES.items():
        files.check_ours(root / name, signature)
