"""An evaluation's summary as tables, for the terminal and for the page."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tabulate import tabulate


class Table(NamedTuple):
    """A titled table, for the terminal or the page."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]

    def as_text(self) -> str:
        rows = [
            [str(cell).replace("\n", " ⏎ ") for cell in row] for row in (self.header, *self.rows)
        ]
        lines = tabulate(rows, tablefmt="plain", disable_numparse=True, preserve_whitespace=True)
        return f"{self.title}\n{textwrap.indent(lines, '  ')}"

    def as_latex(self) -> str:
        """Writes a compact `tabular` for the package booktabs. Every cell stays text."""
        rows = [[str(cell) for cell in row] for row in self.rows]
        text = tabulate(rows, self.header, tablefmt="latex_booktabs", disable_numparse=True)
        text = re.sub(r"(?m)^ (?=[\[*])", " {}", text)  # Or it is an argument of the line break.
        text = re.sub(r"(?<=[ (])-(?=\d)", "$-$", text)
        text = re.sub(r"-(?=-)", "-{}", text).replace("|", r"\textbar{}")
        return "{\\footnotesize\\setlength{\\tabcolsep}{3pt}%\n" + text + "}\n"

    def trimmed(self, *unwanted: str) -> "Table":
        """Drops the empty columns, and those with these headings."""
        wanted = (i for i, heading in enumerate(self.header) if heading not in unwanted)
        kept = [i for i in wanted if any(row[i] != "" for row in self.rows)]
        rows = [[row[i] for i in kept] for row in self.rows]
        return Table(self.title, [self.header[i] for i in kept], rows)


_HEADINGS = {
    "char_accuracy": "chars, teacher-forced",
    "free_char_accuracy": "chars, free-running",
    "exact_match": "exact match",
    "extracted_match": "extracted match",
    "trace_match": "whole trace",
}


def with_interval(share: float, interval: Sequence[float] | None) -> str:
    """Words a fraction for a column of a table, such as ` 71.0% (58.3-83.7)`."""
    within = f" ({100 * interval[0]:.1f}-{100 * interval[1]:.1f})" if interval else ""
    return f"{share:6.1%}{within}"


def _scores(title: str, kind: str, groups: Mapping[str, Mapping[str, Any]]) -> Table:
    metrics = [
        metric for metric in _HEADINGS if next(iter(groups.values())).get(metric) is not None
    ]

    def cell(group: Mapping[str, Any], metric: str) -> str:
        return with_interval(group[metric], group["intervals"][metric]) if metric in group else ""

    def count(group: Mapping[str, Any]) -> str:
        drawn, distinct = group["examples"], group.get("distinct_examples", group["examples"])
        return f"{drawn:,}" if distinct == drawn else f"{drawn:,} ({distinct:,} distinct)"

    rows = [[name, count(g), *(cell(g, m) for m in metrics)] for name, g in groups.items()]
    return Table(title, [kind, "examples", *(_HEADINGS[metric] for metric in metrics)], rows)


def _floors(summary: Mapping[str, Any]) -> list[str]:
    """Words the constant guess's share of characters, and the literals' share of answers."""
    literals = summary.get("literal_answers")
    return [
        f"{summary['constant_guess']['char_accuracy']:6.1%}",
        f"{literals:6.1%}" if literals else "",
    ]


def overall(summary: Mapping[str, Any]) -> Table:
    """Tabulates a summary's measures, beside what can be had without computing."""
    groups, (guess, literals) = {"model": summary}, _floors(summary)
    if literals and summary.get("computed"):
        groups["  where the answer is no literal"] = summary["computed"]
    table = _scores("Accuracy, with 95% intervals", "", groups)
    floors = [(f"always {summary['constant_guess']['character']!r}", {table.header[2]: guess})]
    if literals:
        floors.append(("copying the right literal", {_HEADINGS["exact_match"]: literals}))
    rows = [[name, *(own.get(column, "") for column in table.header[1:])] for name, own in floors]
    return table._replace(rows=[*table.rows, *rows])


def _grid(title: str, cells: Sequence[Mapping[str, Any]]) -> Table:
    named = {f"{cell['length']}, {cell['nesting']}": cell for cell in cells}
    _, header, rows = _scores(title, "length, nesting", named)
    rows = [[*row, *_floors(cell)] for row, cell in zip(rows, cells, strict=True)]
    return Table(title, [*header, "constant guess", "literal answers"], rows)


def summary_tables(summary: Mapping[str, Any]) -> list[Table]:
    """Tabulates what `evaluate_data` or `evaluate_grid` returns. Groups are never blended."""
    if groups := summary.get("groups"):
        named = {value or "(blank)": own for value, own in groups.items()}
        grids = [
            _grid(f"Over the grid: {name}", own["cells"])
            for name, own in named.items()
            if "cells" in own
        ]
        return [_scores("Accuracy of each group, with 95% intervals", "", named), *grids]
    tables = [overall(summary)]
    if by_split := summary.get("by_split"):
        tables.append(_scores("By the file's split column", "", by_split))
    if operations := summary["by_operation"]:
        tables.append(
            _scores("By operation (a program counts for each that it has)", "", operations)
        )
    if spans := summary.get("by_statements"):
        tables.append(_scores("By the statements that run", "", spans))
    tables.append(_scores("By position in the answer", "", summary["by_position"]))
    shares = summary["character_shares"]
    row = [f"{share:.1%}" for share in shares.values()]
    tables.append(Table("Character bias of the true answers", list(shares), [row]))
    if cells := summary.get("cells"):
        if "trained" in summary:
            at = "At length {length}, nesting {nesting}. ".format(**summary["trained"])
            tables = [table._replace(title=at + table.title) for table in tables]
        source = f" (generator: {summary['generator']})" if "generator" in summary else ""
        tables.insert(0, _grid(f"Over the grid{source}", cells))
    return tables


def samples(summary: Mapping[str, Any]) -> Table:
    """Tabulates a summary's few sample answers."""
    shown = [(s["program"], s["target"], s["prediction"]) for s in summary["samples"]]
    rows = [[*row, "right" if row[1] == row[2] else "wrong"] for row in shown]
    return Table("Sample answers", ["program", "prints", "model", ""], rows)


def ending(result: Mapping[str, Any]) -> str:
    """Says how a run ended."""
    verb = "Cut short" if result["cut_short"] else "Stopped"
    share = result["skipped"]
    skipped = f" It skipped {share:.1%} of its examples, which fit in no row." if share else ""
    return (
        f"{verb} by {result['stop_reason']} after {result['step']:,} steps, "
        f"{result['examples_seen']:,} examples and {result['seconds']:,.0f} s "
        f"on {result['device']}.{skipped}"
    )


def result_text(result: Mapping[str, Any]) -> str:
    """Words a run's result, as `lte train` prints it."""
    summary = result["test"] | result["test_details"]
    scores = overall(summary)._replace(title="Test accuracy, with 95% intervals")
    rows = [
        [name, *(f"{own[m]:6.1%}" for m in _HEADINGS if m in own)]
        for name, own in result["extra"].items()
    ]
    extra = Table("At eval.extra", ["", *(_HEADINGS[m] for m in _HEADINGS if m in summary)], rows)
    texts = [table.as_text() for table in (samples(summary), scores, extra) if table.rows]
    return "\n\n".join([*texts, ending(result)])
