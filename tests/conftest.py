import importlib.metadata
import os
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from absl.testing import flagsaver

# Tests and the commands that they start share one compilation cache, apart from the user's.
os.environ["XDG_CACHE_HOME"] = str(Path(__file__).parents[1] / ".pytest_cache" / "xdg")
os.environ["JAX_PLATFORMS"] = "cpu"
# The tests' models are tiny, so most of their time would go into optimizing code.
os.environ["XLA_FLAGS"] = "--xla_backend_optimization_level=1 --xla_llvm_disable_expensive_passes"
if importlib.metadata.version("jaxlib").startswith("0.10."):
    os.environ["XLA_FLAGS"] += " --xla_cpu_use_fusion_emitters=false"

import lte
from lte.commands import launcher
from lte.process import set_up_process
from lte.sweeps import plugins

set_up_process()


@pytest.fixture
def command(capsys, monkeypatch):
    """Runs `lte ...` in this process."""

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["lte", *map(str, words)])
        with flagsaver.flagsaver(), pytest.raises(SystemExit) as stopped:
            launcher.run()
        set_up_process()
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stopped.value.code, out=out, err=err)

    return run


@pytest.fixture(scope="session")
def smoke_run(tmp_path_factory):
    """A finished `program:smoke` run, for reading only."""
    folder = tmp_path_factory.mktemp("smoke")
    lte.train(lte.load_config("program:smoke"), folder)
    return folder


@pytest.fixture
def run_copy(smoke_run, tmp_path):
    return shutil.copytree(smoke_run, tmp_path / "run")


@pytest.fixture(autouse=True)
def forget_plugins():
    before = [(registry, dict(registry)) for registry in plugins.TABLES.values()]
    yield
    for registry, contents in before:
        registry.clear()
        registry.update(contents)
