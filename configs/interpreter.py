"""A model that executes programs on numbers of any length. It is not the paper's."""

from ml_collections import ConfigDict

from lte.config import choose_preset, default_config, recipes


def full(config: ConfigDict) -> None:
    recipes.fast(config, cells=96, rows=4, window=256, steps=36_000)
    config.task.update(length=6, nesting=5)
    config.curriculum.update(mix_fraction=0.8, deadline=0.4)
    config.train.update(learning_rate=0.003, check_every=500, cooldown=0.55)
    config.eval.update(validation_examples=64, test_examples=256)


def quick(config: ConfigDict) -> None:
    recipes.fast(config, cells=60, rows=6, window=128, steps=14_000)
    config.task.update(length=5, nesting=1)
    config.curriculum.update(mix_fraction=0.4, deadline=0.3)
    config.train.update(learning_rate=0.005, check_every=200, cooldown=0.5)
    config.eval.update(validation_examples=64, test_examples=1000)


def smoke(config: ConfigDict) -> None:
    recipes.smoke(config)
    config.task.length = 2
    config.model.update(hidden_size=12, num_layers=2)


def get_config(preset: str = "") -> ConfigDict:
    config = default_config()
    config.task.update(shape="free", max_multiplier=99, trace=True, trace_format="columns")
    config.model.update(name="by_place", num_layers=3)
    choose_preset(preset, {"": full, "quick": quick, "smoke": smoke})(config)
    config.curriculum.update(variety=0.15, redraw=False)
    config.train.skip_long = True
    return config
