"""Divides a sweep's runs into arms, and tunes each arm and strategy on validation data."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import Any

from lte.config.schema import FIELDS
from lte.reports.results import Entry, by_strategy, group, plotted_keys, varying_keys
from lte.reports.statistics import Points, Scores, by_seed, scores
from lte.reports.tables import Table
from lte.wording import counted

# Among the values of these keys, the report chooses. Those of any other key are compared.
TUNED = (
    "train.learning_rate", "train.weight_decay", "train.clip_norm", "train.warmup_steps",
    "train.cooldown", "train.rate_decay", "train.average", "train.batch_size", "model.dropout",
    "curriculum.mix_fraction", "curriculum.threshold", "curriculum.deadline",
)  # fmt: skip


def _label(settings: dict[str, Any]) -> str:
    return ", ".join(f"{key}={value}" for key, value in settings.items())


@dataclasses.dataclass(frozen=True)
class Candidate:
    """A value for each tuned key, and the runs of one arm and strategy that have those values."""

    settings: dict[str, Any]
    entries: list[Entry]
    validation: Scores  # Of its finished runs.

    @property
    def label(self) -> str:
        return _label(self.settings)

    @property
    def has_failed(self) -> bool:
        return any(entry.outcome in ("failed", "cut short") for entry in self.entries)


@dataclasses.dataclass(frozen=True)
class Choice:
    """The candidates of one arm and strategy, which were all tried in the same grid cells."""

    strategy: str
    candidates: list[Candidate]

    @functools.cached_property
    def ranking(self) -> list[tuple[Candidate, Points]]:
        """The candidates, best first, each with its scores on the runs that all have finished.

        One with a failed run is left out, unless all have one. If the others share no run, only
        the one with the most runs is left.
        """
        started = [one for one in self.candidates if one.validation]
        sound = [one for one in started if not one.has_failed] or started
        if not sound:
            return []
        shared = set.intersection(*(set(one.validation) for one in sound))
        if not shared:
            sound = [max(sound, key=lambda one: len(one.validation))]
            shared = set(sound[0].validation)
        runs = [run for run in sound[0].validation if run in shared]
        scored = [(one, by_seed({run: one.validation[run] for run in runs})) for one in sound]
        return sorted(scored, key=lambda pair: -pair[1].mean)

    @property
    def winner(self) -> Candidate:
        return self.ranking[0][0] if self.ranking else self.candidates[0]

    @property
    def edges(self) -> list[str]:
        """Names the winner's values that end the range tried, unless the key can go no further."""
        if not self.ranking:
            return []
        edges = []
        for key, value in self.winner.settings.items():
            tried = {one.settings[key] for one in self.candidates}
            ends = {min(tried): "lowest", max(tried): "highest"} if len(tried) > 1 else {}
            if value in ends and value not in FIELDS[key].metadata["limits"]:
                edges.append(f"the {ends[value]} {key}")
        return edges

    @property
    def doubts(self) -> Iterator[str]:
        """Says why the winner may not be the best."""
        if self.edges:
            yield f"It is at the edge of its range: {' and '.join(self.edges)} that was tried."
        (_, best), *others = self.ranking
        for other, theirs in others:
            lead = Points([a - b for a, b in zip(best.values, theirs.values, strict=True)])
            if not lead.low > 0:
                why = f"{lead} points" if len(lead.values) > 1 else "one seed cannot tell"
                yield f"Its lead over {other.label} may be luck: {why}."
                break
        if left_out := len(self.candidates) - len(self.ranking):
            yield f"Left out for failed or missing runs: {left_out} of {len(self.candidates)}."


@dataclasses.dataclass(frozen=True)
class TunedArm:
    """The runs that differ only in the seed, in what the figures plot, and in tuned keys.

    An axis that is neither plotted nor tuned divides the runs of one name into several of these.

    Attributes:
      name: From `sweep.arms`, or empty.
      settings: Its values on the axes that are compared, if the sweep has any.
      entries: All its runs.
      choices: One for each strategy; or more, if its grid cells were not all tuned alike.
    """

    name: str
    settings: dict[str, Any]
    entries: list[Entry]
    choices: list[Choice]

    @property
    def label(self) -> str:
        return ", ".join(filter(None, [self.name, _label(self.settings)]))

    @property
    def winners(self) -> list[Entry]:
        """The runs with the settings that were chosen."""
        return [entry for choice in self.choices for entry in choice.winner.entries]

    def is_named(self, name: str) -> bool:
        """Tells whether a name is its own or its label, or lists its values."""
        values = [self.name] if self.name else []
        values += map(str, self.settings.values())
        return name in (self.label, self.name, ",".join(values))


