import dataclasses

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from IPython.core.formatters import DisplayFormatter

import lte
from lte.config import resolve
from lte.inspection.values import MAX_CHARS
from lte.model import Network
from lte.training.step import StepConfig

GATES = "input", "forget", "output", "candidate", "cell", "hidden"


def untrained(spec, overrides=None):
    config = resolve(lte.load_config(spec, overrides))
    codec = config.task.codec
    return lte.Model(config, codec, Network.of(config.model, codec.vocabulary).init_params(0))


def chances(inspection):
    """The probability of each written character."""
    tokens = [inspection.vocabulary.index(char) for char in inspection.text[1:]]
    return inspection.arrays["probabilities"][np.arange(len(tokens)), tokens]


@pytest.fixture(scope="module")
def executor():
    return lte.load_model("executor")


@pytest.mark.parametrize("name", ["executor", "by_place"])
def test_the_gates_give_the_cells_and_attention_looks_back(name, executor):
    model = executor if name == "executor" else untrained("interpreter:smoke")
    inspection = lte.inspect_program(model, "print((12 + 30) * 4)")
    size = len(inspection.text)
    assert {len(array) for array in inspection.arrays.values()} == {size}
    for layer in range(model.config.model.num_layers):
        i, f, o, g, c, h = (inspection.arrays[f"lstm_{layer}/{gate}"] for gate in GATES)
        np.testing.assert_allclose(c, f * np.vstack([0 * c[:1], c[:-1]]) + i * g, atol=1e-5)
        if (name, layer) != ("by_place", 0):  # That one holds its output within a word.
            np.testing.assert_allclose(h, o * np.tanh(c), atol=1e-5)
    weights = inspection.arrays["attention_0"]
    assert weights.shape[::2] == (size, size) and not np.triu(weights.max(axis=1), 1).any()
    np.testing.assert_allclose(weights.sum(axis=2), 1, atol=1e-5)


def test_the_text_is_what_predict_writes_with_its_probabilities(executor):
    inspection = lte.inspect_program(executor, "print((12 + 30) * 4)")
    assert inspection.text == "print(((12+30)*4))@24,861,@168." and inspection.first_wrong is None
    [answer] = lte.predict_programs(executor, "print((12 + 30) * 4)")
    np.testing.assert_allclose(chances(inspection)[-4:-1], answer.confidence, atol=1e-5)


@pytest.mark.parametrize(
    "overrides",
    [
        {"train.layout": "streams"},  # So it starts from a primer.
        {"task.reverse": True, "task.double": True, "task.reverse_answer": True},
        {"model.name": "gru", "task.scramble": True, "model.dropout": 0.5},
    ],
)
def test_the_probabilities_are_those_of_predict_under_other_options(overrides):
    model = untrained("addition:smoke", overrides)
    bias = -9.0 * np.array([not char.isdigit() for char in model.codec.vocabulary])
    model = dataclasses.replace(model, params=model.params | {"output_bias": bias})
    inspection = lte.inspect_program(model, "12+30")
    own, written = inspection.prediction, chances(inspection)[inspection.written_from - 1 :]
    assert "." not in inspection.text and "cut off" in inspection.headline  # It can write no dot.
    assert inspection.text.startswith(own.model_input + "@") and len(own.confidence) > 2
    order = -1 if model.codec.reverse_answer else 1
    np.testing.assert_allclose(written, own.confidence[::order], atol=1e-6)


def test_a_given_answer_is_fed_and_its_first_wrong_character_is_found(executor):
    inspection = lte.inspect_program(executor, "print((12 + 30) * 4)", answer=178)
    assert inspection.text.endswith("@24,861,@178.") and inspection.prediction.prediction == "168"
    assert inspection.text[inspection.first_wrong :] == "78."
    assert chances(inspection)[inspection.first_wrong - 1] < 0.01
    assert inspection.headline.startswith("The model is fed 178 here. Its own answer is 168")
    by_columns = lte.inspect_program(untrained("interpreter:smoke"), "1+2", answer=-12)
    assert by_columns.text.endswith("-21,@.")


class Sowing(nn.Module):
    config: object
    vocabulary_size: int

    def zero_carry(self, rows, length):
        return jnp.zeros((rows, 1))

    @nn.compact
    def __call__(self, carry, tokens_TB, reset_TB):
        self.sow("intermediates", "token", tokens_TB)
        self.sow("intermediates", "twice", tokens_TB[..., None])
        self.sow("intermediates", "twice", 2 * tokens_TB.T[..., None])
        self.sow("intermediates", "constant", jnp.ones(3))
        return carry, nn.Embed(self.vocabulary_size, self.vocabulary_size)(tokens_TB)


