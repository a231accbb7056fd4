"""A model that executes programs: attention, and a written trace. It is not the paper's."""

from ml_collections import ConfigDict

from lte.config import choose_preset, default_config, recipes


def full(config: ConfigDict) -> None:
    """The bundled model.

    The target comes early and the cooldown is long, since the last few errors take most training.
    """
    recipes.fast(config, cells=80, rows=7, window=266, steps=31_500)
    config.model.num_layers = 3
    config.task.update(length=6, nesting=3)
    config.curriculum.update(mix_fraction=0.4, variety=0.1, deadline=0.2)
    config.train.update(learning_rate=0.004, check_every=400, cooldown=0.5)


def quick(config: ConfigDict) -> None:
    recipes.fast(config, cells=80, rows=7, window=142, steps=0)
    config.task.update(length=3, nesting=2)
    config.curriculum.deadline = 0.35
    config.train.update(max_examples=120_000, learning_rate=0.005, check_every=200, cooldown=0.4)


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