def _free_keys(entries: Sequence[Entry]) -> list[str]:
    """Lists the keys that vary, apart from those that the figures plot or that follow another."""
    plotted = set.intersection(*map(plotted_keys, {entry.config.task.name for entry in entries}))
    keys, derived = varying_keys(entries), {key for entry in entries for key in entry.derived}
    leading = [key for key in keys if key not in derived]
    # If two runs differ in derived keys alone, those keys were set apart in at least one of them.
    if len(_split(entries, leading)) == len(entries):
        keys = leading
    return [key for key in keys if key not in plotted]


def _split(entries: Sequence[Entry], keys: Sequence[str]) -> list[tuple[dict, list[Entry]]]:
    """Groups runs by their values of these keys, in the order of those values."""
    groups = group(entries, lambda entry: tuple(map(entry.settings.get, keys)))
    order = sorted(groups, key=lambda values: [(str(type(value)), value) for value in values])
    return [(dict(zip(keys, values, strict=True)), groups[values]) for values in order]


def _telling_keys(entries: Sequence[Entry]) -> list[str]:
    """Picks a few compared keys that tell the runs apart as well as all of them do.

    Names, such as `model.name`, are tried first, and then the model's other keys.
    """
    compared = [key for key in _free_keys(entries) if key not in TUNED]
    keys: list[str] = []
    for key in sorted(compared, key=lambda key: (not key.endswith(".name"), "model" not in key)):
        if len(_split(entries, [*keys, key])) > len(_split(entries, keys)):
            keys.append(key)
    return keys


def _choices(entries: Sequence[Entry], metric: str) -> Iterator[Choice]:
    """Yields a choice for each strategy, and each set of grid cells with the same candidates."""
    keys = [key for key in _free_keys(entries) if key in TUNED]
    tried = {
        place: frozenset(entry.label(keys) for entry in own)
        for place, own in group(entries, lambda entry: (entry.strategy, entry.cell)).items()
    }
    for strategy, runs in by_strategy(entries).items():
        for alike in group(runs, lambda entry: tried[entry.strategy, entry.cell]).values():
            candidates = [
                Candidate(settings, own, scores(own, "validation", metric))
                for settings, own in _split(alike, keys)
            ]
            yield Choice(strategy, candidates)


def tuned_arms(entries: Sequence[Entry], metric: str) -> list[TunedArm]:
    """Divides runs into arms, and tunes each by this measure on validation data."""
    named = group(entries, lambda entry: entry.arm.name)
    unnamed = "(no arm)" if len(named) > 1 else ""
    return [
        TunedArm(name or unnamed, settings, own, list(_choices(own, metric)))
        for name, runs in named.items()
        for settings, own in _split(runs, _telling_keys(runs))
    ]


def contests(arms: Sequence[TunedArm]) -> list[tuple[TunedArm, Choice]]:
    """Lists the choices that had several candidates, and a finished run."""
    choices = ((arm, choice) for arm in arms for choice in arm.choices)
    return [(arm, own) for arm, own in choices if len(own.candidates) > 1 and own.ranking]


def _row(arm: TunedArm, choice: Choice, one: Candidate) -> list[Any]:
    return [arm.label, choice.strategy, one.label, f"{len(one.validation)} of {len(one.entries)}"]


def table(arms: Sequence[TunedArm], measure: str) -> Table:
    """Tabulates every candidate's validation score, with each choice's winner first."""
    rows = []
    for arm, choice in contests(arms):
        for rank, (one, points) in enumerate(choice.ranking, 1):
            rows.append([*_row(arm, choice, one), rank, points.as_score()])
        ranked = {one.label for one, _ in choice.ranking}
        left_out = (one for one in choice.candidates if one.label not in ranked)
        rows += ([*_row(arm, choice, one), "", ""] for one in left_out)
    header = ["arm", "strategy", "settings", "finished", "rank", "validation"]
    title = f"Validation {measure}, over the runs that all ranked settings have finished"
    return Table(title, header, rows).trimmed()


def _test_scores(entries: Sequence[Entry]) -> str:
    """Words these runs' test scores, and counts the examples behind them."""
    chars = by_seed(scores(entries, "test", "char_accuracy")).as_score()
    exact = by_seed(scores(entries, "test", "exact_match")).as_score()
    results = {entry.cell: entry.result for entry in entries if entry.result}
    distinct = sum(result["test_details"]["distinct_examples"] for result in results.values())
    return f"{chars} of characters and {exact} exact, over {counted(distinct, 'distinct example')}"


def verdict(arm: TunedArm, choice: Choice, is_alone: bool) -> str:
    """Names a choice's winner, and any doubt of it. If it `is_alone`, adds its test scores."""
    best = choice.winner
    if is_alone:
        chosen = f"Chosen: {best.label}. On test data it gets {_test_scores(best.entries)}."
    else:
        whose = ", ".join(filter(None, [arm.label, choice.strategy]))
        chosen = f"Chosen for {whose}: {best.label}."
    return " ".join([chosen, *choice.doubts])
