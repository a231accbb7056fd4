import json

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import lte
from lte.config import resolve
from lte.curriculum import only
from lte.data import sampling
from lte.inference import breakdown
from lte.runs.folder import RunFolder
from lte.tasks import TASKS
from tests.helpers import loaded_run, printed_by

PROGRAM = TASKS["program"]


@pytest.mark.parametrize(
    "program, written",
    [
        ("print(((12+30)*4))", "24,861,"),
        ("print(7)", ""),
        ("print((13*201))", "306,3162,"),
        ("a=5\nfor x in range(21):a-=12\nprint(a)", "-21,-252,><<,-742,"),
        ("a=5\nfor x in range(3):a-=12\nprint(a)", "-63,<<,-13,"),
        ("b=(2*9);\nprint(((b-1) if 3>4 else 50))", "81,>>,71,<,0,05,"),
    ],
)
def test_traces(program, written):
    assert PROGRAM.trace.write(program) == written


@pytest.mark.parametrize(
    "name, target", [("program", (1, 4)), ("program", (6, 3)), ("addition", (3, 1))]
)
def test_varied_examples_are_true_and_their_traces_fit_and_end_in_the_answer(name, target):
    task, odds = TASKS[name], only(lte.Difficulty(*target))
    examples = sampling.draw(task, np.random.default_rng(0), odds, 500, "train", variety=0.5)
    traces = sampling.traces(task, examples, lte.Difficulty(*target))
    for row, trace in zip(examples.rows(), traces, strict=True):
        assert printed_by(row["program"]) == row["target"]
        assert task.trace.values(trace.decode())[-1:] in ([], [row["target"]])
    assert any(b"(0" in program for program in examples.program)


def test_training_scores_the_trace_and_leaves_the_examples_alone():
    traced, plain = (lte.load_config("executor:smoke", {"task.trace": on}) for on in (1, 0))
    assert lte.sample(traced, 50, "test") == lte.sample(plain, 50, "test")
    run = loaded_run("executor:smoke")
    _, targets, scored, _ = (x[0, :, 0] for x in run.data.block.batches)
    chars = np.array(list(run.source.codec.vocabulary))[targets]
    program, trace, answer = ("".join(chars).partition(".")[0]).split("@")
    assert "".join(chars[scored]).startswith(f"{trace}@{answer}.") and program.endswith(")")


class Script(nn.Module):
    """After the prompt, writes a fixed text, whatever it is fed."""

    config: object
    vocabulary_size: int
    text: str = ""
    spec: str = "executor"

    def zero_carry(self, rows, length):
        return jnp.full(rows, -1)

    @nn.compact
    def __call__(self, carry, tokens_TB, reset_TB):
        vocabulary = resolve(lte.load_config(self.spec)).task.codec.vocabulary
        script = jnp.array([vocabulary.index(char) for char in self.text.strip("!")])

        def step(at, now):
            at = jnp.where(now[1], -1, at)
            at += (at >= 0) | (now[0] == vocabulary.index("@"))
            return at, jax.nn.one_hot(script[at.clip(0, len(script) - 1)], self.vocabulary_size)

        carry, logits = jax.lax.scan(step, carry, (tokens_TB, reset_TB))
        return carry, logits * self.param("gain", nn.initializers.ones, ())


def scripted(text, **fields):
    lte.register_network("script", Script)
    overrides = {"model.name": "script", "model.options.text": f"!{text}"}
    overrides |= {"task.length": 1, "task.nesting": 1}
    config = resolve(lte.load_config("executor", overrides))
    return lte.Model(config, config.task.codec, {"gain": np.float32(1)}, **fields)


@pytest.mark.parametrize(
    "text, expected",
    [
        ("24,861,@168.", (1, 1, 1, 1)),
        ("9,@168.", (1, 1, 1, 0)),  # The true trace's length would misplace this answer.
        ("24,861,@178.", (0.75, 0.75, 0, 1)),
        ("168.", (0, 0, 0, 0)),  # It never ends its trace.
    ],
)
def test_scores_are_of_the_answer_after_the_models_own_trace(text, expected, monkeypatch):
    monkeypatch.setattr(breakdown, "_CHUNK", 1)  # Totals must carry on from chunk to chunk.
    scores = lte.evaluate_data(scripted(text), ["print((12+30)*4)", "a=40\nprint((a+2)*4)"])
    names = "char_accuracy", "free_char_accuracy", "exact_match", "trace_match"
    assert tuple(scores[name] for name in names) == expected


def test_predict_marks_the_first_wrong_step(command, monkeypatch):
    monkeypatch.setattr(lte, "load_model", lambda *_: scripted("24,871,5,@178."))
    lines = command("predict", "--model=interpreter", "-c", "print((12+30)*4)").out.splitlines()
    [marked] = [line.split() for line in lines if "first wrong step" in line]
    assert marked[:5] == ["42", "*", "4", "168", "178"]
    answer = json.loads(
        command("predict", "--model=interpreter", "--json", "-c", "print((12+30)*4)").out
    )
    assert (answer["trace"], answer["prediction"], answer["correct"]) == ("24,871,5,", "178", False)


@pytest.mark.slow
def test_a_transformer_with_a_trace_trains_in_a_stack(tmp_path):
    overrides = {"model.name": "transformer", "model.num_layers": 1, "train.optimizer": "adam"}
    config = lte.load_config("executor:smoke", overrides | {"sweep.lengths": "1,2"})
    outcome = lte.run_sweep(config, tmp_path, lte.Launch("stack", 2))
    assert len(outcome.done) == 2 and "trace_match" in (tmp_path / "results.csv").read_text()
    for folder in outcome.done:
        first, *_, last = RunFolder(folder).metrics()
        assert last["train"]["loss"] < first["train"]["loss"]
        assert "trace_match" in last["validation"]


@pytest.mark.parametrize("size, prediction", [(100, "7"), (300, "")])
def test_an_answer_does_not_depend_on_the_programs_beside_it(size, prediction):
    model, long = scripted("1," * (size // 2) + "@7."), "+".join(["123456789"] * 20)
    alone, beside = (lte.predict_programs(model, texts) for texts in (["7"], ["7", long]))
    assert alone[0].trace == beside[0].trace
    assert alone[0].prediction == beside[0].prediction == prediction
    assert beside[1].prediction == "7"


def test_a_runaway_answer_is_cut_alike_in_any_batch():
    model = scripted("@" + "1" * 40)
    alone, beside = (lte.predict_programs(model, ["7", *more])[0] for more in ([], ["9" * 20]))
    assert alone.prediction == beside.prediction == "1111"


@pytest.mark.slow
def test_a_files_long_traces_have_room_in_the_test_and_afterwards(tmp_path):
    rows = [f"a={n}\n" + "a=a*a\n" * 6 + "b=a*11*11*11\nprint(0)" for n in range(11, 31)]
    (tmp_path / "f.json").write_text(json.dumps(rows))
    text = "1," * 280 + "@0."
    overrides = {"task.data": tmp_path / "f.json", "train.max_steps": 1, "train.batch_size": 1}
    scripted(text)
    overrides |= {
        "model.name": "script",
        "model.options.text": f"!{text}",
        "train.optimizer": "sgd",
    }
    result = lte.train(lte.load_config("executor:smoke", overrides), tmp_path / "run")
    [check] = RunFolder(tmp_path / "run").metrics()
    assert check["validation"]["exact_match"] == result["test"]["exact_match"] == 1
    lte.export_model(lte.load_model(tmp_path / "run"), tmp_path / "model")
    assert lte.predict_programs(lte.load_model(tmp_path / "model"), "0")[0].correct
