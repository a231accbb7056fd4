"""A model's scores overall, and broken down as its task says: by operation and by position."""

import collections
import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from lte.data.codec import END_OF_ANSWER
from lte.data.sampling import Examples, is_among
from lte.errors import UserError
from lte.inference.attempts import Attempt, attempt_all
from lte.inference.scorer import MEASURES, Marks, Scorer
from lte.inference.trained import Model

_SAMPLES, _CHUNK = 5, 4096


class AllTrainedOnError(UserError):
    """No example is left to score."""


def _columns(rows: Sequence[Sequence], fill: Any) -> np.ndarray:
    """Lists of unequal length as one array [time, example]."""
    return np.array(list(itertools.zip_longest(*rows, fillvalue=fill)))


class Breakdown:
    """Totals a model's answers. Of any number of examples, it keeps only the programs' hashes."""

    def __init__(self, model: Model) -> None:
        self._model, self.overall = model, Scorer()
        self._operations: dict[str, Scorer] = collections.defaultdict(Scorer)
        self._places: dict[tuple, Scorer] = collections.defaultdict(lambda: Scorer(MEASURES[:2]))
        self._chars: collections.Counter[str] = collections.Counter()
        self._seen: collections.Counter[int] = collections.Counter()
        self._samples: list[dict[str, str]] = []

    @property
    def count(self) -> int:
        """The examples so far."""
        return self._seen.total()

    def add(
        self,
        programs: Sequence[str],
        targets: Sequence[str],
        attempts: Sequence[Attempt],
        counted: Iterable[bool],
    ) -> None:
        """Adds the model's attempts at these examples, where `counted` is true."""
        rows = list(itertools.compress(zip(programs, targets, attempts, strict=True), counted))
        if not rows:
            return
        (programs, targets, attempts), task = zip(*rows, strict=True), self._model.task
        order = -1 if self._model.codec.reverse_answer else 1
        places = [[*task.places(target)[::order], (math.inf, "end")] for target in targets]
        numbers = {place: n for n, place in enumerate(set(itertools.chain(*places)))}
        place_TB = _columns([[numbers[place] for place in row] for row in places], -1)
        forced_TB = _columns([attempt.forced for attempt in attempts], False)
        free_TB = _columns([attempt.free for attempt in attempts], False)
        repeats = []
        for key in map(hash, programs):
            repeats.append(self._seen[key])
            self._seen[key] += 1
        marks = Marks(place_TB >= 0, forced_TB, free_TB, np.array(repeats))
        self.overall.add(marks)
        if self._model.codec.trace and task.trace:
            truths = map(task.trace.write, programs)
            self.overall.add_traces(
                a.trace == truth for a, truth in zip(attempts, truths, strict=True)
            )
        for place, number in numbers.items():
            self._places[place].add(marks.only(place_TB == number))
        kinds = [task.operations(program) for program in programs]
        for name in set(itertools.chain(*kinds)):
            self._operations[name].add(marks.only(np.array([name in own for own in kinds])))
        self._chars.update("".join(target + END_OF_ANSWER for target in targets))
        shown = attempts[: _SAMPLES - len(self._samples)]
        for program, target, attempt in zip(programs, targets, shown, strict=False):
            sample = {"program": program, "target": target, "prediction": attempt.prediction}
            self._samples.append(sample)

    def summary(self) -> dict[str, Any]:
        """Returns the scores and their breakdowns, as `lte evaluate --json` prints them."""
        shares = {char: count / self._chars.total() for char, count in self._chars.most_common()}
        commonest = next(iter(shares))
        return self.overall.summary() | {
            "constant_guess": {"character": commonest, "char_accuracy": shares[commonest]},
            "character_shares": shares,
            "by_operation": {name: g.summary() for name, g in sorted(self._operations.items())},
            "by_position": {
                name: self._places[at, name].summary() for at, name in sorted(self._places)
            },
            "samples": self._samples,
        }


def evaluate_examples(model: Model, examples: Examples) -> dict[str, Any]:
    """Scores a model on drawn examples, but for those that are rows of its training file."""
    breakdown, unseen = Breakdown(model), ~is_among(examples.program, model.trained_on)
    if not unseen.any():
        raise AllTrainedOnError("the model has trained on every one of these test examples")
    for start in range(0, len(unseen), _CHUNK):
        chunk = slice(start, start + _CHUNK)
        programs, targets = (column[chunk].astype(str).tolist() for column in examples[:2])
        breakdown.add(programs, targets, attempt_all(model, programs, targets), unseen[chunk])
    return breakdown.summary() | {"left_out": int((~unseen).sum())}
