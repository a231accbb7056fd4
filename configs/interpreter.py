"""A model that executes programs on numbers of any length. It is not the paper's."""

from ml_collections import ConfigDict

from lte.config import choose_preset, default_config, recipes


def full(config: ConfigDict) -> None:
    recipes.fast(config, cells=96, rows=4, window=256, steps=45_000)
    config.task.update(length=6, nesting=5)
    config.curriculum.update(mix_fraction=0.8, deadline=0.3, redraw=False)
    config.train.update(learning_rate=0.003, check_every=1000, cooldown=0.7)
    config.eval.update(validation_examples=64, test_examples=256)


def quick(config: ConfigDict) -> None:
    """Only sums and differences, for which two minutes are enough."""
    recipes.fast(config, cells=48, rows=8, window=64, steps=2400)
    config.task.update(shape="chain", operations="add", length=5, nesting=1)
    config.curriculum.update(mix_fraction=0.6, deadline=0.3)
    config.train.update(learning_rate=0.006, check_every=200, cooldown=0.5)
    config.eval.update(validation_examples=64, test_examples=500)


def smoke(config: ConfigDict) -> None:
    recipes.smoke(config)
    config.task.length = 2
    config.model.update(hidden_size=12, num_layers=2)


def get_config(preset: str = "") -> ConfigDict:
    config = default_config()
    config.task.update(shape="free", max_multiplier=99, trace=True, trace_format="columns")
    config.model.update(name="by_place", num_layers=3)
    choose_preset(preset, {"": full, "quick": quick, "smoke": smoke})(config)
    config.curriculum.variety = 0.15
    config.train.skip_long = True
    return config
