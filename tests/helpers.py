"""For tests that start real processes, or compare run folders."""

import contextlib
import csv
import os
import re
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import lte
from lte.config import resolve
from lte.runs import checkpoints
from lte.runs.behaviour import KINDS
from lte.training.run import Run

ROOT = Path(__file__).parents[1]


def loaded_run(spec, overrides=None):
    """A run with its first block, and no folder."""
    run = Run(resolve(lte.load_config(spec, overrides)), "unused")
    run.request_block()
    run.load_block()
    return run


@contextlib.contextmanager
def forgetting_plugins():
    before = [(registry, dict(registry)) for registry, *_ in KINDS.values()]
    yield
    for registry, entries in before:
        registry.clear()
        registry.update(entries)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def download(store, url, folder):
    store.invalidate_cache()
    for key in store.find(url):
        path = folder / Path(key).relative_to(url.removeprefix("gs://"))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(store.cat_file(key))
    return folder


def start(*words, env=(), **options):
    return subprocess.Popen(
        [sys.executable, "-m", *map(str, words)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | dict(env),
        **options,
    )


def finish(process, status=0):
    try:
        out, err = process.communicate(timeout=400)
    finally:
        process.kill()
    assert process.returncode == status, err
    assert "Traceback" not in err
    return out, err


def wait_until(condition, process=None, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert process is None or process.poll() is None, process.communicate()
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)


def printed_by(program):
    """What CPython prints. Only ever given programs that the tests wrote."""
    printed = []
    exec(program, {"print": printed.append})
    (value,) = printed
    return str(value)


def final_arrays(folder):
    return checkpoints.load_latest(folder / "checkpoints")[0]


def assert_same_run(one, other):
    assert (one / "metrics.jsonl").read_text() == (other / "metrics.jsonl").read_text()
    np.testing.assert_equal(final_arrays(one), final_arrays(other))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def results(folder):
    """The rows of results.csv, times aside."""
    with (folder / "results.csv").open() as file:
        return [row | {"seconds": None} for row in csv.DictReader(file)]


def python_blocks(page):
    return "".join(re.findall(r"```python\n.*?```\n", page, re.DOTALL))


def run_python_blocks(page):
    """A block that starts with a file's name is saved as that file, and the others are run."""
    for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        if named := re.match(r"# (\w+\.py)\n", block):
            Path(named[1]).write_text(block)
        else:
            exec(block, {})
