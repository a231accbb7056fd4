"""Ranks a sweep's variants on validation data. A variant is a value for each key that it tunes."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lte.reports.results import Entry, by_strategy, group
from lte.reports.statistics import (
    DIFFERENCE_HEADER,
    bounds,
    difference_cells,
    interval,
    margin,
    over_reference,
)
from lte.reports.tables import Table
from lte.wording import counted

# Runs that differ in any of these have different validation sets.
_QUESTION_KEYS = (
    "task.name", "task.length", "task.nesting", "task.operations", "task.data",
    "task.shape", "task.max_multiplier",
    "task.program_column", "task.target_column", "eval.validation_examples",
)  # fmt: skip


@dataclasses.dataclass(frozen=True)
class Variant:
    """A value for each key that a sweep tunes, and the runs that have those values."""

    settings: dict[str, Any]
    entries: list[Entry]

    @property
    def label(self) -> str:
        return ", ".join(f"{key}={value}" for key, value in self.settings.items())

    def is_named(self, name: str) -> bool:
        """Tells whether a name is its label, or lists its values."""
        return name in (self.label, ",".join(map(str, self.settings.values())))

    @property
    def finished(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.validation and entry.outcome == "finished"]

    def by_seed(self, split: str, metric: str = "char_accuracy") -> dict[int, float]:
        """Returns a percentage for each seed: the mean of its finished runs."""
        seeds = group(self.finished, lambda entry: entry.config.seed)
        return {
            seed: 100 * float(np.mean([getattr(entry, split)[metric] for entry in runs]))
            for seed, runs in seeds.items()
        }

    def scores(self, split: str, metric: str = "char_accuracy") -> list[float]:
        return list(self.by_seed(split, metric).values())


def rank(entries: Sequence[Entry], keys: Sequence[str], metric: str) -> list[list[Variant]]:
    """Groups runs into variants by these keys, and ranks those that had the same validation sets.

    Each ranking has the best first. A variant with runs missing comes after those with all.
    """

    def order(variant: Variant) -> tuple[bool, float]:
        mean = float(np.mean(variant.scores("validation", metric) or [-1]))
        return len(variant.finished) < len(variant.entries), -mean

    rankings: dict[frozenset, list[Variant]] = {}
    for values, own in group(entries, lambda e: tuple(map(e.settings.get, keys))).items():
        questions = frozenset(tuple(map(entry.settings.get, _QUESTION_KEYS)) for entry in own)
        rankings.setdefault(questions, []).append(
            Variant(dict(zip(keys, values, strict=True)), own)
        )
    return [sorted(variants, key=order) for variants in rankings.values()]


def _shown(scores: Sequence[float]) -> str:
    if len(scores) < 2:
        return f"{scores[0]:.1f}%" if scores else ""
    return "{:.1f}% ({:.1f}-{:.1f})".format(float(np.mean(scores)), *bounds(scores, 100) or ())


def table(variants: Sequence[Variant]) -> Table:
    """Tabulates a ranking's validation scores."""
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


def _doubt(best: Variant, others: Sequence[Variant], metric: str) -> str:
    """Says so if the lead over some other variant, paired by seed, may be nothing."""
    ours = best.by_seed("validation", metric)
    for other in others:
        theirs = other.by_seed("validation", metric)
        leads = [ours[seed] - theirs[seed] for seed in ours if seed in theirs]
        if other.finished and not (leads and np.mean(leads) > margin(leads)):
            why = f"{interval(leads)} points" if len(leads) > 1 else "that takes several seeds"
            return f" Its lead over {other.label} cannot be told from nothing ({why})."
    return ""


def verdict(ranking: Sequence[Variant], metric: str) -> str:
    """Names the winner on validation data, and gives its test score."""
    best, *others = ranking
    if not best.finished:
        return "No run has finished."
    chars, exact = (_shown(best.scores("test", m)) for m in ("char_accuracy", "exact_match"))
    results = {entry.config.task: entry.result for entry in best.finished if entry.result}
    distinct = sum(result["test_details"]["distinct_examples"] for result in results.values())
    return (
        f"Chosen: {best.label}. On test data it gets {chars} of characters and {exact} exact, over "
        f"{counted(distinct, 'distinct example')}.{_doubt(best, others, metric)}"
    )


def _paired(ours: Mapping[tuple, float], theirs: Mapping[tuple, float]) -> list:
    """Words the differences in points, as each seed's mean. A key starts with its seed."""
    gains: dict[int, list[float]] = {}
    for key in (key for key in ours if key in theirs and ours is not theirs):
        gains.setdefault(key[0], []).append(100 * (ours[key] - theirs[key]))
    return difference_cells([float(np.mean(own)) for own in gains.values()]) if gains else [""] * 4


def comparison(variants: Sequence[Variant], reference: Variant, metric: str) -> Table:
    """Tabulates each variant's test scores, and its difference from the reference's."""

    def by_run(variant: Variant) -> dict[tuple, float]:
        runs = variant.finished
        return {
            (e.config.seed, e.setting, e.config.curriculum.strategy): e.test[metric] for e in runs
        }

    rows, theirs = [], by_run(reference)
    for variant in variants:
        scores = (_shown(variant.scores("test", m)) for m in ("char_accuracy", "exact_match"))
        paired = _paired(theirs if variant is reference else by_run(variant), theirs)
        rows.append([variant.label, *scores, *paired])
    header = ["variant", "test characters", "test exact", *DIFFERENCE_HEADER]
    title = f"Test scores, and paired differences from {reference.label} in {metric}"
    return Table(title, header, rows)


def contrast(variants: Sequence[Variant], reference: Variant, metric: str, baseline: str) -> Table:
    """Tabulates how much more each strategy gains over `baseline` than it does in the reference."""

    def gains(variant: Variant, strategy: str) -> dict[tuple, float]:
        runs = by_strategy(variant.entries).get(strategy, [])
        found = ((run, over_reference(run, variant.entries, metric, baseline)) for run in runs)
        return {(run.config.seed, run.setting): gain for run, gain in found if gain is not None}

    rows = [
        [variant.label, strategy, *_paired(gains(variant, strategy), gains(reference, strategy))]
        for variant in variants
        for strategy in by_strategy(variant.entries)
        if variant is not reference and strategy != baseline
    ]
    title = (
        f"Each strategy's gain over {baseline} in {metric}, less its gain with {reference.label}"
    )
    return Table(title, ["variant", "strategy", *DIFFERENCE_HEADER], [r for r in rows if r[2]])
