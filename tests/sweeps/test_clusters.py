"""What clusters do differently, each with a stand-in."""

import errno
import fcntl
import itertools
import os
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import SimpleNamespace

import jax
import pytest
from jax._src import clusters
from submitit.slurm.slurm import _make_sbatch_string

import lte
from lte.runs import files
from lte.sweeps import launch
from lte.sweeps.launchers import hosts, slurm, slurm_options
from lte.sweeps.launchers.hosts import Hosts
from lte.sweeps.plan import make_plan


@pytest.fixture
def nfs(monkeypatch):
    """The paths that this client remembers as missing, until their folder is listed."""
    missing, stat, listdir = set(), os.stat, os.listdir

    def check(path):
        if isinstance(path, str | Path) and missing & {Path(path), *Path(path).parents}:
            raise FileNotFoundError(errno.ENOENT, "No such file", path)

    def cached_stat(path, **options):
        check(path)
        return stat(path, **options)

    def revalidating_listdir(path):
        check(path)
        missing.difference_update([known for known in missing if known.parent == Path(path)])
        return listdir(path)

    monkeypatch.setattr(os, "stat", cached_stat)
    monkeypatch.setattr(os, "listdir", revalidating_listdir)
    return missing


def test_a_host_sees_what_another_has_just_written(nfs, smoke_run, tmp_path, monkeypatch):
    config = lte.load_config("program:smoke", {"sweep.seeds": 0})
    plan = make_plan(config, tmp_path / "sweep")
    [job] = plan.jobs

    class Second(Hosts):
        def meet(self, name):  # The first host does its part.
            if name == "planned":
                plan.lay_out()
                nfs.update([plan.root, plan.root / "runs", job.path])
            elif name == "trained":
                job.folder.result_file.write_bytes((smoke_run / "result.json").read_bytes())
                nfs.add(job.folder.result_file)

    monkeypatch.setattr(launch.Hosts, "join", lambda: Second(1, 2))
    assert lte.run_sweep(config, plan.root, lte.Launch(distributed=True)).done == [job.path]


def test_a_stale_file_handle_is_opened_again(smoke_run, monkeypatch):
    errors, read_bytes = [OSError(errno.ESTALE, "Stale file handle")], Path.read_bytes

    def stale_once(path):
        if errors:
            raise errors.pop()
        return read_bytes(path)

    monkeypatch.setattr(Path, "read_bytes", stale_once)
    assert files.read_json(smoke_run / "result.json")["step"] == 40


@pytest.mark.parametrize(
    "owner, name, message", [(fcntl, "flock", "(flock)"), (Path, "rename", "rename a folder")]
)
def test_a_file_system_that_will_not_do_is_named_first(
    command, tmp_path, monkeypatch, owner, name, message
):
    def unsupported(*arguments):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(owner, name, unsupported)
    for words in (["train", "--config=program:smoke"], ["sweep", "--config=figure4:smoke"]):
        done = command(*words, f"--workdir={tmp_path}")
        assert done.status == 2 and "the file system of" in done.err and message in done.err
        assert os.listdir(tmp_path) == [".lock"]


@pytest.mark.parametrize(
    "text, minutes",
    [
        ("90", 90),
        ("4:00:00", 240),
        ("10:30", 11),
        ("1-2", 1560),
        ("1-0:30", 1470),
        ("2-0:0:1", 2881),
    ],
)
def test_times_become_minutes(text, minutes):
    assert slurm_options.parameters({"time": text})["time"] == minutes


def script(**options):
    return _make_sbatch_string("run", "logs", **slurm_options.parameters(options)).splitlines()


def test_options_reach_the_script():
    lines = script(setup="module load cuda", hint="nomultithread", mem="62G", exclusive="true")
    flags = ("--hint=nomultithread", "--mem=62G", "--exclusive", "--requeue", "--time=240")
    assert {"module load cuda", *(f"#SBATCH {flag}" for flag in flags)} <= set(lines)
    assert not any("cpus" in line for line in lines)
    assert "#SBATCH --cpus-per-task=4" in script(gres="gpu:1")
    assert "#SBATCH --cpus-per-task=9" in script(gpus_per_node="1", cpus_per_task="9")


@pytest.mark.parametrize("options, message", [({"mem": "62"}, "62G"), ({"time": "4h"}, "H:M:S")])
def test_mistaken_options_are_refused(options, message):
    with pytest.raises(lte.UserError, match=message):
        slurm_options.parameters(options)


@pytest.mark.parametrize("tasks, devices", [("2", []), ("16", [0])])
def test_a_process_with_a_host_to_itself_keeps_every_gpu(monkeypatch, tasks, devices):
    settings = {"JOB_ID": "1", "STEP_NODELIST": "127.0.0.1", "PROCID": "0", "LOCALID": "0"}
    for name, value in (settings | {"NTASKS": tasks, "STEP_NUM_NODES": "2"}).items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    chosen = []

    def initialize(num_processes, process_id, local_device_ids, cluster_detection_method):
        detect = clusters.ClusterEnv.auto_detect_unset_distributed_params
        chosen.append(detect(None, num_processes, process_id, local_device_ids, "slurm", 1)[3])

    monkeypatch.setattr(jax.distributed, "initialize", initialize)
    Hosts.join()
    assert chosen == [devices]  # JAX hides all other GPUs, unless the list is empty.


def test_open_mpi_5_is_joined_through_mpi4py(monkeypatch):
    for name, value in {"SIZE": "2", "RANK": "1", "LOCAL_RANK": "1"}.items():
        monkeypatch.setenv(f"OMPI_COMM_WORLD_{name}", value)
    monkeypatch.setitem(sys.modules, "mpi4py", None)
    with pytest.raises(lte.UserError, match=r"\[mpi\]"):
        Hosts.join()
    world = SimpleNamespace(Get_rank=lambda: 1, Get_size=lambda: 2, bcast=lambda *_, root: "a:1")
    world.Split_type = lambda kind: world
    mpi = SimpleNamespace(COMM_WORLD=world, COMM_TYPE_SHARED=0)
    module = SimpleNamespace(MPI=mpi, __spec__=ModuleSpec("mpi4py", None))
    monkeypatch.setitem(sys.modules, "mpi4py", module)
    detect = clusters.ClusterEnv.auto_detect_unset_distributed_params
    assert detect(None, None, None, None, hosts._detection_method(), 1) == ("a:1", 2, 1, [1])
    monkeypatch.setenv("OMPI_MCA_orte_hnp_uri", "4 has this")
    assert hosts._detection_method() is None


def test_the_users_squeue_filters_do_not_hide_our_array(tmp_path, monkeypatch):
    (tmp_path / "squeue").write_text('#!/bin/sh\n[ -n "$SQUEUE_PARTITION" ] || echo 7_0\n')
    (tmp_path / "squeue").chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("SQUEUE_PARTITION", "other")
    assert slurm._in_queue("7")


def test_the_controller_is_asked_once_a_minute_in_a_long_wait(monkeypatch):
    now, asked = [0.0], []
    clock = SimpleNamespace(monotonic=lambda: now[0], sleep=lambda s: now.append(now.pop() + s))
    monkeypatch.setattr(slurm, "time", clock)
    monkeypatch.setattr(slurm, "_in_queue", lambda array: asked.append(now[0]) or True)
    slurm._wait("7", lambda: now[0] > 3600)
    assert len(asked) < 80 and {b - a for a, b in itertools.pairwise(asked[-40:])} == {60}
