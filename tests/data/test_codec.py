import numpy as np
import pytest

from lte import UserError
from lte.data.codec import Codec

DIGITS = "0123456789"


def encode(codec):
    tokens, prompt_size, size, _ = codec.encode(np.array([b"123", b"4"]), np.array([b"120", b"4"]))
    texts = [
        "".join(codec.vocabulary[t] for t in row[:n]) for row, n in zip(tokens, size, strict=True)
    ]
    assert [text.index("@") + 1 for text in texts] == prompt_size.tolist()
    return texts, tokens


@pytest.mark.parametrize(
    "options, expected",
    [
        ({}, ["123@120.", "4@4."]),
        ({"reverse": True}, ["321@120.", "4@4."]),
        ({"double": True}, ["123;123@120.", "4;4@4."]),
        ({"reverse": True, "double": True}, ["321;321@120.", "4;4@4."]),
        ({"reverse_answer": True}, ["123@021.", "4@4."]),
    ],
)
def test_input_options(options, expected):
    assert encode(Codec(DIGITS, **options))[0] == expected


def test_scrambling_changes_the_tokens_and_not_the_text():
    plain, scrambled = encode(Codec(DIGITS)), encode(Codec(DIGITS, scramble=True))
    assert plain[0] == scrambled[0]
    assert (plain[1][0] != scrambled[1][0]).mean() > 0.5


def test_a_foreign_character_is_named():
    with pytest.raises(UserError, match="'z' is not in"):
        Codec(DIGITS).encode(np.array([b"1z"]), np.array([b"1"]))
