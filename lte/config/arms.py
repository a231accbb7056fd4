"""Reads and edits `sweep.arms`, which maps a name to the settings of that arm's runs."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

from ml_collections import ConfigDict, FieldReference

from lte.config.values import checked, nest
from lte.errors import UserError, unknown

ARMS = "sweep.arms"
MAX_NAME = 100  # Characters.
Arms = dict[str, dict[str, Any]]  # Each arm's values, or references to values, by dotted key.


def is_arm_key(key: str) -> bool:
    """Tells whether a dotted key is `sweep.arms`, or is below it."""
    return f"{key}.".startswith(f"{ARMS}.")


@contextlib.contextmanager
def naming_arm(name: str) -> Iterator[None]:
    """Makes an error say which arm it is about, if the sweep has arms."""
    try:
        yield
    except UserError as error:
        raise UserError(f"arm {name!r}: {error}" if name else str(error)) from error


def _settings(section: Any, prefix: str = "") -> dict[str, Any]:
    """Flattens and checks an arm's settings. A `FieldReference` stays one."""
    if not isinstance(section, ConfigDict | Mapping):
        raise UserError(f"expected settings like {{'model': {{'name': 'gru'}}}}, not {section!r}")
    is_config = isinstance(section, ConfigDict)
    settings: dict[str, Any] = {}
    for name, value in section.items(True) if is_config else section.items():  # type: ignore[call-arg]
        key = f"{prefix}{name}"
        if isinstance(value, ConfigDict | Mapping):
            settings |= _settings(value, f"{key}.")
        else:
            settings[key] = value if isinstance(value, FieldReference) else checked(key, value)
    return settings


def checked_arms(given: Any) -> Arms:
    """Checks a value of `sweep.arms`, and returns its arms in their given order."""
    if not isinstance(given, ConfigDict | Mapping) or not given:
        raise UserError(f"{ARMS} must map at least one name to its settings")
    arms = {}
    # A ConfigDict has no public way to list its keys unsorted.
    for name in given._fields if isinstance(given, ConfigDict) else given:
        is_text = isinstance(name, str) and name.strip() and name.isprintable()
        if not is_text or "." in name or len(name) > MAX_NAME:
            raise UserError(
                f"an arm's name must be a line of 1 to {MAX_NAME} characters with no dot, "
                f"not {name!r}"
            )
        with naming_arm(name):
            arms[name] = _settings(given[name])
    return arms


def read_arms(config: Any) -> Arms:
    """Returns a config's arms, if it has any."""
    if not isinstance(config, ConfigDict | Mapping):
        return {}
    if ARMS in config:
        return checked_arms(config[ARMS])
    return checked_arms(config["sweep"]["arms"]) if "arms" in config.get("sweep", ()) else {}


def as_config(arms: Arms) -> ConfigDict:
    """Turns arms back into a value of `sweep.arms`."""
    config = ConfigDict()
    for name, settings in arms.items():
        config[name] = nest(settings)
    return config


def override_arms(arms: Arms, overrides: Mapping[str, Any]) -> Arms:
    """Applies overrides to a config's arms.

    A run key applies to every run, so the arms give up their own values of it. `sweep.arms` has
    either new arms or the names of those to keep, and `sweep.arms.NAME.KEY` sets one arm's key.
    """
    arms = {
        name: {key: value for key, value in settings.items() if key not in overrides}
        for name, settings in arms.items()
    }
    given = overrides.get(ARMS)
    chosen = given if isinstance(given, list | tuple) else ()
    if given is not None and not chosen:
        arms = checked_arms(given)
    for key, value in overrides.items():
        if key.startswith(f"{ARMS}."):
            name, _, run_key = key.removeprefix(f"{ARMS}.").partition(".")
            added = checked_arms({name: {run_key: value} if run_key else value})
            arms[name] = arms.get(name, {}) | added[name]
    for name in chosen:
        if name not in arms:
            raise unknown("arm", str(name), arms)
    return {name: arms[name] for name in chosen or arms}
