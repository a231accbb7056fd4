"""A model's scores overall, and broken down as its task says: by operation, position and more."""

import collections
import itertools
import math
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from lte.data.codec import END_OF_ANSWER
from lte.data.sampling import Examples, is_among
from lte.errors import UserError
from lte.inference.answering.way import Attempt
from lte.inference.attempts import attempt_all
from lte.inference.extraction import is_right
from lte.inference.outsider import Outsider
from lte.inference.scorer import MEASURES, Marks, Scorer
from lte.inference.trained import Model
from lte.tasks import Difficulty
from lte.tasks.language.counting import MOST_COUNTED

_SAMPLES, _CHUNK = 5, 2048
_Row = TypeVar("_Row", bound=Any)  # It has a `program`, a `target`, a `text` and `declined`.


class Drawn(NamedTuple):
    """A generated example, as a row to score."""

    program: str
    target: str
    length: int
    nesting: int
    declined: str = ""  # Why the model cannot take it, which is never so of a generated one.

    @property
    def text(self) -> str:
        return self.program


class AllTrainedOnError(UserError):
    """No example is left to score."""


def prints_a_literal(program: str, target: str) -> bool:
    """Tells whether a program's answer stands in its text, so that it could have been copied."""
    return target in re.findall(r"(?:(?<![\w)])-)?\d+", program)


def _is_found(attempt: Attempt, target: str) -> bool:
    return attempt.extracted is not None and is_right(attempt.extracted, target)


def _doubling(count: int | None) -> int:
    """Rounds a count down to a power of two. Without a count, this is zero."""
    return 2 ** (count.bit_length() - 1) if count else 0


def _span(low: int) -> str:
    """Names the counts that `_doubling` rounds to this one."""
    return {1: "1", MOST_COUNTED: f"{low} or more"}.get(low, f"{low}-{2 * low - 1}")


def _columns(rows: Sequence[Sequence], fill: Any) -> np.ndarray:
    """Lists of unequal length as one array [time, example]."""
    return np.array(list(itertools.zip_longest(*rows, fillvalue=fill)))


class Breakdown:
    """Totals a model's answers. Of any number of examples, it keeps only the programs' hashes."""

    def __init__(self, model: Model | Outsider) -> None:
        self._task, self._model = model.task, model if isinstance(model, Model) else None
        measures = MEASURES if self._model else MEASURES[1:]
        self.overall, self._computed = Scorer(measures), Scorer(measures)
        self._operations: dict[str, Scorer] = collections.defaultdict(lambda: Scorer(measures))
        self._statements: dict[int, Scorer] = collections.defaultdict(lambda: Scorer(measures))
        self._places: dict[tuple, Scorer] = collections.defaultdict(lambda: Scorer(measures[:-1]))
        self._literals = self._unreadable = self._declined = 0
        self._chars: collections.Counter[str] = collections.Counter()
        self._seen: collections.Counter[int] = collections.Counter()
        self._samples: list[dict[str, str]] = []

    @property
    def count(self) -> int:
        """The examples so far."""
        return self._seen.total()

    def add(self, answered: Sequence[tuple[Any, Attempt]]) -> None:
        """Adds rows, each with the attempt at it."""
        rows, attempts = zip(*answered, strict=True)
        targets = [row.target for row in rows]
        places, place_TB = self._number_places(targets)
        forced_TB = _columns([attempt.forced for attempt in attempts], False)
        free_TB = _columns([attempt.free for attempt in attempts], False)
        marks = Marks(place_TB >= 0, forced_TB, free_TB, self._count_repeats(rows))
        seen = [row.program if self._model else row.text for row in rows]
        is_literal = np.array([*map(prints_a_literal, seen, targets)])
        is_found = np.array([*map(_is_found, attempts, targets)])

        for scorer, chosen in self._scorers_of(rows, is_literal):
            scorer.add(marks.only(chosen))
            if not self._model:
                scorer.add_matches("extracted_match", is_found[chosen])
        for number, place in enumerate(places):
            self._places[place].add(marks.only(place_TB == number))
        if self._model:
            traces = self._model.way.mark_traces(seen, [attempt.work for attempt in attempts])
            right = (own and not row.declined for own, row in zip(traces, rows, strict=False))
            self.overall.add_matches("trace_match", right)

        self._unreadable += sum(not re.fullmatch(r"-?\d+", own.prediction) for own in attempts)
        self._literals += int(is_literal.sum())
        self._declined += sum(bool(row.declined) for row in rows)
        self._chars.update("".join(target + END_OF_ANSWER for target in targets))
        for row, own in answered[: _SAMPLES - len(self._samples)]:
            sample = {"program": row.program, "target": row.target, "prediction": own.prediction}
            self._samples.append(sample)

    def _number_places(self, targets: Sequence[str]) -> tuple[list[tuple], np.ndarray]:
        """Lists the places that these answers have, and each character's index into that list."""
        order = -1 if self._model and self._model.codec.reverse_answer else 1
        places = [[*self._task.places(target)[::order], (math.inf, "end")] for target in targets]
        numbers = {place: n for n, place in enumerate(set(itertools.chain(*places)))}
        return list(numbers), _columns([[numbers[place] for place in row] for row in places], -1)

    def _count_repeats(self, rows: Sequence[Any]) -> np.ndarray:
        """Notes each row's program, and returns how often it had come before."""
        repeats = []
        for key in (hash(row.program) for row in rows):
            repeats.append(self._seen[key])
            self._seen[key] += 1
        return np.array(repeats)

    def _scorers_of(
        self, rows: Sequence[Any], is_literal: np.ndarray
    ) -> Iterator[tuple[Scorer, np.ndarray]]:
        """Yields each scorer of whole answers, with a flag for every row that counts in it."""
        yield self.overall, np.ones(len(rows), bool)
        yield self._computed, ~is_literal
        kinds = [self._task.operations(row.program) for row in rows]
        for name in set(itertools.chain(*kinds)):
            yield self._operations[name], np.array([name in own for own in kinds])
        spans = np.array([_doubling(self._task.statements(row.text)) for row in rows])
        for low in set(spans.tolist()) - {0}:
            yield self._statements[low], spans == low

    def summary(self) -> dict[str, Any]:
        """Returns the scores and their breakdowns, as `lte evaluate --json` prints them."""
        shares = {char: count / self._chars.total() for char, count in self._chars.most_common()}
        commonest = next(iter(shares))
        unreadable = {} if self._model else {"unreadable_answers": self._unreadable}
        spans = {_span(low): own.summary() for low, own in sorted(self._statements.items())}
        return (
            self.overall.summary()
            | unreadable
            | ({"by_statements": spans} if spans else {})
            | {
                "declined": self._declined,
                "constant_guess": {"character": commonest, "char_accuracy": shares[commonest]},
                "literal_answers": self._literals / self.count,
                "computed": self._computed.summary() if self._literals < self.count else None,
                "character_shares": shares,
                "by_operation": {name: g.summary() for name, g in sorted(self._operations.items())},
                "by_position": {
                    name: self._places[at, name].summary() for at, name in sorted(self._places)
                },
                "samples": self._samples,
            }
        )


