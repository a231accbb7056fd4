import numpy as np
import pytest

import lte
from lte.runs.exporting import BUNDLED


def test_an_exported_model_equals_its_run(command, smoke_run, tmp_path):
    assert command("export", f"--workdir={smoke_run}", f"--output={tmp_path}/m").status == 0
    run, exported = lte.load_model(smoke_run), lte.load_model(tmp_path / "m")
    assert (run.config, run.codec, run.notes) == (exported.config, exported.codec, exported.notes)
    for name, value in run.params.items():
        np.testing.assert_array_equal(value, exported.params[name])


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda data: data[:-10], "damaged"),
        (lambda data: b"", "damaged"),
        (lambda data: data[:-1] + bytes([data[-1] ^ 1]), "checksum"),
        (
            lambda data: data.replace(b'"format_version":"1"', b'"format_version":"2"'),
            "upgrade lte",
        ),
    ],
)
def test_a_damaged_or_newer_file_is_refused(command, tmp_path, change, message):
    (tmp_path / "m").write_bytes(change((BUNDLED / "addition.safetensors").read_bytes()))
    done = command("predict", f"--workdir={tmp_path}/m", "-c", "print(1+2)")
    assert done.status == 2 and message in done.err


def test_bundled_models_are_small_and_found_by_name():
    for name in ("program", "addition", "executor", "interpreter", "pushdown"):
        assert (BUNDLED / f"{name}.safetensors").stat().st_size < 2_000_000
        assert lte.load_model(name).survey
    with pytest.raises(lte.UserError, match="Did you mean 'addition'"):
        lte.load_model("adition")
