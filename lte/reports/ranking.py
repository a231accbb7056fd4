"""Ranks a sweep's variants on validation data. A variant is a value for each key that it tunes."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from lte.reports.results import Entry, group
from lte.reports.statistics import margin
from lte.reports.tables import Table


@dataclasses.dataclass(frozen=True)
class Variant:
    settings: dict[str, Any]
    entries: list[Entry]

    @property
    def label(self) -> str:
        return ", ".join(f"{key}={value}" for key, value in self.settings.items())

    @property
    def finished(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.validation]

    def scores(self, split: str, metric: str = "char_accuracy") -> list[float]:
        """A percentage for each seed: the mean of its finished runs."""

        def score(entry: Entry) -> float:
            return (entry.validation if split == "validation" else entry.test)[metric]

        seeds = group(self.finished, lambda entry: entry.config.seed)
        return [100 * float(np.mean([score(entry) for entry in runs])) for runs in seeds.values()]


def rank(entries: Sequence[Entry], keys: Sequence[str]) -> list[Variant]:
    """Best first. A variant with runs missing comes after those with all, whatever its score."""
    groups = group(entries, lambda entry: tuple(entry.settings.get(key) for key in keys))
    variants = [
        Variant(dict(zip(keys, values, strict=True)), own) for values, own in groups.items()
    ]

    def order(variant: Variant) -> tuple[bool, float]:
        mean = float(np.mean(variant.scores("validation") or [-1]))
        return len(variant.finished) < len(variant.entries), -mean

    return sorted(variants, key=order)


def _shown(scores: Sequence[float]) -> str:
    if len(scores) < 2:
        return f"{scores[0]:.1f}%" if scores else ""
    mean, half = float(np.mean(scores)), margin(scores)
    return f"{mean:.1f}% ({max(0, mean - half):.1f}-{min(100, mean + half):.1f})"


def table(variants: Sequence[Variant]) -> Table:
    rows = [
        [
            number,
            *variant.settings.values(),
            f"{len(variant.finished)} of {len(variant.entries)}",
            *(_shown(variant.scores("validation", m)) for m in ("char_accuracy", "exact_match")),
        ]
        for number, variant in enumerate(variants, 1)
    ]
    header = ["rank", *variants[0].settings, "runs", "validation characters", "validation exact"]
    return Table("Ranked on validation data, with 95% intervals over seeds", header, rows)


def verdict(best: Variant) -> str:
    """Only the winner's test score is given, so that nobody chooses by it."""
    if not best.finished:
        return "No run has finished."
    chars, exact = (_shown(best.scores("test", m)) for m in ("char_accuracy", "exact_match"))
    return f"Chosen: {best.label}. On test data it gets {chars} of characters and {exact} exact."
