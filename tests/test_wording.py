import pytest

from lte.wording import counted


@pytest.mark.parametrize(("count", "text"), [(0, "0 runs"), (1, "1 run"), (1200, "1,200 runs")])
def test_a_count_agrees_with_its_noun(count, text):
    assert counted(count, "run") == text
