"""A model's scores overall, and broken down as its task says: by operation and by position."""

import collections
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lte.data.codec import END_OF_ANSWER
from lte.inference.scorer import MEASURES, Marks, Scorer
from lte.inference.trained import Model

_SAMPLES, _CHUNK = 5, 4096


def _columns(rows: Sequence[Sequence], fill: Any) -> np.ndarray:
    """Lists of unequal length as one array [time, example]."""
    return np.array(list(itertools.zip_longest(*rows, fillvalue=fill)))


class Breakdown:
    """Takes any number of examples, and keeps only a hash of each distinct program."""

    def __init__(self, model: Model) -> None:
        self._model, self._all = model, Scorer()
        self._operations: dict[str, Scorer] = collections.defaultdict(Scorer)
        self._places: dict[tuple, Scorer] = collections.defaultdict(lambda: Scorer(MEASURES[:2]))
        self._chars: collections.Counter[str] = collections.Counter()
        self._seen: collections.Counter[int] = collections.Counter()
        self._samples: list[dict[str, str]] = []

    def add(self, programs: Sequence[str], targets: Sequence[str]) -> None:
        attempts, task = self._model.attempt(programs, targets), self._model.task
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
        self._all.add(marks)
        if self._model.codec.trace and task.trace:
            truths = map(task.trace.write, programs)
            self._all.add_traces(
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
    for start in range(0, len(examples), _CHUNK):
        chunk = examples[start : start + _CHUNK]
        breakdown.add([e["program"] for e in chunk], [e["target"] for e in chunk])
    return breakdown.summary()
