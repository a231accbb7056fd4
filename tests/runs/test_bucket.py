"""Against an emulator on loopback. Every command has a new local folder, like a fresh machine."""

import shutil
import sys

import pytest

import lte
from lte.runs import bucket as mirroring
from lte.runs import checkpoints, lease
from lte.runs.bucket import open_workdir
from lte.runs.exporting import BUNDLED
from lte.runs.folder import RunFolder
from tests.helpers import assert_same_run, download, results, wait_until

SMOKE = "--config=program:smoke"


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(lease, "RENEW_SECONDS", 0.1)
    monkeypatch.setattr(lease, "_DEAD_SECONDS", 1.5)


@pytest.fixture
def stored_run(bucket, smoke_run):
    with open_workdir(bucket) as mirror:
        shutil.copytree(smoke_run, mirror.folder)
        mirror.push()
    return bucket


def test_a_run_stops_and_resumes_and_every_command_reads_it(
    command, store, bucket, smoke_run, tmp_path, monkeypatch
):
    def stop(record):
        if record["step"] == 30:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        lte.train(lte.load_config("program:smoke", {"train.save_seconds": 0}), bucket, stop)
    assert "resuming at step" in command("train", SMOKE, f"--workdir={bucket}").err
    assert command("report", f"--workdir={bucket}/").out == f"{bucket}/report.html\n"
    copy = download(store, bucket, tmp_path / "copy")
    assert_same_run(copy, smoke_run)
    assert "Not measured" not in (copy / "report.html").read_text()
    assert not (copy / ".lock").exists()
    monkeypatch.chdir(tmp_path)
    for words in (["predict", "-c", "print(1+2)"], ["evaluate", "--lengths=1", "--count=8"]):
        there, here = (command(*words, "--json", f"--workdir={w}") for w in (bucket, smoke_run))
        assert (there.status, there.out) == (0, here.out.replace(str(smoke_run), bucket))
    (smoke_run / "generalization.png").unlink()
    assert not list((tmp_path / "mirrors").iterdir())


def test_a_sweep_goes_on_from_the_bucket(command, store, bucket, tmp_path):
    words = ["sweep", SMOKE, f"--workdir={bucket}", "--launcher=stack", "--width=1"]
    assert command(*words, "--config.sweep.seeds=0").status == 0
    listed = command(*words, "--config.sweep.seeds=0,1", "--dry_run")
    assert f"2 runs in {bucket}: 1 done, 1 new" in listed.err
    assert f"Report: {bucket}/report.html" in command(*words, "--config.sweep.seeds=0,1").out
    copy = download(store, bucket, tmp_path / "copy")
    assert [row["status"] for row in results(copy)] == ["finished"] * 2
    assert len(list(copy.glob("runs/*/checkpoints/40/progress.json"))) == 2


def test_an_upload_that_is_cut_anywhere_leaves_a_sound_run(
    store, stored_run, run_copy, tmp_path, monkeypatch
):
    lte.train(lte.load_config("program:smoke", {"train.max_steps": 60}), run_copy)
    seen, pipe_file = set(), store.pipe_file

    def checked_first(key, content, **options):
        with open_workdir(stored_run) as reader:
            reader.pull(checkpoints_of=[reader.folder])
            folder = RunFolder(reader.folder)
            step = checkpoints.steps(folder.checkpoints)[0]
            checkpoints.load(folder.checkpoints, step)
            assert folder.result()["step"] <= step <= folder.metrics()[-1]["step"]
            seen.add(step)
        pipe_file(key, content, **options)

    monkeypatch.setattr(mirroring, "_TRANSFERS", 1)
    with open_workdir(stored_run) as writer:
        writer.pull(checkpoints_of=[writer.folder])
        shutil.rmtree(writer.folder)
        shutil.copytree(run_copy, writer.folder)
        kept = checkpoints.steps(run_copy / "checkpoints")
        for name in list(writer._stamps):  # Unchanged files keep their times, as in training.
            if name.startswith("checkpoints") and (writer.folder / name).exists():
                writer._stamps[name] = mirroring._stamp(writer.folder / name)
        monkeypatch.setattr(store, "pipe_file", checked_first)
        writer.push()
    assert {40, 60} <= seen
    assert checkpoints.steps(download(store, stored_run, tmp_path / "c") / "checkpoints") == kept


