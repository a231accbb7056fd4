"""A model that executes programs: attention, and a written trace. It is not the paper's."""

from ml_collections import ConfigDict

from lte.config import choose_preset, default_config, recipes


def full(config: ConfigDict) -> None:
    recipes.fast(config, cells=80, rows=8, window=200, steps=32_000)
    config.task.update(length=6, nesting=3)
    config.curriculum.update(mix_fraction=0.4, variety=0.1, deadline=0.25)
    config.train.update(learning_rate=0.0045, check_every=300, cooldown=0.4)


def quick(config: ConfigDict) -> None:
    recipes.fast(config, cells=80, rows=12, window=96, steps=8000)
    config.task.update(length=3, nesting=2)
    config.train.update(learning_rate=0.005, check_every=200)


def smoke(config: ConfigDict) -> None:
    recipes.smoke(config)
    config.task.length = 2


def get_config(preset: str = "") -> ConfigDict:
    config = default_config()
    config.task.update(name="program", trace=True)
    config.model.name = "lstm_attention"
    config.curriculum.order = "length"
    choose_preset(preset, {"": full, "quick": quick, "smoke": smoke})(config)
    return config
