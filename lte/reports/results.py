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
from lte.runs.behaviour import check_comparable
from lte.runs.files import read_json
from lte.runs.folder import RunFolder
from lte.runs.status import Status, is_cut_short, read_status
from lte.tasks import stored_task

_PAPER_ORDER = ("baseline", "naive", "mix", "combined")
_K = TypeVar("_K", bound=Hashable)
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
        """Words its values of these config keys."""
        return ", ".join(f"{key}={self.settings.get(key)}" for key in keys)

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
    groups = group(entries, lambda entry: entry.config.curriculum.strategy)
    return {name: groups[name] for name in sorted(groups, key=strategy_order)}


def scheme(entry: Entry) -> str:
    """Names how a run reads its input, such as `reversed, doubled`."""
    return SCHEMES[entry.config.task.reverse, entry.config.task.double]


def figure_number(task: str) -> int:
    """Which of the paper's figures suits a task: 4, 6 or 7."""
    paper = stored_task(task).paper
    return paper.figure if paper else 4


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


def sweep_file(root: Path) -> dict[str, Any]:
    """What the sweep was last started with; empty if the folder is not a sweep's."""
    return read_json(root / "sweep.json") if (root / "sweep.json").exists() else {}


def _data_checksum(folder: RunFolder) -> int | None:
    with contextlib.suppress(UserError):
        return (folder.result() or {}).get("data_checksum")
    return None


def _warn(reason: str) -> None:
    log.warning("warning: left out of the report: %s", reason)


def gather(root: Path, leave_out: Callable[[str], object] = _warn) -> list[Entry]:
    """Every run below a folder, once, in an order that depends on their settings alone.

    `leave_out` is told of each folder that is passed over, and why.
    """
    entries, sweep = [], sweep_file(root)
    shared, data = sweep.get("shared", {}), sweep.get("data")
    limits = {key: shared[key] for key in LIMITS if key in shared}
    for folder in _run_folders(root):
        try:
            config = folder.config()
        except UserError as error:
            leave_out(str(error))
            continue
        if data and _data_checksum(folder) in (None, data["checksum"]):  # By whatever path.
            config = read_config(flatten(config) | {"task.data": data["name"]})
        # A run that the sweep has yet to extend is unfinished; one that converged is like the rest.
        wanted = read_config(flatten(config) | limits) if limits else config
        status, result, failure = read_status(folder, wanted)
        if failure and not folder.failure_file.exists():
            log.warning("warning: %s", failure)
        if not result or result["stop_reason"] == "min_rate":
            config = wanted
        entries.append(Entry(folder, config, status, result, failure))

    check_comparable(entry.folder for entry in entries)
    runs = []
    for copies in group(entries, lambda entry: entry.config).values():
        runs.append(first := max(copies, key=lambda entry: entry.status == Status.DONE))
        for copy in (entry for entry in copies if entry is not first):
            leave_out(f"{copy.folder.path} has the same settings and seed as {first.folder.path}")

    def order(entry: Entry) -> tuple:
        config = entry.config
        strategy = strategy_order(config.curriculum.strategy)
        return dataclasses.astuple(config.task), strategy, config.seed, str(entry.folder.path)

    return sorted(runs, key=order)


def varying_keys(entries: Sequence[Entry]) -> list[str]:
    """Lists the config keys that differ among these runs, and could affect a score."""
    keys = dict.fromkeys(key for entry in entries for key in entry.settings)
    varying = (key for key in keys if len({entry.settings.get(key) for entry in entries}) > 1)
    return [key for key in varying if key not in SPEED_ONLY]


def constant_guess(result: dict[str, Any]) -> float:
    """Returns the test score of always writing the commonest character."""
    return result["test_details"]["constant_guess"]["char_accuracy"]


def literal_answers(entry: Entry) -> float | None:
    """Returns the share of a finished run's test programs that print one of their own literals."""
    return entry.result["test_details"]["literal_answers"] if entry.result else None
