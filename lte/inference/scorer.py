"""Marks answers character by character, and totals the marks. Every score comes from here."""

import collections
import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from lte.inference.decode import Answers, Questions

MEASURES = ("char_accuracy", "free_char_accuracy", "exact_match")
_Z = 1.959964  # For 95% intervals.


class Marks(NamedTuple):
    """For each character of the true answers, [time, example]."""

    present: np.ndarray
    forced: np.ndarray  # Right with teacher forcing.
    free: np.ndarray  # Right when running free. Nothing after the model's own dot is.
    repeats: Any = None  # [example]: how often the same program has been scored before.

    def only(self, chosen: np.ndarray) -> "Marks":
        """The marks of the chosen characters, in the examples that have any."""
        examples = (self.present & chosen).any(axis=0)
        parts = ((part & chosen)[:, examples] for part in (self.present, self.forced, self.free))
        return Marks(*parts)._replace(
            repeats=None if self.repeats is None else self.repeats[examples]
        )


def mark(questions: Questions, answers: Answers, end_token: int) -> Marks:
    """Marks each character of the true answers as right or wrong."""
    present = np.arange(len(questions.targets))[:, None] < questions.target_size
    free = answers.free[: len(present)]
    ends = free == end_token
    writing = np.cumsum(ends, axis=0) - ends == 0
    is_forced_right = answers.forced == questions.targets
    return Marks(
        present, present & is_forced_right, present & writing & (free == questions.targets)
    )


def wilson(share: float, count: float) -> list[float]:
    """Wilson's 95% interval for a share of `count` independent trials."""
    centre = share + _Z**2 / (2 * count)
    margin = _Z * math.sqrt(share * (1 - share) / count + _Z**2 / (4 * count**2))
    return [min(1.0, max(0.0, (centre + sign * margin) / (1 + _Z**2 / count))) for sign in (-1, 1)]


class Ratio(collections.Counter[tuple[int, int]]):
    """An accuracy, as the number of examples with each (characters right, characters)."""

    @property
    def chars(self) -> int:
        return sum(size * count for (_, size), count in self.items())

    @property
    def value(self) -> float:
        return sum(right * count for (right, _), count in self.items()) / self.chars

    def interval(self, independent: float = 1.0) -> list[float]:
        """Returns the accuracy's 95% interval.

        An answer's characters fail together, so they count as fewer independent trials.
        So do copies of one example: `independent` is the share of the examples that count.
        """
        share = self.value
        spread = sum(n * (right - share * size) ** 2 for (right, size), n in self.items())
        trials = share * (1 - share) * self.chars**2 / spread if spread else self.total()
        return wilson(share, independent * min(trials, self.chars))


class Scorer:
    """Running totals of the measures, over any number of examples."""

    def __init__(self, measures: tuple[str, ...] = MEASURES) -> None:
        self._ratios = {name: Ratio() for name in measures}
        self._distinct = self._pairs = 0  # Ordered pairs of equal examples, each with itself too.

    def add(self, marks: Marks) -> "Scorer":
        """Adds these examples to the totals."""
        size, forced, free = (
            part.sum(axis=0) for part in (marks.present, marks.forced, marks.free)
        )
        repeats = np.zeros_like(size) if marks.repeats is None else marks.repeats
        self._distinct += int((repeats == 0).sum())
        self._pairs += int((2 * repeats + 1).sum())
        counts = {
            "char_accuracy": (forced, size),  # The paper's measure.
            "free_char_accuracy": (free, size),
            "exact_match": (free == size, np.ones_like(size)),
        }
        for name in counts.keys() & self._ratios.keys():
            self._ratios[name].update(
                zip(*(column.tolist() for column in counts[name]), strict=True)
            )
        return self

    def add_matches(self, measure: str, right: Iterable[bool]) -> None:
        """Counts whether each example was right by a further measure, such as `trace_match`."""
        for is_right in right:
            self._ratios.setdefault(measure, Ratio())[int(is_right), 1] += 1

    def scores(self) -> dict[str, Any]:
        """Returns the count of examples, and each measure that is kept, as a fraction."""
        values = {name: ratio.value for name, ratio in self._ratios.items()}
        return {
            "examples": self._ratios["free_char_accuracy"].total(),
            "char_accuracy": None,
        } | values

    def summary(self) -> dict[str, Any]:
        """The scores, with their 95% intervals."""
        scores = self.scores()
        independent = scores["examples"] / self._pairs  # Kish's effective sample size, as a share.
        intervals = {name: ratio.interval(independent) for name, ratio in self._ratios.items()}
        return scores | {"distinct_examples": self._distinct, "intervals": intervals}
