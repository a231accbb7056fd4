"""The paper's addition task: print(A+B)."""

from ml_collections import ConfigDict

from lte.config import choose_preset, default_config, recipes


def fast(config: ConfigDict) -> None:
    recipes.fast(config, cells=96, rows=32, window=39, steps=20_000)


def every_length(config: ConfigDict) -> None:
    """Goes on from a `:fast` run, named by `train.init_from`, with all lengths and long carries."""
    recipes.fast(config, cells=96, rows=32, window=39, steps=50_000)
    config.curriculum.update(mix_fraction=0.85, deadline=0.01, variety=0.25)
    config.train.update(learning_rate=0.0025, check_every=400, cooldown=0.8)


def quick(config: ConfigDict) -> None:
    config.task.length = 3
    recipes.fast(config, cells=64, rows=24, window=39, steps=3200)


def smoke(config: ConfigDict) -> None:
    config.task.length = 2
    recipes.smoke(config)


def get_config(preset: str = "") -> ConfigDict:
    config = default_config()
    config.task.update(name="addition", length=9)
    if preset:
        presets = {"fast": fast, "every_length": every_length, "quick": quick, "smoke": smoke}
        choose_preset(preset, presets)(config)
    return config
