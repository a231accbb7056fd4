import jax
import jax.numpy as jnp
import numpy as np
import pytest

import lte
from lte.config import resolve
from lte.model import Network, by_place

CONFIG = resolve(lte.load_config("interpreter:smoke"))
VOCABULARY = CONFIG.task.codec.vocabulary


def layout(text):
    flags = [[c.isdigit() or c.isupper() for c in text], [c == "@" for c in text]]
    flags.append([index == 0 or text[index - 1] == "." for index in range(len(text))])
    return by_place.layout(*(jnp.array([own]) for own in flags))


def test_places_count_from_the_units_on_both_sides_of_the_mark():
    text = "120+45@?GLG,+561,@.98+"
    found = layout(text)
    places = "".join(
        str(p) if d else c for c, d, p in zip(text, found.is_digit[0], found.place[0], strict=True)
    )
    assert places == "210+10@?012,+012,@.10+"
    assert found.word[0, :8].tolist() == [1, 1, 1, 2, 3, 3, 4, 5]


def test_each_head_reads_one_place():
    text = "789+45@+43"  # The next digit is the hundreds.
    found = layout(text)
    read = [
        "".join(np.array(list(text))[head])
        for head in np.array(by_place.readable(found, found))[0, :, -1]
    ]
    assert read == ["7+@+"] * 3 + ["8+4@+3", "9+5@+4", "8+4@+3"]


@pytest.mark.parametrize("off", [None, "places", "words", "forgetful"])
def test_decoding_from_a_cache_equals_the_whole_pass_over_packed_examples(off):
    text = "print((120+45))@+561,@.print((7*31))@?LL,=7,*712,@."
    options = {} if off is None else {f"model.options.{off}": False}
    network = Network.of(resolve(lte.load_config("interpreter:smoke", options)).model, VOCABULARY)
    read, params = jax.jit(network.read), network.init_params(0)
    tokens = np.array([[VOCABULARY.index(char)] for char in text])
    reset = np.isin(np.arange(len(text)), [0, text.index(".") + 1])[:, None]
    whole = read(params, network.zero_carry(1, len(text)), tokens, reset)[1]
    carry, pieces = network.zero_carry(1, len(text) + 9), []
    for index in range(len(text)):
        carry, logits = read(params, carry, tokens[index : index + 1], reset[index : index + 1])
        pieces.append(logits)
    np.testing.assert_allclose(jnp.concatenate(pieces), whole, atol=1e-4)
