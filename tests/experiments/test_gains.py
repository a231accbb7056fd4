from types import SimpleNamespace

import pytest

from experiments.paper import gains
from experiments.paper.gains import CANNOT_TELL, NOT_REPRODUCED, REPRODUCED
from lte.reports.statistics import Points

AHEAD, BEHIND, NOISY = Points([2, 3, 2.5]), Points([-2, -3, -2.5]), Points([9, -4, 1])


def runs(*seeds_and_scores):
    return [SimpleNamespace(config=SimpleNamespace(seed=s), score=x) for s, x in seeds_and_scores]


def test_runs_are_averaged_within_a_seed_and_paired_across_the_sides():
    ours = runs((1, 0.9), (0, 0.5), (0, 0.7), (2, 0.3), (7, 1.0))
    theirs = runs((0, 0.59), (1, 0.88), (2, 0.27))
    gain = gains.gain(ours, theirs, lambda run: run.score)
    assert gain.values == pytest.approx([1, 2, 3])
    assert str(gain) == "+2.0 (-0.5 to +4.5)"  # Student's t is 4.303 for three values.


@pytest.mark.parametrize(
    "found, always, sometimes_not",
    [
        ([AHEAD, AHEAD], REPRODUCED, NOT_REPRODUCED),
        ([AHEAD, BEHIND, NOISY], NOT_REPRODUCED, REPRODUCED),
        ([AHEAD, NOISY], CANNOT_TELL, CANNOT_TELL),
        ([AHEAD, Points([-30])], CANNOT_TELL, CANNOT_TELL),
        ([Points([30])], CANNOT_TELL, CANNOT_TELL),
    ],
)
def test_only_an_interval_proves_or_refutes(found, always, sometimes_not):
    assert (gains.always_ahead(found), gains.sometimes_behind(found)) == (always, sometimes_not)


def test_one_seed_can_show_an_order_but_not_refute_it():
    assert gains.ahead_with_one_seed([Points([3]), Points([1])]) == "reproduced, with one seed"
    assert gains.ahead_with_one_seed([Points([3]), Points([-30])]) == CANNOT_TELL


@pytest.mark.parametrize(
    "found, verdict",
    [
        (Points([0.1, -0.2, 0.2]), REPRODUCED),
        (BEHIND, NOT_REPRODUCED),
        (NOISY, CANNOT_TELL),
        (Points([0]), CANNOT_TELL),
    ],
)
def test_no_difference_needs_a_narrow_interval(found, verdict):
    assert gains.no_difference([found]) == verdict
