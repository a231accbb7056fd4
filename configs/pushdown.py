"""A model that learns to execute programs from their answers alone. It is not the paper's.

`experiments/executing/bundled_pushdown.py` trains the bundled one, in stages.
"""

from ml_collections import ConfigDict

from lte.config import choose_preset, default_config, recipes

# Products are drawn most, since their tables take longest to learn.
OPERATIONS = "add," * 3 + "multiply," * 4 + "conditional,loop," * 2
OPERATIONS += "assign,identity,equal,max,min,abs"


def first(config: ConfigDict) -> None:
    """The bundled model's first stage, which neither divides nor iterates."""
    recipes.pushdown(config, cells=32, calls=12, digits=10, steps=14_000)
    config.task.update(length=6, nesting=5, shape="typed", max_multiplier=99, operations=OPERATIONS)
    config.curriculum.update(deadline=0.15, mix_fraction=0.5, variety=0.15)
    config.train.update(learning_rate=0.006, cooldown=0.7, check_every=200)


def tuning(config: ConfigDict) -> None:
    """The bundled model's network and task. Use it with `train.init_from` to tune that model."""
    first(config)
    config.task.update(name="imperative", nesting=8, shape="core", one_pass=0.9)
    config.task.operations += ",divide,divide"
    config.model.options.update(splits_rows=True, divides=True, iterates=True)
    config.model.options.update(calls=32, paths=8, steps=256)
    # Decay would erase whatever a user's own programs do not need.
    config.train.update(batch_size=12, window=511, weight_decay=0.0)
    config.eval.test_examples = 1000


def quick(config: ConfigDict) -> None:
    """The paper's programs."""
    recipes.pushdown(config, cells=32, calls=8, digits=7, steps=1200)
    config.task.update(length=4, nesting=2)


def smoke(config: ConfigDict) -> None:
    recipes.smoke(config)
    config.task.length = 2
    config.model.update(name="pushdown", num_layers=1, options={"calls": 4, "digits": 4})


def get_config(preset: str = "") -> ConfigDict:
    config = default_config()
    presets = {"": tuning, "first": first, "quick": quick, "smoke": smoke}
    with config.unlocked():
        choose_preset(preset, presets)(config)
    return config
