"""What a task is: a way to write programs and their answers at a given difficulty."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from lte.tasks import text
from lte.tasks.language import reading


class Difficulty(NamedTuple):
    """The paper's two knobs."""

    length: int
    nesting: int


@dataclasses.dataclass(frozen=True)
class Request:
    """The difficulty of each example that a task is asked for.

    Attributes:
      length: Each example's length.
      nesting: Each example's nesting.
      redraw: If set, the probabilities of length 1, 2, ... from which each number draws its own.
      variety: The share of literals that are as people type them: see `text.typical`.
      is_training: Whether they are of the training split, where a task may mix in other kinds.
    """

    length: np.ndarray
    nesting: np.ndarray
    redraw: np.ndarray | None = None
    variety: float = 0.0
    is_training: bool = True

    def lengths(self, rng: np.random.Generator, rows: np.ndarray | None = None) -> np.ndarray:
        """The length of the next number in each of `rows` (by default, in every example)."""
        own = self.length if rows is None else self.length[rows]
        if self.redraw is None:
            return own
        return 1 + rng.choice(len(self.redraw), size=len(own), p=self.redraw)

    def literals(
        self,
        rng: np.random.Generator,
        rows: np.ndarray | None = None,
        beside: np.ndarray | None = None,
    ) -> np.ndarray:
        """The next literal in each of `rows`. `beside` has the one before it, if there is one."""
        lengths = self.lengths(rng, rows)
        values = text.literals(rng, lengths)
        if not self.variety:
            return values
        typical = text.typical(rng, values, lengths, values if beside is None else beside)
        return np.where(rng.random(len(values)) < self.variety, typical, values)


# Returns the programs and their targets, as two arrays of ASCII byte strings.
Sampler = Callable[[np.random.Generator, Request], tuple[np.ndarray, np.ndarray]]


class Trace(NamedTuple):
    """The intermediate values that a model writes under `task.trace`, each ended by a comma.

    Attributes:
      steps: For a program, each step's description and its value, in the task's alphabet.
      max_chars: An upper bound on the values' characters at a difficulty, with their commas.
      backwards: Whether a value is written last digit first, as carries travel. A sign leads.
      step_pattern: A regular expression for a well-formed step, as it is written.
    """

    steps: Callable[[str], Sequence[tuple[str, ...]]]
    max_chars: Callable[[Difficulty], int]
    backwards: bool = True
    step_pattern: str = ".*"

    def _turned(self, value: str) -> str:
        digits = value.removeprefix("-")
        return value.removesuffix(digits) + digits[::-1] if self.backwards else value

    def write(self, program: str) -> str:
        """Returns a program's true trace, as the model should write it."""
        return "".join(f"{self._turned(step[1])}," for step in self.steps(program))

    def values(self, written: str) -> list[str]:
        """The values in a written trace, as people read them."""
        return [self._turned(value) for value in written.removesuffix(",").split(",") if written]


class ProgramOptions(NamedTuple):
    """The `task.` keys that change what the program task and the imperative task write."""

    operations: tuple[str, ...] = ()
    shape: str = "chain"
    max_multiplier: int = 0
    trace_format: str = "values"
    one_pass: float = 0.0


class InThePaper(NamedTuple):
    """Where a task stands in the paper."""

    figure: int  # That plots the task: 4, 6 or 7.
    scale: str  # How long and how far the paper trains on it.


@dataclasses.dataclass(frozen=True)
class Task:
    """A source of examples, and how to read and score others like them.

    Attributes:
      name: The value of `task.name` that selects it.
      alphabet: Every character of its programs and targets: ASCII, without `@` and `.`.
      sample: Writes many examples at once; `one_at_a_time` makes one from a plain function.
      max_chars: Upper bounds on the characters of a program and of a target at a difficulty.
      limit: The greatest difficulty that it supports.
      read: Turns a user's text into a `Reading`, given the difficulty that a model trained up to.
      multiline: Whether a program typed at the prompt goes on until its `print`.
      operations: Names the kinds that a program belongs to. Each kind gets scores of its own.
      places: For each character of a target, a number to sort by and the name of its place.
      trace: What a model writes before its answer under `task.trace`.
      region: Words for the programs that are about as hard as a given one. An exported model knows
        its accuracy in each region, and warns where that is low.
      with_options: Makes the task for other `ProgramOptions`.
      counts: Counts things in a program, by name. A model warns of more than it was ever shown.
      magnitudes: Measures a program's values, for a network that has room for only so many digits.
      statements: Counts the statements that a program runs. Scores are broken down by that.
      drawn_at_once: How many examples to draw at a time for a user, who may want only a few.
      paper: Where the paper has it. Other tasks are drawn as heatmaps.
    """

    name: str
    alphabet: str
    sample: Sampler
    max_chars: Callable[[Difficulty], tuple[int, int]]
    limit: Difficulty = Difficulty(1000, 1)
    read: Callable[[str, Difficulty], reading.Reading] = reading.read_verbatim
    multiline: bool = False
    operations: Callable[[str], list[str]] = reading.PYTHON.operations
    places: Callable[[str], list[tuple[float, str]]] = reading.place_values
    paper: InThePaper | None = None
    trace: Trace | None = None
    region: Callable[[str], reading.Region | str] | None = None
    with_options: Callable[[ProgramOptions], "Task"] | None = None
    counts: Callable[[str], dict[str, int]] = lambda program: {"character": len(program)}
    magnitudes: Callable[[str], reading.Magnitudes | None] = lambda program: None
    statements: Callable[[str], int | None] = lambda program: None
    drawn_at_once: int = 4096


def one_at_a_time(example: Callable[[np.random.Generator, int, int], tuple[str, str]]) -> Sampler:
    """Makes a sampler from `example(rng, length, nesting) -> (program, target)`."""

    def sample(rng: np.random.Generator, request: Request) -> tuple[np.ndarray, np.ndarray]:
        cells = zip(request.length.tolist(), request.nesting.tolist(), strict=True)
        programs, targets = zip(*(example(rng, *cell) for cell in cells), strict=True)
        return as_bytes(programs), as_bytes(targets)

    def as_bytes(texts: tuple[str, ...]) -> np.ndarray:
        return np.array([one.encode() for one in texts])

    return sample
