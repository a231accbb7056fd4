import pytest

from experiments.benchmark import measures


@pytest.mark.parametrize("dtype", ["auto", "native"])
def test_the_ceiling_takes_precisions_that_are_no_arrays_type(dtype):
    result = measures.measure("ceiling", ("program", {"model.dtype": dtype}), 1, 0.01)
    assert result["gflops"] > 0