def test_a_file_is_stored_byte_for_byte_however_it_ends(store, bucket, tmp_path):
    endings = [b"", b"\r\n", *(bytes([last]) for last in range(32))]
    written = {str(index): b"\xff" + ending for index, ending in enumerate(endings)} | {"0": b""}
    with open_workdir(bucket) as mirror:
        mirror.folder.mkdir()
        for name, content in written.items():
            (mirror.folder / name).write_bytes(content)
        mirror.push()
    copy = download(store, bucket, tmp_path / "copy")
    assert {path.name: path.read_bytes() for path in copy.iterdir()} == written


def test_a_half_done_checkpoint_is_passed_over_and_cleared(command, store, stored_run):
    store.pipe_file(f"{stored_run}/checkpoints/70/arrays/part", b"half")
    store.pipe_file(f"{stored_run}/notes.txt", b"mine")
    done = command("train", SMOKE, f"--workdir={stored_run}", "--config.train.max_steps=50")
    assert "resuming at step 40" in done.err and "damaged" not in done.err
    store.invalidate_cache()
    assert not store.find(f"{stored_run}/checkpoints/70")
    assert store.cat_file(f"{stored_run}/notes.txt") == b"mine"


@pytest.mark.parametrize("config", [None, b"{}"])
def test_a_users_own_checkpoints_are_left_alone(command, store, bucket, config):
    own = {f"{bucket}/checkpoints/{name}": b"mine" for name in ("last/model.pt", "5/arrays/x")}
    store.pipe(own | ({f"{bucket}/config.json": config} if config else {}))
    assert command("train", SMOKE, f"--workdir={bucket}").status == 2
    assert {key: store.cat_file(key) for key in own} == own


@pytest.mark.parametrize("held, asked", [("", ""), ("", "/runs/one"), ("/runs/one", "")])
def test_a_second_writer_is_refused(command, bucket, held, asked):
    with open_workdir(bucket + held) as first, first.locked():
        done = command("train", SMOKE, f"--workdir={bucket}{asked}")
    assert done.status == 2 and f"{bucket}{held} is in use" in done.err


def test_a_dead_writers_lock_expires(command, store, stored_run):
    store.pipe_file(f"{stored_run}/.lock", b"somebody 7")
    assert command("train", SMOKE, f"--workdir={stored_run}").status == 0


def test_a_writer_that_was_replaced_stores_nothing_and_keeps_its_work(store, bucket):
    with (
        pytest.raises(lte.UserError, match="in use"),
        open_workdir(bucket) as mirror,
        mirror.locked(),
        mirror.pushing(),
    ):
        mirror.folder.mkdir()
        (mirror.folder / "metrics.jsonl").write_text("{}\n")
        wait_until(lambda: store.pipe_file(f"{bucket}/.lock", b"another 0") and mirror.lost)
    assert (mirror.folder / "metrics.jsonl").exists()
    assert not store.exists(f"{bucket}/metrics.jsonl") and store.exists(f"{bucket}/.lock")


def test_an_exported_model_is_read_from_a_bucket(store, bucket):
    store.pipe_file(bucket, (BUNDLED / "addition.safetensors").read_bytes())
    assert lte.load_model(bucket).config.task.name == "addition"


def test_what_cannot_work_is_named(command, bucket, monkeypatch):
    assert f"{bucket} is not a folder" in command("report", f"--workdir={bucket}").err
    assert "cannot use gs://absent/x" in command("train", SMOKE, "--workdir=gs://absent/x").err
    sweep = ["sweep", "--config=figure4:smoke", f"--workdir={bucket}", "--launcher=slurm"]
    assert "not a bucket" in command(*sweep).err
    monkeypatch.setitem(sys.modules, "gcsfs", None)
    monkeypatch.delitem(sys.modules["fsspec.registry"]._registry, "gs")
    assert '".[gcs]"' in command("report", f"--workdir={bucket}").err
