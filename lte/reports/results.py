"""A run as a report sees it, and the ways in which runs are grouped."""

import collections
import contextlib
import dataclasses
import functools
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeVar

from lte.config import RunConfig, flatten
from lte.config.schema import SPEED_ONLY
from lte.errors import UserError
from lte.model import Network
from lte.runs.folder import ArmName, RunFolder
from lte.runs.status import Status, is_cut_short
from lte.tasks import stored_task

_PAPER_ORDER = ("baseline", "naive", "mix", "combined")
_K = TypeVar("_K", bound=Hashable)
METRICS = {
    "char_accuracy": "character accuracy, teacher-forced",
    "free_char_accuracy": "character accuracy, free-running",
    "exact_match": "exact match",
}
# Runs that differ in any of these are tested on different examples.
_QUESTION_KEYS = (
    "task.name", "task.length", "task.nesting", "task.operations", "task.data",
    "task.shape", "task.max_multiplier", "task.program_column", "task.target_column",
)  # fmt: skip
SCHEMES = {
    (False, False): "plain",
    (True, False): "reversed",
    (False, True): "doubled",
    (True, True): "reversed, doubled",
}


@dataclasses.dataclass(frozen=True)
class Entry:
    """One run, as a report sees it."""

    folder: RunFolder
    config: RunConfig
    status: Status
    result: dict[str, Any] | None
    failure: str | None
    arm: ArmName
    derived: Sequence[str]  # The keys that follow one of its sweep's axes.
    scheme_is_axis: bool = False  # Whether the grid has a cell for each input scheme.

    @property
    def strategy(self) -> str:
        return self.config.curriculum.strategy

    @property
    def scheme(self) -> str:
        """How it reads its input, such as `reversed, doubled`."""
        return SCHEMES[self.config.task.reverse, self.config.task.double]

    @functools.cached_property
    def cell(self) -> tuple:
        """Its place in the grid. Runs with the same place and seed can be paired."""
        question = map(self.settings.get, _QUESTION_KEYS)
        return *question, self.scheme if self.scheme_is_axis else None

    @property
    def cell_name(self) -> str:
        """Its place in the grid of the paper's figure, in words."""
        task = self.config.task
        more = {4: f", nesting {task.nesting}", 7: f", {self.scheme}"}
        return f"length {task.length}{more.get(figure_number(task.name), '')}"

    @property
    def parameters(self) -> int | None:
        """The network's size. Where no result has it, the network must be registered."""
        if self.result and "parameters" in self.result:
            return self.result["parameters"]
        with contextlib.suppress(UserError):
            return Network.of(self.config.model, self.config.task.codec.vocabulary).size()
        return None

    @property
    def outcome(self) -> str:
        """`finished`, `cut short`, `failed` or `unfinished`."""
        if is_cut_short(self.config, self.result):
            return "cut short"
        return {Status.DONE: "finished", Status.FAILED: "failed"}.get(self.status, "unfinished")

    @functools.cached_property
    def settings(self) -> dict[str, Any]:
        """Its config, by dotted key."""
        return flatten(self.config)

    @property
    def test(self) -> dict[str, Any]:
        """Its test scores; empty until it is finished."""
        return self.result["test"] if self.result else {}

    @property
    def constant_guess(self) -> float | None:
        """The test score of always writing the commonest character, once it is finished."""
        if not self.result:
            return None
        return self.result["test_details"]["constant_guess"]["char_accuracy"]

    @property
    def literal_answers(self) -> float | None:
        """The share of its test programs that print one of their literals, once it is finished."""
        return self.result["test_details"]["literal_answers"] if self.result else None

    @property
    def extra(self) -> dict[str, Any]:
        """The test scores at each difficulty of `eval.extra`; empty until it is finished."""
        return (self.result or {}).get("extra", {})

    @property
    def dtypes(self) -> set[str]:
        """The precisions that it has trained in."""
        return set(self.result.get("dtypes", ())) if self.result else self.folder.dtypes()

    def label(self, keys: Sequence[str]) -> str:
        """Names its arm, and words its values of these config keys."""
        values = (f"{key}={self.settings.get(key)}" for key in keys)
        return ", ".join(filter(None, [self.arm.name, *values]))

    @functools.cached_property
    def validation(self) -> dict[str, Any]:
        """The scores of the final weights on validation data; empty until it is finished."""
        if not (self.result and (checks := self.folder.metrics())):
            return {}
        return checks[-1]["validation"] if checks[-1]["step"] == self.result["step"] else {}

    @property
    def milestone(self) -> dict[str, Any] | None:
        """The test at the milestone, or the final one if training ended before it."""
        if not (self.result and self.config.eval.has_milestone):
            return None
        return self.result["milestone"] or self.result


def strategy_order(name: str) -> tuple[int, str]:
    """Returns a key that sorts strategies as the paper does, and others after them."""
    return _PAPER_ORDER.index(name) if name in _PAPER_ORDER else len(_PAPER_ORDER), name


def group(entries: Iterable[Entry], key: Callable[[Entry], _K]) -> dict[_K, list[Entry]]:
    """Groups runs by a key, in the order in which they come."""
    groups = collections.defaultdict(list)
    for entry in entries:
        groups[key(entry)].append(entry)
    return dict(groups)


def by_strategy(entries: Iterable[Entry]) -> dict[str, list[Entry]]:
    """Groups runs by strategy, in the paper's order."""
    groups = group(entries, lambda entry: entry.strategy)
    return {name: groups[name] for name in sorted(groups, key=strategy_order)}


def figure_number(task: str) -> int:
    """Returns the number of the paper's figure that suits a task: 4, 6 or 7."""
    paper = stored_task(task).paper
    return paper.figure if paper else 4


def plotted_keys(task: str) -> set[str]:
    """Returns the config keys that the task's figures show."""
    keys = {"seed", "curriculum.strategy", "task.length", "task.nesting"}
    return keys | {"task.reverse", "task.double"} if figure_number(task) == 7 else keys


def varying_keys(entries: Sequence[Entry]) -> list[str]:
    """Lists the config keys that differ among these runs, and could affect a score."""
    keys = dict.fromkeys(key for entry in entries for key in entry.settings)
    varying = (key for key in keys if len({entry.settings.get(key) for entry in entries}) > 1)
    return [key for key in varying if key not in SPEED_ONLY]


def axis_keys(entries: Sequence[Entry]) -> list[str]:
    """Lists the keys that differ within some arm. With the arm's name, they tell runs apart."""
    arms = group(entries, lambda entry: entry.arm.name).values()
    return list(dict.fromkeys(key for own in arms for key in varying_keys(own)))
