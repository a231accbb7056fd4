"""Running totals of a model's answers: overall, by operation and by digit, with intervals."""

import collections
import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any

from lte.data.codec import END_OF_ANSWER
from lte.evaluation.model import Attempt, Model
from lte.language.reading import operations

_Z = 1.959964  # For 95% intervals.
_SAMPLES = 5


def wilson(share: float, count: float) -> list[float]:
    """Wilson's 95% interval for a share of `count` independent trials."""
    centre = share + _Z**2 / (2 * count)
    margin = _Z * math.sqrt(share * (1 - share) / count + _Z**2 / (4 * count**2))
    return [min(1.0, max(0.0, (centre + sign * margin) / (1 + _Z**2 / count))) for sign in (-1, 1)]


@dataclasses.dataclass
class Ratio:
    """An accuracy over examples that each have several characters."""

    counts: collections.Counter[tuple[int, int]] = dataclasses.field(
        default_factory=collections.Counter
    )

    def add(self, marks: Sequence[bool]) -> None:
        self.counts[sum(marks), len(marks)] += 1

    @property
    def chars(self) -> int:
        return sum(size * count for (_, size), count in self.counts.items())

    @property
    def value(self) -> float:
        return sum(right * count for (right, _), count in self.counts.items()) / self.chars

    @property
    def interval(self) -> list[float]:
        """An answer's characters fail together, so they count as fewer independent trials."""
        share = self.value
        spread = sum(n * (right - share * size) ** 2 for (right, size), n in self.counts.items())
        trials = share * (1 - share) * self.chars**2 / spread if spread else self.counts.total()
        return wilson(share, min(trials, self.chars))


class _Group:
    def __init__(self) -> None:
        self.ratios: dict[str, Ratio] = collections.defaultdict(Ratio)

    def add(self, forced: Sequence[bool], free: Sequence[bool], whole: bool = True) -> None:
        self.ratios["char_accuracy"].add(forced)
        self.ratios["free_char_accuracy"].add(free)
        if whole:
            self.ratios["exact_match"].add([all(free)])

    def summary(self) -> dict[str, Any]:
        return {
            "examples": self.ratios["char_accuracy"].counts.total(),
            **{name: ratio.value for name, ratio in self.ratios.items()},
            "intervals": {name: ratio.interval for name, ratio in self.ratios.items()},
        }


def _places(target: str) -> list[tuple[float, str]]:
    """For each character of an answer: where it sorts, and its name."""
    powers = range(len(target) - 1, -1, -1)
    return [
        (-math.inf, "sign") if char == "-" else (-power, f"10^{power}")
        for char, power in zip(target, powers, strict=True)
    ]


class Breakdown:
    """Takes any number of examples in bounded memory."""

    def __init__(self, model: Model) -> None:
        self._model, self._all = model, _Group()
        self._operations: dict[str, _Group] = collections.defaultdict(_Group)
        self._places: dict[tuple[float, str], _Group] = collections.defaultdict(_Group)
        self._chars: collections.Counter[str] = collections.Counter()
        self._samples: list[dict[str, str]] = []

    def add(self, programs: Sequence[str], targets: Sequence[str]) -> None:
        attempts = self._model.attempt(programs, targets)
        for example in zip(programs, targets, attempts, strict=True):
            self._count(*example)

    def _count(self, program: str, target: str, attempt: Attempt) -> None:
        self._all.add(attempt.forced, attempt.free)
        for name in operations(program):
            self._operations[name].add(attempt.forced, attempt.free)
        places = _places(target)[:: -1 if self._model.codec.reverse_answer else 1] + [(1, "end")]
        for place, forced, free in zip(places, attempt.forced, attempt.free, strict=True):
            self._places[place].add([forced], [free], whole=False)
        self._chars.update(target + END_OF_ANSWER)
        if len(self._samples) < _SAMPLES:
            sample = {"program": program, "target": target, "prediction": attempt.prediction}
            self._samples.append(sample)

    def summary(self) -> dict[str, Any]:
        shares = {char: count / self._chars.total() for char, count in self._chars.most_common()}
        commonest = next(iter(shares))
        return self._all.summary() | {
            "constant_guess": {"character": commonest, "char_accuracy": shares[commonest]},
            "character_shares": shares,
            "by_operation": {name: g.summary() for name, g in sorted(self._operations.items())},
            "by_position": {
                name: self._places[at, name].summary() for at, name in sorted(self._places)
            },
            "samples": self._samples,
        }


def evaluate_examples(model: Model, examples: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The summary for examples that are already in the generator's spelling."""
    breakdown = Breakdown(model)
    breakdown.add([e["program"] for e in examples], [e["target"] for e in examples])
    return breakdown.summary()
