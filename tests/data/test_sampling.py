import collections

import numpy as np
import pytest

import lte
from lte.data.sampling import SPLITS, draw, held_out, split_of
from lte.tasks import TASKS, Difficulty


@pytest.mark.parametrize("name, size", [("memorize", 10), ("addition", 100), ("program", None)])
def test_tiny_spaces_neither_hang_nor_leak(name, size):
    seen = [set(held_out(name, Difficulty(1, 1), split, 2000).program.tolist()) for split in SPLITS]
    assert all(seen)
    assert len(set.union(*seen)) == sum(map(len, seen))
    assert size in (None, sum(map(len, seen)))


def test_the_hash_never_changes_and_ignores_padding():
    programs = np.array([b"%d" % digit for digit in range(10)] + [b"print((5997-738))"])
    assert split_of(programs).tolist() == [2, 1, 0, 2, 2, 0, 2, 0, 0, 2, 0]
    assert split_of(programs.astype("S100")).tolist() == split_of(programs).tolist()


def test_splits_are_thirds():
    programs = np.array([b"print(%d+%d)" % (a, b) for a in range(150) for b in range(200)])
    np.testing.assert_allclose(np.bincount(split_of(programs).astype(int)), 10000, atol=300)


def test_seed_and_input_options_leave_the_split_alone():
    def programs(split, **overrides):
        config = lte.load_config("addition", {"task.length": 1} | overrides)
        return {example["program"] for example in lte.sample(config, 2000, split)}

    options = {"seed": 7, "task.reverse": True, "task.double": True, "task.scramble": True}
    assert programs("test") == programs("test", **options) != programs("train")


def test_an_uneven_split_does_not_bend_the_curriculum():
    odds = np.array([[0.5], [0.0], [0.5]])
    examples = draw(TASKS["memorize"], np.random.default_rng(0), odds, 10000, "train")
    counts = collections.Counter(examples.length.tolist())
    assert set(counts) == {1, 3} and abs(counts[1] - 5000) < 150
    assert (np.strings.str_len(examples.program) == examples.length).all()


@pytest.mark.parametrize("most, message", [(2, "too few different programs"), (1, "max_chars")])
def test_a_faulty_task_gets_an_error(most, message):
    sample = lte.one_at_a_time(lambda rng, length, nesting: ("11", "1"))
    lte.register_task(lte.Task("one", "1", sample, lambda difficulty: (most, 1)))
    with pytest.raises(lte.UserError, match=message):
        for split in SPLITS:
            held_out("one", Difficulty(1, 1), split, 5)
