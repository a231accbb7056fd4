"""Programs with real loops and branches. Here `nesting` is the most turns that a loop takes."""

from ml_collections import ConfigDict

from lte.config import choose_preset, default_config, recipes


def fast(config: ConfigDict) -> None:
    recipes.fast(config, cells=120, rows=32, window=200, steps=20_000)


def quick(config: ConfigDict) -> None:
    config.task.update(length=1, nesting=2)
    recipes.fast(config, cells=64, rows=16, window=100, steps=4000)


def smoke(config: ConfigDict) -> None:
    config.task.update(length=1, nesting=2)
    recipes.smoke(config)


def get_config(preset: str = "") -> ConfigDict:
    config = default_config()
    config.task.update(name="imperative", length=6, nesting=8, max_multiplier=99)
    choose_preset(preset, {"": recipes.paper, "fast": fast, "quick": quick, "smoke": smoke})(config)
    return config
