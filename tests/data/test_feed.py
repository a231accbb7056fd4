import dataclasses
import os

import numpy as np
import pytest

import lte
from lte.config import resolve
from lte.data import helpers
from lte.training.run import Run


def test_helper_processes_make_the_same_blocks_even_of_a_users_task():
    here, there = (Run(resolve(lte.load_config("executor:smoke")), "unused") for _ in range(2))
    task, trainer = there.feed.task, os.getpid()

    def sample(rng, request):
        if os.getpid() == trainer:
            raise lte.UserError("made by the trainer")
        return task.sample(rng, request)

    there.feed.task = dataclasses.replace(task, sample=sample)
    with pytest.raises(lte.UserError):
        there.block()
    with helpers.start(1) as there.feed.helpers:
        np.testing.assert_equal(tuple(there.block()), tuple(here.block()))


def test_a_run_outlives_its_helpers():
    run = Run(resolve(lte.load_config("program:smoke")), "unused")
    with helpers.start(1) as run.feed.helpers:
        assert run.feed.helpers.submit(os._exit, 1).exception()
        assert run.block().examples.all() and run.feed.helpers is None
