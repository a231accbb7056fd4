"""Figures 7 and 8: memorization, by length, strategy and input scheme.

Each run is tested twice: at its end (Figure 7) and at a milestone (Figure 8).
"""

from ml_collections import ConfigDict

from lte.config import choose_preset, default_config, recipes


def paper(config: ConfigDict) -> None:
    recipes.paper(config, redraw=False)  # An example has only one number.


def fast(config: ConfigDict) -> None:
    """The paper's model size, for an accelerator."""
    recipes.accelerator(config, window=200, steps=10_000)
    config.train.check_every = 40
    config.eval.milestone_examples = 300_000


def cpu(config: ConfigDict) -> None:
    """The milestone is in steps: so short a curriculum spends most examples on its first levels."""
    recipes.fast(config, cells=64, rows=6, window=188, steps=2000)
    config.train.check_every = 40
    config.eval.update(milestone_examples=0, milestone_steps=1200, test_examples=2000)
    config.eval.validation_examples = 64
    config.sweep.lengths = (10, 20, 30)


def smoke(config: ConfigDict) -> None:
    recipes.smoke(config)
    config.eval.milestone_examples = 1000
    config.sweep.update(lengths=(2, 3), strategies=("baseline", "combined"))


def get_config(preset: str = "") -> ConfigDict:
    config = default_config()
    config.task.name = "memorize"
    config.eval.milestone_examples = 20 * 500_000  # The paper's 20 epochs.
    with config.unlocked():
        config.sweep = {
            "lengths": (5, 15, 25, 35, 45, 55, 65),
            "task": {"reverse": (False, True), "double": (False, True)},
            "strategies": ("baseline", "naive", "mix", "combined"),
            "seeds": (0,),
        }
    choose_preset(preset, {"": paper, "fast": fast, "cpu": cpu, "smoke": smoke})(config)
    return config