def _attempt_rows(model: Model, rows: Sequence[Any]) -> list[Attempt]:
    """Has a model answer the rows that it can take. Every character of the others is wrong."""
    taken = [row for row in rows if not row.declined]
    attempts = iter(
        attempt_all(model, [row.program for row in taken], [row.target for row in taken])
    )

    def failure(target: str) -> Attempt:
        wrong = [False] * len(target + END_OF_ANSWER)
        return Attempt("", [], wrong, wrong)

    return [failure(row.target) if row.declined else next(attempts) for row in rows]


def score_rows(
    model: Model | Outsider,
    rows: Iterable[_Row],
    groups_of: Callable[[_Row, Attempt, bool], Iterable[Hashable]],
) -> dict[Any, Breakdown]:
    """Has any number of programs answered, and totals the scores by group.

    Args:
      model: Where the answers come from.
      rows: Each has a `program` and a `target`. One that is `declined` is a wrong answer.
      groups_of: Gets a row, the attempt at it, and whether the model trained on it. Names the
        groups that the row counts in, if any.
    """
    totals, rows = collections.defaultdict[Any, Breakdown](lambda: Breakdown(model)), iter(rows)
    while chunk := list(itertools.islice(rows, _CHUNK)):
        attempts = _attempt_rows(model, chunk) if isinstance(model, Model) else model.attempt(chunk)
        trained = is_among(
            np.array([row.program for row in chunk], bytes), model.trained_on
        ).tolist()
        groups = collections.defaultdict(list)
        for row, own, was in zip(chunk, attempts, trained, strict=True):
            for name in groups_of(row, own, was):
                groups[name].append((row, own))
        for name, answered in groups.items():
            totals[name].add(answered)
    return dict(totals)


def score_examples(
    model: Model | Outsider, examples: Examples, groups_of: Callable[[Drawn], Iterable[Hashable]]
) -> dict[Any, Breakdown]:
    """Scores drawn examples by group, but for those that are rows of the training file."""
    rows = (Drawn(**row) for row in examples.rows())
    return score_rows(model, rows, lambda row, _, is_trained: [] if is_trained else groups_of(row))


def cell_summaries(totals: dict[Any, Breakdown]) -> list[dict[str, Any]]:
    """Sums up those groups that are difficulties."""
    cells = sorted(key for key in totals if isinstance(key, Difficulty))
    return [cell._asdict() | totals[cell].summary() for cell in cells]


def evaluate_examples(model: Model, examples: Examples) -> dict[str, Any]:
    """Sums up a model's scores on drawn examples."""
    if not (total := score_examples(model, examples, lambda row: ["all"]).get("all")):
        raise AllTrainedOnError("the model has trained on every one of these test examples")
    return total.summary() | {"left_out": len(examples.program) - total.count}
