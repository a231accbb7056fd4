"""The paper's programs: what does this code print?"""

from ml_collections import ConfigDict

from lte.config import choose_preset, default_config, recipes


def fast(config: ConfigDict) -> None:
    recipes.fast(config, cells=120, rows=32, window=56, steps=20_000)


def quick(config: ConfigDict) -> None:
    config.task.length = 2
    recipes.fast(config, cells=64, rows=24, window=48, steps=7000)


def smoke(config: ConfigDict) -> None:
    config.task.length = 2
    recipes.smoke(config)


def get_config(preset: str = "") -> ConfigDict:
    config = default_config()
    config.task.update(name="program", length=4, nesting=1)
    choose_preset(preset, {"": recipes.paper, "fast": fast, "quick": quick, "smoke": smoke})(config)
    return config
