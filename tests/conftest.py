import gc
import importlib.metadata
import os
import shutil
import sys
import tempfile
from pathlib import Path
from types import ModuleType, SimpleNamespace

import pytest
from absl.testing import flagsaver

# Tests and the commands that they start share one compilation cache, apart from the user's.
os.environ["XDG_CACHE_HOME"] = str(Path(__file__).parents[1] / ".pytest_cache" / "xdg")
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Or each command would compile the package anew.
# gcsfs must look for no credentials, and ask nothing of any host but an emulator on loopback.
os.environ["FSSPEC_GS_TOKEN"] = "anon"
os.environ["GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT"] = "false"
if os.environ.get("LTE_TEST_ON_DEVICE"):  # As `make accelerator` runs the numerical tests.
    # The package sets its own precision. A test's reference would be left to compute in TF32.
    os.environ["JAX_DEFAULT_MATMUL_PRECISION"] = "highest"
else:
    os.environ["JAX_PLATFORMS"] = "cpu"
    # The tests' models are tiny, so most of their time would go into optimizing code.
    os.environ["XLA_FLAGS"] = "--xla_backend_optimization_level=0"
    os.environ["XLA_FLAGS"] += " --xla_llvm_disable_expensive_passes"
    if importlib.metadata.version("jaxlib").startswith("0.10."):
        os.environ["XLA_FLAGS"] += " --xla_cpu_use_fusion_emitters=false"

import fsspec
import jax
from matplotlib.figure import Figure

import lte
from lte import __main__ as commands
from lte.commands import absl_app
from lte.process import set_up_process
from tests.helpers import forgetting_plugins, free_port

set_up_process()
jax.devices()  # Started now, so that no command in this process makes more of them.
gc.set_threshold(100_000)  # Tracing makes many objects, and few cycles.


@pytest.fixture
def command(capsys, monkeypatch):
    """Runs `lte ...` in this process; or, given a module first, that program."""

    def run(*words):
        module = words[0] if isinstance(words[0], ModuleType) else None
        monkeypatch.setattr(sys, "argv", ["lte", *map(str, words[bool(module) :])])
        with flagsaver.flagsaver(), pytest.raises(SystemExit) as stopped:
            if module:
                absl_app.run(module.main, module.define_flags, takes_arguments=True)
            commands.main()
        set_up_process()
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stopped.value.code, out=out, err=err)

    return run


@pytest.fixture(scope="session")
def store():
    """A Cloud Storage emulator's file system. Commands that the tests start reach it too."""
    from gcp_storage_emulator.server import create_server  # Only these tests need it.

    port = free_port()
    with (
        create_server("127.0.0.1", port, in_memory=True, default_bucket="lab"),
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("STORAGE_EMULATOR_HOST", f"http://127.0.0.1:{port}")
        assert fsspec.config.conf["gs"]["token"] == "anon"
        yield fsspec.filesystem("gs")


@pytest.fixture
def bucket(store, tmp_path, monkeypatch):
    """The URL of a new folder in the emulator."""
    (tmp_path / "mirrors").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "mirrors"))
    return f"gs://lab/{os.urandom(4).hex()}/run"


@pytest.fixture
def nvidia_smi(tmp_path, monkeypatch):
    """Puts a stand-in for `nvidia-smi` on the path, which reports one GPU; or none, and fails."""

    def install(name=None, driver=None, capability=None):
        fields = {"name": name, "driver_version": driver, "compute_cap": capability}
        cases = "".join(f"*={field}) echo '{value}';;" for field, value in fields.items() if value)
        script = f"#!/bin/sh\ncase $1 in {cases} *) echo No devices were found; exit 6;; esac\n"
        (tmp_path / "nvidia-smi").write_text(script)
        (tmp_path / "nvidia-smi").chmod(0o700)

    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    return install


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
    with forgetting_plugins():
        yield


@pytest.fixture(autouse=True, scope="session")
def small_surveys():
    """Exporting judges a model on thousands of examples, which tell nothing of a toy."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("lte.inference.survey._EXAMPLES", 200)
        patch.setattr("lte.runs.exporting._EXPORTED_EXAMPLES", 4000)
        yield


@pytest.fixture(autouse=True)
def blank_pictures(request, monkeypatch):
    """Figures are built, and saved as blank pages. Tests marked `renders` pay for the drawing."""
    if not request.node.get_closest_marker("renders"):
        savefig = Figure.savefig
        monkeypatch.setattr(Figure, "savefig", lambda _, *a, **k: savefig(Figure((1, 1)), *a, **k))
