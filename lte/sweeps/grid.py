"""Crosses a sweep's arms with its axes, which gives the settings of each run."""

import copy
import dataclasses
import itertools
import math
from collections.abc import Mapping
from typing import Any

from ml_collections import ConfigDict, FieldReference

from lte.config import flatten
from lte.config.arms import is_arm_key, naming_arm, read_arms
from lte.config.files import assign, axis_key, axis_values, editable_copy
from lte.config.schema import DEFAULTS, OPTIONS
from lte.config.values import AnyConfig, checked
from lte.errors import UserError

MAX_RUNS = 100_000
Settings = dict[str, Any]  # By dotted key.


@dataclasses.dataclass(frozen=True)
class Arm:
    """The runs of one arm. A sweep without arms has one, whose name is empty."""

    name: str
    shared: Settings  # What its runs have in common.
    derived: list[str]  # The keys that follow an axis, through a `FieldReference`.
    runs: list[Settings]


@dataclasses.dataclass(frozen=True)
class Grid:
    """A sweep's config, expanded."""

    base: Settings  # The config's own run keys, apart from those that are axes.
    axes: dict[str, tuple]
    arms: list[Arm]

    def reads_data_file(self, arm: Arm) -> bool:
        """Tells whether all of an arm's runs train on the file that the config itself names."""
        name = self.base.get("task.data")
        return bool(name) and arm.shared.get("task.data") == name


def _run_settings(config: ConfigDict, arm: Settings, point: Settings) -> Settings:
    """Edits the config to one value of each axis and to an arm's keys, and returns its settings."""
    if arm:  # The arm's references must not see what it set for the run before.
        config, arm = copy.deepcopy((config, arm))
    usual_network = config.get("model.name", DEFAULTS["model.name"])
    usual_options = {key for key in flatten(config) if key.startswith(OPTIONS)} - {*arm, *point}
    references = {key: value for key, value in arm.items() if isinstance(value, FieldReference)}
    constants = {key: value for key, value in arm.items() if key not in references}
    for key, value in [*point.items(), *constants.items()]:
        assign(config, key, value)
    for key, reference in references.items():  # Last, so that they follow the other keys.
        assign(config, key, checked(key, reference.get()))
    settings = flatten(config)
    for key in point:
        if arm and settings[key] != point[key]:
            raise UserError(
                f"it sets {key} to {settings[key]!r}, but that key is an axis of the sweep, with "
                f"the value {point[key]!r}: remove it from the arm or from the axes"
            )
    if "model.name" in arm and settings["model.name"] != usual_network:
        # The config's options were meant for its own network.
        return {key: value for key, value in settings.items() if key not in usual_options}
    return settings


def _expand_arm(name: str, config: ConfigDict, arm: Settings, axes: Mapping[str, tuple]) -> Arm:
    """Makes an arm's run at every point of the grid, and finds the settings that they share."""
    points = (dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values()))
    with naming_arm(name):
        usual = _run_settings(config, arm, {})
        runs = [_run_settings(config, arm, point) for point in points]
    usual = {key: value for key, value in usual.items() if key not in axes}
    derived = [key for key in usual if any(run.get(key) != usual[key] for run in runs)]
    return Arm(name, {key: usual[key] for key in usual if key not in derived}, derived, runs)


def expand(config: AnyConfig) -> Grid:
    """Lists the settings of every run of a sweep."""
    edited = editable_copy(config)
    arms, flat = read_arms(edited), flatten(edited)
    swept = (key for key in flat if key.startswith("sweep.") and not is_arm_key(key))
    axes = {axis_key(key): axis_values(key, flat[key]) for key in swept}
    if not axes and not arms:
        raise UserError(
            "this config describes one run: train it with `lte train`, or give it an axis, "
            "such as --config.sweep.seeds=0,1,2"
        )
    if (count := max(1, len(arms)) * math.prod(map(len, axes.values()))) > MAX_RUNS:
        raise UserError(f"the grid has {count:,} runs; the limit is {MAX_RUNS:,}")
    del edited["sweep"]  # Every assignment would go through all the axes' values.
    base = {key: value for key, value in flatten(edited).items() if key not in axes}
    expanded = [
        _expand_arm(name, *copy.deepcopy((edited, arm)), axes)
        for name, arm in (arms or {"": {}}).items()
    ]
    return Grid(base, axes, expanded)
