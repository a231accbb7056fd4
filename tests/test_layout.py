import ast
import graphlib
import importlib.metadata
import os
import re
import subprocess
import sys

import pytest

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
    assert order.index("tasks") < order.index("training") < order.index("commands")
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


def test_every_import_is_a_declared_requirement():
    def plain(name):
        return name.lower().replace("_", "-")

    declared = re.findall(
        r'"([\w-]+)(?:\[\w+\])?>=', (ROOT / "setup.py").read_text().partition('"dev"')[0]
    )
    providers = importlib.metadata.packages_distributions()
    for path in [*PACKAGE.rglob("*.py"), *ROOT.glob("configs/*.py")]:
        for name in {name.partition(".")[0] for name in imports(path)} - {
            "lte",
            *sys.stdlib_module_names,
        }:
            assert {*map(plain, providers[name])} & {*map(plain, declared)}, (
                f"{path} imports {name}"
            )


def check_for_cycles(package):
    graph = {}
    for path in package.rglob("*.py"):
        own = ".".join(path.relative_to(package.parent).with_suffix("").parts)
        graph[own.removesuffix(".__init__")] = set(imports(path))
    # A name that is no module comes from the one around it, which may be an `__init__.py`.
    needs = {
        own: {name if name in graph else name.rpartition(".")[0] for name in names}
        for own, names in graph.items()
    }
    graphlib.TopologicalSorter(needs).prepare()


def test_no_two_modules_import_each_other():
    check_for_cycles(PACKAGE)


def test_a_cycle_through_a_package_is_found(tmp_path):
    (package := tmp_path / "mine").mkdir()
    (package / "__init__.py").write_text("from mine.inner import one")
    (package / "inner.py").write_text("from mine import two")
    with pytest.raises(graphlib.CycleError):
        check_for_cycles(package)


def test_only_the_choice_of_a_way_asks_how_a_network_reads():
    asking = {path for path in PACKAGE.rglob("*.py") if "reads_whole" in path.read_text()}
    assert asking - set(PACKAGE.glob("model/**/*.py")) == {
        PACKAGE / "inference/answering/__init__.py"
    }


@pytest.mark.parametrize("folder", [None, "", "elsewhere"])
def test_xla_keeps_no_cache_of_its_own_and_off_means_off(tmp_path, folder):
    script = """
from lte.process import set_up_process
set_up_process()
import jax
from jax._src import compiler
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
jax.jit(lambda x: x + 1)(1)
options = compiler.get_compile_options(1, 1)  # Its parts do not keep it alive.
assert not options.executable_build_options.debug_options.xla_gpu_per_fusion_autotune_cache_dir
"""
    env = {name: value for name, value in os.environ.items() if "CACHE" not in name}
    env["XDG_CACHE_HOME"] = str(tmp_path / "usual")
    env |= {} if folder is None else {"JAX_COMPILATION_CACHE_DIR": folder}
    subprocess.run([sys.executable, "-c", script], env=env, cwd=tmp_path, check=True)
    assert [path.name for path in tmp_path.iterdir()] == {None: ["usual"], "": []}.get(
        folder, [folder]
    )
