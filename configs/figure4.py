"""Figures 4 and 5: programs, by length, nesting and strategy.

The paper's grid includes (4, 1) and (6, 3). Its extent here, lengths 4-6 and nestings 1-3, is our
choice.
"""

from ml_collections import ConfigDict

from lte.config import choose_preset, default_config, recipes


def use_the_papers_level_rule(config: ConfigDict, check_every: int) -> None:
    """Puts the paper's level rule back, under the fast optimizer.

    The rule takes six checks to see a plateau, and (6, 3) has 18 levels, so checks are frequent.
    The cooldown lowers the rate, alike for every strategy, so the rule leaves it alone.
    """
    config.curriculum.update(rule="paper", threshold=0.95, deadline=0.0)
    config.train.update(rate_decay=1.0, check_every=check_every)
    config.eval.validation_examples = 64


def fast(config: ConfigDict) -> None:
    """The paper's model size, for an accelerator. One window suits every cell, so all stack."""
    recipes.accelerator(config, window=136, steps=15_000)
    use_the_papers_level_rule(config, check_every=10)  # Larger batches hide a plateau for longer.


def cpu(config: ConfigDict) -> None:
    recipes.fast(config, cells=80, rows=12, window=96, steps=14_000)
    config.sweep.lengths = (2, 3, 4)


def medium(config: ConfigDict) -> None:
    """The same grid with a smaller model, for a CPU, and without the redraw."""
    recipes.fast(config, cells=128, rows=12, window=130, steps=14_000)
    use_the_papers_level_rule(config, check_every=20)
    config.curriculum.redraw = False


def pushdown(config: ConfigDict) -> None:
    """The same grid with a network that can learn these programs from their answers.

    The sampling is `medium`'s. The level rule is ours, since the paper's climbs too slowly here.
    """
    recipes.pushdown(config, cells=32, calls=10, digits=10, steps=4000)
    config.curriculum.redraw = False
    config.train.update(learning_rate=0.008, check_every=50)


def networks(config: ConfigDict) -> None:
    """`medium` and `pushdown` as two arms of one sweep."""
    config.sweep.arms = {}
    for name, preset in {"LSTM": medium, "pushdown": pushdown}.items():
        with (arm := default_config()).unlocked():
            preset(arm)
            del arm["seed"], arm["task"], arm.curriculum["strategy"]  # The axes set these.
        config.sweep.arms[name] = arm


def smoke(config: ConfigDict) -> None:
    recipes.smoke(config)
    config.model.num_layers = 1
    config.sweep.update(lengths=(1, 2), nestings=(1, 2))


def get_config(preset: str = "") -> ConfigDict:
    config = default_config()
    config.task.name = "program"
    with config.unlocked():
        config.sweep = {
            "lengths": (4, 5, 6),
            "nestings": (1, 2, 3),
            "strategies": ("baseline", "naive", "mix", "combined"),
            "seeds": (0,),
        }
        presets = {"fast": fast, "medium": medium, "cpu": cpu, "smoke": smoke}
        presets |= {"pushdown": pushdown, "networks": networks}
        choose_preset(preset, {"": recipes.paper, **presets})(config)
    return config
