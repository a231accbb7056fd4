import dataclasses

import numpy as np
import pytest

import lte
from lte.config import resolve
from lte.runs.progress import Progress
from lte.training import schedule

PAPER = resolve(lte.load_config("program", {"task.length": 2}))
FAST = resolve(lte.load_config("program:fast", {"task.length": 5, "train.max_steps": 1000}))


def checks(accuracies, progress=Progress(), level_accuracy=0.0):  # noqa: B008
    for accuracy in accuracies:
        progress = schedule.after_check(PAPER, progress, accuracy, level_accuracy)
    return progress


def test_validation_accuracy_must_be_above_95_percent():
    assert checks([0.5], level_accuracy=0.95).level == 0
    assert checks([0.5], level_accuracy=0.951) == Progress(level=1)


def test_a_plateau_is_judged_against_five_checks_earlier():
    assert checks([0.5, 0.4, 0.3, 0.2, 0.1]).level == 0
    assert checks([0.5, 0.9, 0.9, 0.9, 0.9, 0.51]).level == 0
    assert checks([1.0] * 6).level == 1
    assert checks([0.5, 0.1, 0.1, 0.1, 0.1, 0.49]) == Progress(level=1, history=())


def test_at_the_last_level_the_rate_decays_until_it_is_below_the_minimum():
    almost = checks([0.5] * 27, Progress(level=1), level_accuracy=1.0)
    assert schedule.base_rate(PAPER.train, almost) == pytest.approx(0.5 * 0.8**27)
    assert almost.level == 1 and schedule.stop_reason(PAPER.train, almost) is None
    assert schedule.stop_reason(PAPER.train, checks([0.5], almost, 1.0)) == "min_rate"


def test_mastery_ignores_plateaus_and_meets_its_deadline():
    stuck = Progress(step=10, history=(0.9,) * 5)
    assert schedule.after_check(FAST, stuck, 0.1, 0.1).level == 0
    assert schedule.after_check(FAST, stuck, 0.1, 0.99).level == 1
    late = dataclasses.replace(stuck, step=round(1000 * FAST.curriculum.deadline))
    assert schedule.after_check(FAST, late, 0.1, 0.1).level == 4


def test_warm_up_and_cooldown():
    train = dataclasses.replace(FAST.train, learning_rate=1.0, warmup_steps=10, cooldown=0.5)
    rates = schedule.rates(train, Progress(), np.array([0, 9, 500, 750, 999]), np.zeros(5))
    np.testing.assert_allclose(rates, [0.1, 1, 1, 0.5, 0.002], rtol=1e-5)
