"""Does a curriculum's gain depend on the network? A toy study, which docs/study.md explains."""

from ml_collections import ConfigDict

import lte

PUSHDOWN = {"name": "pushdown", "hidden_size": 16, "options": {"calls": 4, "digits": 4}}


def get_config() -> ConfigDict:
    settings = {
        "task.length": 2,
        "model.num_layers": 1,
        "train.max_steps": 300,
        "train.check_every": 25,
        "eval.test_examples": 500,
        "eval.extra": "3x1,4x1",
        "sweep.arms": {
            "LSTM": {"model": {"hidden_size": 48}},
            "pushdown": {"model": PUSHDOWN, "train": {"window": 63}},
        },
        "sweep.strategies": ("baseline", "combined"),
        "sweep.train.learning_rate": (0.004, 0.016),
        "sweep.seeds": (0, 1, 2),
    }
    return lte.load_config("program:quick", settings)
