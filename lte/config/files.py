"""Loads `FILE[:PRESET]` and applies overrides to it."""

import copy
import inspect
import json
import re
import runpy
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from lte.config.arms import ARMS, as_config, is_arm_key, override_arms, read_arms
from lte.config.schema import DEFAULTS, FIELDS
from lte.config.values import AnyConfig, checked, flatten, is_run_key, nest
from lte.errors import UserError, unknown

# A sweep's short names for its usual axes. Any other run key is an axis as `sweep.KEY`.
AXES = {
    "sweep.lengths": "task.length",
    "sweep.nestings": "task.nesting",
    "sweep.strategies": "curriculum.strategy",
    "sweep.seeds": "seed",
}
_ITEM = re.compile(r"""\s*(?:'([^']*)'|"([^"]*)"|([^,]*))\s*,""")


def bundled_configs() -> dict[str, Path]:
    """The project's config files: inside the package when installed, beside it in a checkout."""
    package = Path(__file__).parents[1]
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    return {path.stem: path for path in folder.glob("[!_]*.py")}


def split_spec(spec: str) -> tuple[Path, str]:
    """The file and the preset (or "") of `FILE[:PRESET]`."""
    name, colon, preset = spec.rpartition(":")
    if not colon or Path(spec).is_file():
        name, preset = spec, ""
    path, bundled = Path(name).expanduser(), bundled_configs()
    if path.is_file():
        return path, preset
    if name in bundled:
        return bundled[name], preset
    if path.stem in bundled:
        raise UserError(f"there is no file {name}. For the bundled one, use --config={path.stem}")
    nearby = [str(other) for other in path.parent.glob("*.py")]
    raise unknown("config file", name, nearby if path.suffix and nearby else bundled)


def choose_preset(name: str, presets: Mapping[str, Any]) -> Any:
    """For config files: `presets[name]`, or an error that names the nearest preset."""
    if name not in presets:
        raise unknown("preset", name, filter(None, presets))
    return presets[name]


def _run_file(path: Path, preset: str) -> Any:
    if path.suffix == ".json":
        if preset:
            raise UserError(f"{path} has no presets")
        stored = json.loads(path.read_bytes())
        return {key: value for key, value in stored.items() if key != "format_version"}
    # The file may import others beside it, now or when its code runs, also in a worker.
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)
    get_config = runpy.run_path(str(path)).get("get_config")
    if get_config is None:
        raise UserError(f"{path} must define get_config()")
    if preset and not inspect.signature(get_config).parameters:
        raise UserError(f"{path} has no presets: its get_config() takes no argument")
    return get_config(preset) if preset else get_config()


def axis_key(key: str) -> str:
    """The run key that a `sweep.` key varies."""
    run_key = AXES.get(key, key.removeprefix("sweep."))
    if not is_run_key(run_key):
        raise unknown("config key", key, [*AXES, ARMS, *(f"sweep.{name}" for name in FIELDS)])
    return run_key


def _items(text: str) -> list[str]:
    """Splits text like `4,5` or `(4, 5)`. A comma within quotes belongs to its item."""
    text = text.strip("()[] ").removesuffix(",") + ","
    return ["".join(parts).strip() for parts in _ITEM.findall(text)]


def axis_values(key: str, values: Any) -> tuple:
    """Reads a `sweep.` key's values from one value, a sequence, or text that lists them."""
    run_key = axis_key(key)
    if isinstance(values, str):
        values = [item for item in _items(values) if item or DEFAULTS.get(run_key) == ""]
    elif isinstance(values, np.ndarray):
        values = values.ravel().tolist()
    elif not isinstance(values, list | tuple | range):
        values = [values]
    if not values:
        raise UserError(f"{key} needs at least one value")
    return tuple(dict.fromkeys(checked(run_key, value) for value in values))


def editable_copy(config: AnyConfig, memo: dict | None = None) -> ConfigDict:
    """An unlocked copy, in which `FieldReference`s follow the copy's own values.

    So do those in anything else that is copied with the same `memo` of `copy.deepcopy`.
    """
    if not isinstance(config, ConfigDict):
        arms = read_arms(config)
        flat = {key: value for key, value in flatten(config).items() if not is_arm_key(key)}
        config = nest(flat | {ARMS: as_config(arms)} if arms else flat)
    return ConfigDict(copy.deepcopy(config, memo)).unlock()


def assign(config: ConfigDict, key: str, value: Any) -> None:
    """Sets a dotted key in place, so that references to it see the new value."""
    *parents, name = key.split(".")
    for parent in parents:
        if parent not in config:
            config[parent] = {}
        config = config[parent]
    with config.ignore_type():  # A file may have given a rate as `1`.
        config[name] = value


def _set(config: ConfigDict, key: str, value: Any) -> None:
    """Checks a value and sets it: on a sweep's axis for that key if there is one."""
    run_key = axis_key(key) if key.startswith("sweep.") else key
    axes = (k for k in flatten(config) if k.startswith("sweep.") and axis_key(k) == run_key)
    name = next(axes, key)
    is_axis = name.startswith("sweep.")
    assign(config, name, axis_values(name, value) if is_axis else checked(key, value))


def override(config: AnyConfig, overrides: Mapping[str, Any]) -> ConfigDict:
    """A copy with new values. In a sweep, setting a key that is an axis narrows the axis."""
    edited, changes = editable_copy(config, memo := dict[int, Any]()), dict(overrides)
    changes |= {key: copy.deepcopy(changes[key], memo) for key in filter(is_arm_key, changes)}
    if arms := read_arms(edited):  # They are no axis of values, so they are set aside meanwhile.
        del edited[ARMS]
    if isinstance(names := changes.get(ARMS), str):
        changes[ARMS] = [names] if names in arms else _items(names)
    for key, value in changes.items():
        if not is_arm_key(key):
            _set(edited, key, value)
    if arms := override_arms(arms, changes):
        assign(edited, ARMS, as_config(arms))
    if isinstance(edited.get("sweep"), ConfigDict):  # So that an array may replace a tuple.
        with edited.ignore_type():
            edited.sweep = ConfigDict(edited.sweep, type_safe=False)
    return edited.lock()


def load_config(spec: str, overrides: Mapping[str, Any] | None = None) -> ConfigDict:
    """Reads a config file, or a bundled one by name.

    Args:
      spec: `FILE[:PRESET]`, such as `configs/program.py:quick` or `program:quick`; or the
        `config.json` of a run.
      overrides: New values by dotted key, such as `{"task.length": 6}`.
    """
    path, preset = split_spec(str(spec))
    try:
        config = _run_file(path, preset)
    except UserError:
        raise
    except Exception as error:  # The file is the user's code, and may raise anything.
        raise UserError(f"{path} failed: {type(error).__name__}: {error}") from error
    if not isinstance(config, ConfigDict | Mapping):
        raise UserError(f"get_config() in {path} must return a ConfigDict")
    return override(config, overrides or {})
