import ast
import os
import re
import subprocess
import sys

from tests.helpers import ROOT

PACKAGE = ROOT / "lte"


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_no_import_runs_against_the_order_that_the_docs_give():
    page = (ROOT / "docs/architecture.md").read_text()
    order = re.findall(r"`(\w+)", " ".join(re.findall(r"(?m)^\| (`[^|]*)\|", page)))
    assert order.index("tasks") < order.index("training") < order.index("reports")
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).with_suffix("").parts[0]
        assert own in order or path.parent == PACKAGE
        allowed = order[: order.index(own) + 1] if own in order else order
        for name in imports(path):
            # Only commands may use the public names, which reach every package.
            package = "commands" if name == "lte" else name.partition("lte.")[2].partition(".")[0]
            assert not name.startswith("lte") or package in allowed, f"{path} imports {name}"


def test_only_a_task_knows_its_name():
    for path in set(PACKAGE.rglob("*.py")) - set(PACKAGE.glob("tasks/*.py")):
        assert not re.search(r'"(addition|memorize)"|task\.name [!=]=', path.read_text()), path


def test_the_library_leaves_the_root_logger_alone(tmp_path):
    script = f"""
import logging, lte
lte.train(lte.load_config("program:smoke"), {str(tmp_path)!r})
lte.load_model({str(tmp_path)!r})
print(logging.root.handlers, logging.root.level)
"""
    cache = {"JAX_COMPILATION_CACHE_DIR": os.environ["XDG_CACHE_HOME"] + "/lte"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=os.environ | cache)
    assert printed == b"[] 30\n"


def test_every_extra_asks_for_the_same_jax_as_the_package():
    # Without a floor, pip tries every release of JAX when an accelerator's wheel is missing.
    floors = re.findall(r'"jax(?:\[\w+\])?([^"]*)"', (ROOT / "setup.py").read_text())
    assert len(floors) > 1 and set(floors) == {floors[0]} and floors[0].startswith(">=")
