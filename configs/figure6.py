"""Figure 6: addition, by length and strategy."""

from ml_collections import ConfigDict

from lte.config import choose_preset, default_config, recipes


def fast(config: ConfigDict) -> None:
    """The paper's model size, for an accelerator."""
    recipes.accelerator(config, window=80, steps=15_000)


def cpu(config: ConfigDict) -> None:
    """Sums of every length nearly fill a row, so no strategy loses its budget to padding."""
    recipes.fast(config, cells=64, rows=9, window=115, steps=4000)
    config.sweep.lengths = (4, 6, 8)


def smoke(config: ConfigDict) -> None:
    recipes.smoke(config)
    config.sweep.lengths = (1, 2)


def get_config(preset: str = "") -> ConfigDict:
    config = default_config()
    config.task.name = "addition"
    with config.unlocked():
        config.sweep = {
            "lengths": (4, 5, 6, 7, 8, 9),
            "strategies": ("baseline", "naive", "mix", "combined"),
            "seeds": (0,),
        }
    choose_preset(preset, {"": recipes.paper, "fast": fast, "cpu": cpu, "smoke": smoke})(config)
    return config
