import pytest

import lte
from lte.config import resolve
from lte.sweeps import plugins
from lte.sweeps.plan import make_plan
from lte.tasks.language.reading import operations
from lte.tasks.program import OPERATIONS
from tests.helpers import printed_by


def config(names, nesting=1):
    return lte.load_config("program", {"task.operations": names, "task.nesting": nesting})


def test_only_the_chosen_are_drawn():
    examples = lte.sample(config("add, conditional"), 200)
    kinds = {kind for example in examples for kind in operations(example["program"])}
    assert kinds == {"add or subtract", "conditional"}


def test_naming_all_six_is_the_default():
    everything = config(("add", "multiply", "identity", "assign", "loop", "conditional"), 3)
    assert lte.sample(everything, 100) == lte.sample(config("", 3), 100)


def test_a_registered_operation_is_true_and_reaches_a_worker():
    before = lte.sample(config("", 3), 20)
    lte.register_operation("modulo", lte.Operation("({A}%{k})", lambda A, k: A % k))
    assert lte.sample(config("", 3), 20) == before
    swept = lte.config.override(config("modulo,loop,add", 3), {"sweep.seeds": 0})
    message = plugins.pack(make_plan(swept).jobs)
    del OPERATIONS["modulo"]
    [job] = plugins.unpack(message)
    examples = lte.sample(job.config, 300)
    assert all(printed_by(example["program"]) == example["target"] for example in examples)
    assert any("%" in example["program"] for example in examples)
    assert "%" in job.config.task.codec.vocabulary
    assert job.config.task.generator.read("print((9%4))", (4, 3)) == ("print((9%4))", None, [])


@pytest.mark.parametrize(
    "spec, names, message", [("program", "ad", "Did you mean 'add'"), ("addition", "add", "has no")]
)
def test_mistakes(spec, names, message):
    with pytest.raises(lte.UserError, match=message):
        resolve(lte.load_config(spec, {"task.operations": names}))
