import numpy as np
import pytest

import lte
from experiments.paper.allocation import measures, training
from lte.config import resolve


def test_effective_dimension_counts_directions_whatever_the_basis():
    rng = np.random.default_rng(0)
    basis, _ = np.linalg.qr(rng.normal(size=(20, 5)))
    states = 7 + rng.normal(size=(5000, 5)) @ basis.T
    assert measures.effective_dimension(states) == pytest.approx(5, abs=0.05)


def test_a_readout_survives_a_shift_but_not_a_new_code():
    rng = np.random.default_rng(0)
    digits = rng.integers(10, size=(1000, 2))
    old, new = (np.eye(10)[digits].reshape(1000, 20) @ rng.normal(size=(20, 32)) for _ in range(2))
    readout = measures.fit_readout(old[:500], digits[:500])
    assert measures.readout_accuracy(readout, old[500:] + 3, digits[500:]) == 1
    assert measures.readout_accuracy(readout, new[500:], digits[500:]) < 0.3


def test_a_control_is_the_same_run_until_the_level_rises():
    config = resolve(lte.load_config("memorize:smoke", {
        "task.length": training.HARD, "curriculum.strategy": "naive", "train.max_steps": 60,
        "train.optimizer": "adam", "model.num_layers": 1,
    }))  # fmt: skip
    rising, control = (training.observe(config, rises, rise=40) for rises in (True, False))
    assert [row["level"] for row in rising] == [1, 2, 3, 4, 5, 6]
    assert [row["level"] for row in control] == [1, 2, 3, 4, 4, 4]
    same = [a["dimension"] == b["dimension"] for a, b in zip(rising, control, strict=True)]
    assert same == [True] * 4 + [False] * 2
    assert rising[3]["old_readout"] == rising[3]["new_readout"] > 0.2
