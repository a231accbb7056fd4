"""Configs: a `ConfigDict` while the user edits one, a frozen `RunConfig` once it is checked."""

from lte.config.files import choose_preset, load_config, override
from lte.config.schema import RunConfig
from lte.config.values import default_config, flatten, read_config, resolve

__all__ = [
    "RunConfig",
    "choose_preset",
    "default_config",
    "flatten",
    "load_config",
    "override",
    "read_config",
    "resolve",
]
