"""The paper's memorization task: read some digits, then write them again."""

from ml_collections import ConfigDict

from lte.config import choose_preset, default_config, recipes


def paper(config: ConfigDict) -> None:
    recipes.paper(config, redraw=False)  # An example has only one number.


def fast(config: ConfigDict) -> None:
    recipes.fast(config, cells=120, rows=12, window=108, steps=7000)
    config.train.check_every = 40  # The level rises by one at a check, and there are 35.


def quick(config: ConfigDict) -> None:
    config.task.length = 10
    recipes.fast(config, cells=64, rows=16, window=64, steps=7000)


def smoke(config: ConfigDict) -> None:
    config.task.length = 2
    recipes.smoke(config)


def get_config(preset: str = "") -> ConfigDict:
    config = default_config()
    config.task.update(name="memorize", length=35)
    config.train.update(max_examples=20 * 500_000, min_rate=0.0)  # 20 epochs, whatever the rate.
    choose_preset(preset, {"": paper, "fast": fast, "quick": quick, "smoke": smoke})(config)
    return config
