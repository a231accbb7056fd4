"""The paper's addition task: print(A+B)."""

from ml_collections import ConfigDict

from lte.config import choose_preset, default_config, recipes


def fast(config: ConfigDict) -> None:
    recipes.fast(config, cells=96, rows=32, window=39, steps=20_000)


def quick(config: ConfigDict) -> None:
    config.task.length = 3
    recipes.fast(config, cells=64, rows=24, window=39, steps=3200)


def smoke(config: ConfigDict) -> None:
    config.task.length = 2
    recipes.smoke(config)


def get_config(preset: str = "") -> ConfigDict:
    config = default_config()
    config.task.update(name="addition", length=9)
    choose_preset(preset, {"": recipes.paper, "fast": fast, "quick": quick, "smoke": smoke})(config)
    return config
