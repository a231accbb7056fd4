"""Converts and checks config values, and compares configs."""

import ast
import contextlib
import dataclasses
import hashlib
import json
import numbers
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from ml_collections import ConfigDict

from lte import curriculum
from lte.config.schema import ADJUSTABLE, DEFAULTS, FIELDS, OPTIONS, RunConfig
from lte.errors import UserError, unknown
from lte.tasks import Difficulty

_BOOLEANS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}
_KINDS = {bool: "true or false", int: "an integer", float: "a number", str: "a name"}

AnyConfig: TypeAlias = ConfigDict | Mapping[str, Any] | RunConfig


def flatten(config: AnyConfig) -> dict[str, Any]:
    """The config as one dictionary with dotted keys."""
    items = vars(config) if dataclasses.is_dataclass(config) else config
    flat: dict[str, Any] = {}
    for key, value in items.items():  # type: ignore[union-attr]
        if isinstance(value, ConfigDict | Mapping) or dataclasses.is_dataclass(value):
            flat |= {f"{key}.{name}": inner for name, inner in flatten(value).items()}  # type: ignore[arg-type]
        else:
            flat[key] = value
    return flat


def nest(flat: Mapping[str, Any]) -> dict[str, Any]:
    """The inverse of `flatten`."""
    nested: dict[str, Any] = {}
    for key, value in flat.items():
        *parents, name = key.split(".")
        section = nested
        for parent in parents:
            section = section.setdefault(parent, {})
        section[name] = value
    return nested


def default_config() -> ConfigDict:
    """The paper's settings, locked against mistyped keys."""
    return ConfigDict(nest(DEFAULTS | {"model.options": {}})).lock()


def _convert(value: Any, kind: type) -> Any:
    if kind is str and isinstance(value, os.PathLike):
        return os.fspath(value)
    if kind is str and isinstance(value, list | tuple):
        return ",".join(map(str, value))
    if kind is str:
        return str(value) if isinstance(value, str | int) and not isinstance(value, bool) else None
    if kind is bool:
        return _BOOLEANS.get(str(value).lower())
    if isinstance(value, bool) or not isinstance(value, str | numbers.Real):
        return None
    try:
        number = float(value)
    except (ValueError, OverflowError):
        return None
    if kind is float:
        return number
    return int(number) if number.is_integer() else None


def converted(key: str, value: Any, kind: type) -> Any:
    """The value as a bool, int, float or str. It may be given as text, such as `1e5`."""
    if kind not in _KINDS:
        return value
    if (result := _convert(value, kind)) is None:
        raise UserError(f"{key} must be {_KINDS[kind]}, not {value!r}")
    return result


def _option(key: str, value: Any) -> Any:
    """Text is read as a literal, so that `4` names the same run however it was given."""
    with contextlib.suppress(ValueError, SyntaxError):
        value = ast.literal_eval(value)
    if not isinstance(value, bool | int | float | str):
        raise UserError(f"{key} must be a number, a name, or true or false, not {value!r}")
    return value


def is_run_key(key: str) -> bool:
    """Tells whether a dotted key is one of a run's settings."""
    return key in FIELDS or (key.startswith(OPTIONS) and key.removeprefix(OPTIONS).isidentifier())


def checked(key: str, value: Any) -> Any:
    """The value of a run key as its proper type, and within its limits."""
    if not is_run_key(key):
        raise unknown("config key", key, FIELDS)
    if key not in FIELDS:
        return _option(key, value)
    result, metadata = converted(key, value, type(DEFAULTS[key])), FIELDS[key].metadata
    if metadata["choices"] and result not in metadata["choices"]:
        raise unknown(key, result, metadata["choices"])
    if metadata["limits"]:
        low, high = metadata["limits"]
        if not low <= result <= high:
            raise UserError(f"{key} must be between {low:,} and {high:,}, not {value}")
    return result


