import os
import subprocess

import nbformat

from tests.helpers import ROOT, results


def test_the_notebook_installs_trains_for_its_time_and_shows_figure_4(tmp_path, monkeypatch):
    """Its cells run in this process, and pip is only asked."""

    def unless_pip(words, **options):
        return installs.append(words[-1]) if "pip" in words else run(words, **options)

    installs, run = [], subprocess.run
    monkeypatch.setattr(subprocess, "run", unless_pip)
    monkeypatch.setattr("logging.basicConfig", lambda **_: None)
    monkeypatch.chdir(ROOT / "examples")
    notebook = nbformat.read("figure4.ipynb", 4)
    settings, *others, last = (cell.source for cell in notebook.cells if cell.cell_type == "code")
    (tmp_path / "grid.py").write_text(
        "import lte\ndef get_config():\n"
        "    return lte.load_config('figure4:smoke', {'task.length': 2, 'task.nesting': 1})"
    )
    toy = {"FOLDER": str(tmp_path / "sweep"), "MINUTES": 0.01, "CONFIG": str(tmp_path / "grid.py")}
    exec(settings, names := {})
    exec("\n".join(others), names := names | toy)
    imports, _, shown = last.rpartition("\n")
    exec(imports, names)
    assert eval(shown, names).data.startswith(b"\x89PNG") and os.path.samefile(*installs, ROOT)
    ends = [(row["status"], row["stop_reason"]) for row in results(tmp_path / "sweep")]
    assert ends == [("finished", "max_seconds")] * 4
