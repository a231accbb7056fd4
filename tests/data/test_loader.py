import dataclasses
import os

import numpy as np
import pytest

import lte
from lte.data.loader import Prefetcher
from lte.workers import start_workers, usable_cores
from tests.helpers import loaded_run


def first_block(run, source, workers=None):
    prefetcher = Prefetcher(source)
    prefetcher.executor = workers or prefetcher.executor
    prefetcher.request(0, run.level, run.probabilities, run.leftover)
    return tuple(prefetcher.result().block)


def test_workers_make_the_same_blocks_even_of_a_users_task():
    run, trainer = loaded_run("executor:smoke"), os.getpid()
    task = run.task

    def sample(rng, request):
        if os.getpid() == trainer:
            raise lte.UserError("made by the trainer")
        return task.sample(rng, request)

    source = dataclasses.replace(run.source, task=dataclasses.replace(task, sample=sample))
    with pytest.raises(lte.UserError):
        first_block(run, source)
    with start_workers(1, usable_cores()) as workers:
        np.testing.assert_equal(first_block(run, source, workers), tuple(run.data.block))


def test_a_run_outlives_its_workers():
    run = loaded_run("program:smoke")
    with start_workers(1, usable_cores()) as workers:
        assert workers.submit(os._exit, 1).exception()
        np.testing.assert_equal(first_block(run, run.source, workers), tuple(run.data.block))
