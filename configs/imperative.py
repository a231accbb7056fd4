"""Programs with real loops and branches. Here `nesting` is the most turns that a loop takes."""

from ml_collections import ConfigDict

from lte.config import choose_preset, default_config, recipes

# Of the programs of one pass from which `pushdown` learns its arithmetic. With fewer products and
# loops, it often turns its route for products off in the first steps, and never learns them.
OPERATIONS = "multiply," * 6 + "add,loop," * 4 + "divide," * 3 + "conditional," * 2
OPERATIONS += "equal,assign,max,min"


def fast(config: ConfigDict) -> None:
    recipes.fast(config, cells=120, rows=32, window=200, steps=20_000)


def quick(config: ConfigDict) -> None:
    """Trains `pushdown` from scratch, since an LSTM learns little of this task in minutes."""
    recipes.pushdown(config, cells=32, calls=24, digits=6, steps=5000)
    config.task.update(length=3, nesting=3, max_multiplier=9, shape="core")
    config.task.update(one_pass=0.94, operations=OPERATIONS)
    config.model.options.update(divides=True, multiplier_digits=1, iterates=True, paths=4, steps=48)
    config.curriculum.update(deadline=0.2, mix_fraction=0.3, variety=0.15)
    config.train.update(batch_size=14, window=287, check_every=125)
    config.eval.update(validation_examples=64, test_examples=1000)


def smoke(config: ConfigDict) -> None:
    config.task.update(length=1, nesting=2)
    recipes.smoke(config)


def get_config(preset: str = "") -> ConfigDict:
    config = default_config()
    config.task.update(name="imperative", length=6, nesting=8, max_multiplier=99)
    presets = {"": recipes.paper, "fast": fast, "quick": quick, "smoke": smoke}
    with config.unlocked():
        choose_preset(preset, presets)(config)
    return config
