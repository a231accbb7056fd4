"""Gathers a sweep's runs from their folders."""

import collections
import contextlib
import dataclasses
import functools
import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from lte.config import RunConfig, flatten, read_config
from lte.config.schema import LIMITS, SPEED_ONLY
from lte.errors import UserError
from lte.log import log
from lte.model import Network
from lte.runs.behaviour import check_comparable
from lte.runs.files import read_json
from lte.runs.folder import ArmName, RunFolder
from lte.runs.status import Status, is_cut_short, read_status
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
    has_own_scheme: bool = False  # Whether the input scheme is an axis of the grid.

    @property
    def strategy(self) -> str:
        return self.config.curriculum.strategy

    @functools.cached_property
    def cell(self) -> tuple:
        """Its place in the grid. Runs with the same place and seed can be paired."""
        return *map(self.settings.get, _QUESTION_KEYS), self.has_own_scheme and scheme(self)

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
        return flatten(self.config)

    @property
    def setting(self) -> str:
        """Its place in the grid of the paper's figure, in words."""
        task, figure = self.config.task, figure_number(self.config.task.name)
        more = {4: f", nesting {task.nesting}", 7: f", {scheme(self)}"}
        return f"length {task.length}{more.get(figure, '')}"

    @property
    def test(self) -> dict[str, Any]:
        return self.result["test"] if self.result else {}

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
        last = self.folder.metrics()[-1:] if self.result else []
        is_final = last and last[0]["step"] == (self.result or {})["step"]
        return last[0]["validation"] if is_final else {}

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


def scheme(entry: Entry) -> str:
    """Names how a run reads its input, such as `reversed, doubled`."""
    return SCHEMES[entry.config.task.reverse, entry.config.task.double]


def figure_number(task: str) -> int:
    """Which of the paper's figures suits a task: 4, 6 or 7."""
    paper = stored_task(task).paper
    return paper.figure if paper else 4


def plotted_keys(task: str) -> set[str]:
    """Returns the config keys that the task's figures show."""
    keys = {"seed", "curriculum.strategy", "task.length", "task.nesting"}
    return keys | {"task.reverse", "task.double"} if figure_number(task) == 7 else keys


def _run_folders(root: Path) -> Iterator[RunFolder]:
    """Follows links, and passes through each real folder once."""
    visited = set()
    for folder, inner, names in os.walk(root, followlinks=True):
        inner.sort(key=lambda name: (os.path.islink(Path(folder, name)), len(name), name))
        if (real := os.path.realpath(folder)) in visited:
            inner.clear()
        elif {"config.json", "result.json", "metrics.jsonl"} & set(names):
            if "config.json" in names:
                inner.clear()
            yield RunFolder(folder)
        visited.add(real)
        for name in names:
            if not Path(folder, name).exists():
                log.warning("warning: %s is a link that leads nowhere", Path(folder, name))


def _sweep_file(root: Path) -> dict[str, Any]:
    """What the sweep was last started with; empty if the folder is not a sweep's."""
    return read_json(root / "sweep.json") if (root / "sweep.json").exists() else {}


def _data_checksum(folder: RunFolder) -> int | None:
    with contextlib.suppress(UserError):
        return (folder.result() or {}).get("data_checksum")
    return None


def _warn(reason: str) -> None:
    log.warning("warning: left out of the report: %s", reason)


def _read_entry(folder: RunFolder, sweep: dict[str, Any], data: dict[str, Any]) -> Entry:
    """Reads a run under its sweep's present limits, and under the name of its sweep's data file."""
    config, arm = folder.config(), folder.arm()
    own = sweep.get("arms", {}).get(arm.name, sweep)
    shared = own.get("shared", {})
    has_file = data and shared.get("task.data") == data["name"]
    if has_file and _data_checksum(folder) in (None, data["checksum"]):  # By whatever path.
        config = read_config(flatten(config) | {"task.data": data["name"]})
    # A run that the sweep has yet to extend is unfinished; one that converged is like the rest.
    limits = {key: shared[key] for key in LIMITS if key in shared}
    wanted = read_config(flatten(config) | limits) if limits else config
    status, result, failure = read_status(folder, wanted)
    if failure and not folder.failure_file.exists():
        log.warning("warning: %s", failure)
    if not result or result["stop_reason"] == "min_rate":
        config = wanted
    return Entry(folder, config, status, result, failure, arm, own.get("derived", ()))


def gather(root: Path, leave_out: Callable[[str], object] = _warn) -> list[Entry]:
    """Every run below a folder, once, in an order that depends on their settings alone.

    `leave_out` is told of each folder that is passed over, and why.
    """
    entries, sweep_file = [], functools.cache(_sweep_file)
    data = sweep_file(root).get("data", {})
    for folder in _run_folders(root):
        above = (path for path in folder.path.parents if path.is_relative_to(root))
        sweep = next(filter(None, map(sweep_file, above)), {})
        try:
            entries.append(_read_entry(folder, sweep, data))
        except UserError as error:
            leave_out(str(error))

    check_comparable(entry.folder for entry in entries)
    runs = []
    for copies in group(entries, lambda entry: entry.config).values():
        runs.append(first := max(copies, key=lambda entry: entry.status == Status.DONE))
        for copy in (entry for entry in copies if entry is not first):
            leave_out(f"{copy.folder.path} has the same settings and seed as {first.folder.path}")

    def order(entry: Entry) -> tuple:
        task, strategy = dataclasses.astuple(entry.config.task), strategy_order(entry.strategy)
        return entry.arm, task, strategy, entry.config.seed, str(entry.folder.path)

    arms = group(runs, lambda entry: entry.arm.name)
    if any(len(set(map(scheme, own))) > 1 for own in arms.values()):
        runs = [
            dataclasses.replace(run, has_own_scheme=figure_number(run.config.task.name) == 7)
            for run in runs
        ]
    return sorted(runs, key=order)


def varying_keys(entries: Sequence[Entry]) -> list[str]:
    """Lists the config keys that differ among these runs, and could affect a score."""
    keys = dict.fromkeys(key for entry in entries for key in entry.settings)
    varying = (key for key in keys if len({entry.settings.get(key) for entry in entries}) > 1)
    return [key for key in varying if key not in SPEED_ONLY]


def axis_keys(entries: Sequence[Entry]) -> list[str]:
    """Lists the keys that differ within some arm. With the arm's name, they tell runs apart."""
    arms = group(entries, lambda entry: entry.arm.name).values()
    return list(dict.fromkeys(key for own in arms for key in varying_keys(own)))


def constant_guess(result: dict[str, Any]) -> float:
    """Returns the test score of always writing the commonest character."""
    return result["test_details"]["constant_guess"]["char_accuracy"]


def literal_answers(entry: Entry) -> float | None:
    """Returns the share of a finished run's test programs that print one of their own literals."""
    return entry.result["test_details"]["literal_answers"] if entry.result else None