def read_config(config: AnyConfig) -> RunConfig:
    """Checks each key alone and fills in the missing ones. Its task need not be registered."""
    nested = nest({key: checked(key, value) for key, value in flatten(config).items()})
    return RunConfig(**{
        name: type(getattr(RunConfig, name))(**value) if isinstance(value, dict) else value
        for name, value in nested.items()
    })  # fmt: skip


def resolve(config: AnyConfig) -> RunConfig:
    """Checks that the config describes a run that can be trained."""
    if not isinstance(config, RunConfig) and "sweep" in config:
        raise UserError("this config describes a sweep: run it with `lte sweep`")
    run = read_config(config)
    task, train = run.task.generator, run.train
    for name, value, limit in zip(Difficulty._fields, run.task.target, task.limit, strict=True):
        if value > limit:
            raise UserError(
                f"task.{name} must be between 1 and {limit} for {task.name}, not {value}"
            )
    for name, extra in run.eval.extras.items():
        if extra.length > task.limit.length or extra.nesting > task.limit.nesting:
            raise UserError(
                "eval.extra has {}, and {} goes up to {}x{}".format(name, task.name, *task.limit)
            )
    run.task.max_sizes(task)  # This names an operation that has no rule for a trace.
    if run.task.trace and run.task.shape == "typed":
        raise UserError("a trace has no rule for a variable that is set again: use task.shape=free")
    if run.task.trace and run.task.shape == "free" and not run.task.codec.answer_in_trace:
        raise UserError("a trace of free programs needs task.trace_format=columns")
    if run.task.trace and (task.trace is None or "," in task.alphabet):
        raise UserError(f"task.trace needs a task with a `trace` and no comma, unlike {task.name}")
    if run.task.codec.answer_in_trace and run.task.reverse_answer:
        raise UserError(
            "under task.trace_format=columns, there is no answer for task.reverse_answer"
        )
    curriculum.probabilities(
        run.curriculum.strategy, Difficulty(1, 1), run.task.target, run.curriculum.mix_fraction
    )
    if (train.cooldown or run.curriculum.deadline) and not train.limits:
        raise UserError(
            "train.cooldown and curriculum.deadline are shares of a budget: set train.max_steps, "
            "train.max_examples or train.max_seconds, or else set both shares to 0"
        )
    if run.curriculum.rule == "mastery" and not train.limits:
        raise UserError(
            "under the mastery rule the rate never decays, so training needs a limit: "
            "set train.max_steps, train.max_examples or train.max_seconds"
        )
    if run.curriculum.rule == "paper" and train.learning_rate < train.min_rate:
        raise UserError(
            f"train.learning_rate ({train.learning_rate}) is below train.min_rate "
            f"({train.min_rate}), at which training stops: lower train.min_rate"
        )
    return run


def differences(old: AnyConfig, new: AnyConfig, ignore: Collection[str] = ADJUSTABLE) -> list[str]:
    """Describes each run key whose value differs."""
    before, after = DEFAULTS | flatten(old), DEFAULTS | flatten(new)
    return [
        f"  {key}: {before.get(key)!r} in the folder, {after.get(key)!r} now"
        for key in before | after
        if key not in ignore and before.get(key) != after.get(key)
    ]


def fingerprint(config: AnyConfig, ignore: Collection[str] = ADJUSTABLE) -> str:
    """A short name for the settings. Defaults are left out, so a new key changes no name."""
    usual = DEFAULTS | {"train.unroll": 1}  # As in the names of stored sweeps that vary it.
    changed = {k: v for k, v in flatten(config).items() if k not in ignore and v != usual.get(k)}
    return hashlib.sha256(json.dumps(changed, sort_keys=True).encode()).hexdigest()[:8]


def folder_name(config: RunConfig, prefix: str) -> Path:
    """Names the default folder of a run or a sweep. A budget that the schedule follows counts."""
    budget = {f"train.{name}" for name in config.scheduled_budget}
    return Path("runs", f"{prefix}-{fingerprint(config, set(ADJUSTABLE) - budget)}")
