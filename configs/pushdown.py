"""A model that learns to execute programs from their answers alone. It is not the paper's."""

from ml_collections import ConfigDict

from lte.config import choose_preset, default_config, recipes

OPERATIONS = "add,add,add,multiply,multiply,conditional,loop,loop,assign,identity,equal,max,min,abs"


def full(config: ConfigDict) -> None:
    recipes.fast(config, cells=64, rows=16, window=191, steps=130_000)
    config.task.update(length=6, nesting=5, shape="typed", max_multiplier=99, operations=OPERATIONS)
    config.model.update(num_layers=3, options={"calls": 12, "digits": 10})
    config.curriculum.update(deadline=0.4, mix_fraction=0.5, variety=0.15)
    config.train.update(check_every=200, cooldown=0.4, skip_long=True)


def quick(config: ConfigDict) -> None:
    """The paper's programs."""
    recipes.fast(config, cells=64, rows=16, window=111, steps=11_000)
    config.task.update(length=4, nesting=2)
    config.model.update(num_layers=3, options={"calls": 8, "digits": 7})
    config.curriculum.deadline = 0.3
    config.train.update(check_every=200, cooldown=0.4)


def smoke(config: ConfigDict) -> None:
    recipes.smoke(config)
    config.task.length = 2
    config.model.update(num_layers=1, options={"calls": 4, "digits": 4})


def get_config(preset: str = "") -> ConfigDict:
    config = default_config()
    config.model.name = "pushdown"
    with config.unlocked():
        choose_preset(preset, {"": full, "quick": quick, "smoke": smoke})(config)
    return config
