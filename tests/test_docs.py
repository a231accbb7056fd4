import json
import re
from pathlib import Path

import lte
from tests.helpers import ROOT


def test_the_library_page_runs(command, tmp_path, monkeypatch):
    """A block that starts with a file's name is saved as that file, and the others are run."""
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs/library.md").read_text()
    for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        if named := re.match(r"# (\w+\.py)\n", block):
            Path(named[1]).write_text(block)
        else:
            exec(block, {})
    assert all(f"`{name}" in page for name in lte.__all__)

    del lte.tasks.TASKS["sorting"]
    [run] = Path("runs/sorting/runs").glob("*review*")
    answer = json.loads(
        command("predict", f"--workdir={run}", "--json", "-c", "21").out.splitlines()[-1]
    )
    assert (answer["program"], answer["target"]) == ("21", None)


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for link in re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text()):
            assert (page.parent / link).exists(), f"{page.name}: {link}"
