import re

import nbclient
import nbformat
import pytest

from tests.helpers import ROOT


@pytest.mark.slow
def test_the_tour_runs_at_toy_size_and_finds_the_carry(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    notebook = nbformat.read(ROOT / "examples/tour.ipynb", 4)
    [sizes] = [cell for cell in notebook.cells if cell.source.startswith("PRESET")]
    sizes.source = "PRESET, SUMS = 'smoke', 5"
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    kinds = [kind for output in outputs for kind in output.get("data", {})]
    assert (kinds.count("text/html"), kinds.count("image/png")) == (4, 2)
    [share] = re.findall(r"gives ([\d.]+)% of the carries", str(outputs))
    assert float(share) > 95
