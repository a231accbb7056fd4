import gzip
import os

import pytest

import lte
from lte.user_data.text_files import open_text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_accent_far_into_a_file_decides_its_encoding(tmp_path, encoding):
    text = "print(1)\n".ljust(2 * 65_536 - 1) + "été = 1\n" * 30_000
    (tmp_path / "data").write_text(text, encoding)
    with open_text(str(tmp_path / "data")) as file:
        assert file.read() == text


def test_an_archive_is_named(tmp_path):
    (tmp_path / "data").write_bytes(gzip.compress(b"program\nprint(1)\n"))
    with pytest.raises(lte.UserError, match="spreadsheet or an archive"):
        open_text(str(tmp_path / "data"))


def test_colour_codes_are_named(tmp_path):
    (tmp_path / "data").write_text("\x1b[1mprogram\x1b[0m,target\n20+3,\x1b[32m23\x1b[0m\n")
    with pytest.raises(lte.UserError, match="colour codes"):
        open_text(str(tmp_path / "data"))


def test_a_pipe_is_read_as_it_arrives_and_may_turn_out_to_be_utf8(monkeypatch):
    source, sink = os.pipe()
    with open(source) as stdin:
        monkeypatch.setattr("sys.stdin", stdin)
        os.write(sink, b"Week drill, the answers\n")
        with open_text("-") as file:
            os.write(sink, "6 × 7\n".encode())
            os.close(sink)
            assert file.read() == "Week drill, the answers\n6 × 7\n"