def test_what_a_users_network_sows_is_shown(tmp_path):
    lte.register_network("sowing", Sowing)
    inspection = lte.inspect_program(untrained("addition:smoke", {"model.name": "sowing"}), "1+2")
    assert set(inspection.arrays) == {"token", "twice/0", "twice/1", "probabilities"}
    tokens = [inspection.vocabulary.index(char) for char in inspection.text]
    assert inspection.arrays["token"].tolist() == tokens
    assert (inspection.arrays["twice/1"][:, 0] / 2).tolist() == tokens
    assert inspection.figure().axes[0].get_title("left").startswith("token")
    inspection.save(tmp_path / "own.html")
    assert '"twice/1"' in (tmp_path / "own.html").read_text()


def test_training_pays_nothing_for_what_is_sown(monkeypatch):
    config = StepConfig.of(resolve(lte.load_config("interpreter:smoke")))
    network, tokens = config.network, np.zeros((70, 2), np.int32)

    def program():
        def loss(params):
            return network.read(params, network.zero_carry(2, 70), tokens, tokens > 0)[1].sum()

        return jax.jit(jax.grad(loss)).lower(network.shapes())

    # Only the weights of attention are padded out to [row, head, query, key], as floats.
    assert "2x6x70x70xf32" not in program().as_text()
    assert "2x6x64x64xf32" in program().as_text()
    with_sow = program().as_text()
    monkeypatch.setattr(nn.Module, "sow", lambda *arguments: False)
    assert program().as_text() == with_sow


@pytest.mark.parametrize(("name", "start"), [("a.b.png", b"\x89PNG"), ("a.pdf", b"%PDF")])
@pytest.mark.renders
def test_the_command_draws_a_file(command, tmp_path, name, start):
    (tmp_path / "program.py").write_text("a = 5\nprint(a + 7)\n", "utf-16")
    done = command("inspect", tmp_path / "program.py", f"--output={tmp_path / name}")
    assert done.status == 0 and (tmp_path / name).read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["-c", "1+2", "--output=a.gif"], ".html, .png, .pdf"),
        (["-c", "1+2", "-c", "3+4"], "one program"),
        (["-c", "import os"], "import"),
        (["-c", "1+2", "--answer=#"], "cannot be fed"),
        (["-c", "1+2", "--answer="], "it is empty"),
        (["--model=executor", "-c", "1+2", "--arrays=lstm_0/forgot"], "lstm_0/forget"),
        (["--model=program", "-c", "+".join(["1" * 90] * 30)], f"{MAX_CHARS:,}"),
        (["-c", "1+2", "--output=mine.html"], "move it first"),
    ],
)
def test_the_command_refuses_clearly_and_writes_nothing(
    command, tmp_path, monkeypatch, words, cause
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.html").write_text("mine")
    done = command("inspect", *words)
    assert done.status == 2 and cause in done.err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_the_library_takes_a_models_name_and_says_which_program_is_bad(tmp_path):
    examples = lte.sample(lte.load_config("program:smoke"), 2, "test")
    answers = lte.predict_programs("program", examples)
    assert [answer.target for answer in answers] == [row["target"] for row in examples]
    assert lte.evaluate_data("program", examples)["examples"] == 2
    refused, answered = lte.predict_programs("program", ["print(1/2)", "1+2"])
    assert (refused.prediction, refused.target, refused.correct) == ("", None, None)
    assert "not a whole number" in refused.warnings[0] and answered.target == "3"
    with pytest.raises(lte.UserError, match=r"programs\[0\].*must be text"):
        lte.predict_programs("program", [5])
    with pytest.raises(lte.UserError, match="must be text"):
        lte.predict_programs("program", tmp_path)
    assert lte.inspect_program("program", examples[0]).figure("lstm_0/input").axes
    with pytest.raises(lte.UserError, match="must come first"):
        lte.predict_programs(["1+2"], "program")
    assert "a number of 7 digits" in lte.load_model("program").read("1000000+1").warnings[0]


def test_the_interpreter_adds_long_numbers_without_a_warning():
    a, b = 7**59, 3**104
    [answer] = lte.predict_programs("interpreter", f"{a} + {b}")
    assert (answer.prediction, answer.warnings) == (str(a + b), [])


def test_a_model_with_attention_refuses_a_very_long_program(executor):
    with pytest.raises(lte.UserError, match="attention takes up to 2,100"):
        lte.predict_programs(executor, "+".join(["1" * 90] * 30))
    assert lte.load_model("program").read("+".join(["1" * 90] * 30)).target


def test_a_notebook_shows_each_object_and_its_text_stays_text(executor):
    inspection = lte.inspect_program(executor, "print(1 if 2<3 else 4)")
    shown = DisplayFormatter().format
    assert "lstm_attention, 3 × 80 cells" in shown(executor)[0]["text/html"]
    assert "1 if 2&lt;3 else 4" in shown(inspection.prediction)[0]["text/html"]
    assert "true value 1   correct" in shown([inspection.prediction])[0]["text/plain"]
    frame = shown(inspection)[0]["text/html"]
    assert frame.count("<") == 2 and "Inside a model" in frame
