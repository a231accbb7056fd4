"""What training does on an accelerator, tried on the CPU: two stacks, padding, and the rest."""

import threading
from types import SimpleNamespace

import jax
import numpy as np
import pytest

import lte
from experiments.record import recorded
from lte.config import resolve
from lte.config.schema import ModelConfig
from lte.data.codec import Sizes
from lte.inference import attempts, decode
from lte.model import Network, numerics
from lte.runs.folder import RunFolder
from lte.sweeps.plan import make_plan
from lte.training import final_test, schedule, stack, turns
from lte.training.chips import Chip
from lte.training.cost import loaded_stack
from lte.training.run import Run
from lte.training.train import Hooks, train_runs
from tests.helpers import final_arrays, loaded_run, wait_until

GPU = Chip("gpu", has_bfloat16=True)
# The rule fires at every check, so the runs change level and rate, and end at different steps.
TOY = {"model.hidden_size": 8, "model.num_layers": 1, "train.batch_size": 5, "train.window": 20}
TOY |= {"train.check_every": 4, "train.min_rate": 0.3, "curriculum.threshold": 0}
TOY |= {"eval.validation_examples": 16, "eval.test_examples": 16, "model.dtype": "float32"}
GRID = TOY | {"sweep.lengths": 3, "sweep.strategies": "combined"}
GRID |= {"sweep.train.learning_rate": (0.4, 0.5, 0.8), "sweep.seeds": (0, 1)}


@pytest.fixture
def as_on_a_gpu(monkeypatch):
    monkeypatch.setattr(Chip, "of", lambda device: GPU)
    monkeypatch.setattr(turns, "takes_turns", lambda runs, devices: runs >= 3)


def runs_in(folder, settings=GRID):
    jobs = make_plan(lte.load_config("figure6", settings), folder).jobs
    return [Run(job.config, job.path) for job in jobs]


def decisions(run):
    keys = "step", "examples_seen", "level", "learning_rate"
    return [[line[key] for key in keys] for line in run.folder.metrics()]


@pytest.mark.slow
def test_stacks_of_every_width_give_the_lone_runs_numbers_across_a_stop(tmp_path, request):
    alone = runs_in(tmp_path / "alone")
    train_runs(alone)
    request.getfixturevalue("as_on_a_gpu")
    first = runs_in(tmp_path / "stacked")
    train_runs(first, Hooks(lambda: first[0].progress.step >= 6), width=6)
    assert not any(run.folder.result() for run in first)
    widths, threads, train = set(), set(), stack.Stack.train

    def watched(self, *span):
        widths.add(self.width), threads.add(threading.current_thread())
        train(self, *span)

    request.getfixturevalue("monkeypatch").setattr(stack.Stack, "train", watched)
    train_runs(stacked := runs_in(tmp_path / "stacked"), width=6)
    assert widths >= {3, 2} and threading.current_thread() not in threads
    for ours, theirs in zip(stacked, alone, strict=True):
        assert decisions(ours) == decisions(theirs)
        assert ours.folder.result()["test"] == pytest.approx(theirs.folder.result()["test"])
        arrays = final_arrays(ours.folder.path)
        for name, expected in final_arrays(theirs.folder.path).items():
            np.testing.assert_allclose(arrays[name], expected, atol=1e-4)


def test_the_host_works_while_the_device_does_and_a_test_holds_nobody_up(
    tmp_path, monkeypatch, as_on_a_gpu
):
    """Each wait below would last for ever if the loop did one thing at a time."""
    runs, checked = runs_in(tmp_path), threading.Event()
    train, take_test, stacks = stack.Stack.train, final_test.take_test, []

    def second_stack_waits_for_a_check(self, *span):
        stacks.append(self)
        assert self is stacks[0] or checked.wait(60)
        train(self, *span)

    def first_test_waits_for_the_last_run(run):
        wait_until(lambda: runs[-1].stop_reason, seconds=60)
        return take_test(run)

    monkeypatch.setattr(stack.Stack, "train", second_stack_waits_for_a_check)
    monkeypatch.setattr(final_test, "take_test", first_test_waits_for_the_last_run)
    train_runs(runs, Hooks(on_check=lambda *_: checked.set()), width=6)
    steps = [run.folder.result()["step"] for run in runs]
    assert steps[0] < steps[-1]


def test_a_failed_test_ends_only_its_run_and_a_failed_device_unlocks_them_all(
    tmp_path, monkeypatch, as_on_a_gpu
):
    runs, failed, take_test = runs_in(tmp_path / "test"), [], final_test.take_test
    monkeypatch.setattr(
        final_test, "take_test", lambda run: 1 / (run is not runs[0]) and take_test(run)
    )
    train_runs(runs, Hooks(on_failure=lambda run, error: failed.append(run)), width=6)
    assert failed == runs[:1] and all(run.folder.result() for run in runs[1:])
    monkeypatch.setattr(stack.Stack, "train", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        train_runs(runs := runs_in(tmp_path / "device"), width=6)
    for run in runs:
        (again := RunFolder(run.folder.path)).open(run.config)
        again.close()


@pytest.mark.parametrize("stage", ["open", "load_block"])
def test_a_run_that_fails_before_its_first_step_makes_room_for_the_next(
    tmp_path, monkeypatch, as_on_a_gpu, stage
):
    runs, failed, widths = runs_in(tmp_path), [], []
    monkeypatch.setattr(runs[1], stage, lambda *_: 1 / 0)
    monkeypatch.setattr(stack.Stack, "train", lambda self, *span: widths.append(self.width))
    hooks = Hooks(lambda: bool(widths), on_failure=lambda run, error: failed.append(run))
    train_runs(runs, hooks, width=5)
    assert failed == [runs[1]] and widths == [3] and runs[5].held_out


@pytest.mark.parametrize(
    "spec, settings",
    [
        ("program", TOY),
        ("program", TOY | {"model.dropout": 0.3}),
        ("executor:smoke", {"train.optimizer": "sgd", "train.batch_size": 3}),
        pytest.param(
            "pushdown:smoke",
            {"train.optimizer": "sgd", "train.batch_size": 3},
            marks=pytest.mark.slow,
        ),
    ],
    ids=["streams", "dropout", "packed", "pushdown"],
)
def test_a_gpus_step_with_its_padding_has_the_cpus_gradient(spec, settings, monkeypatch):
    def trained():
        config = resolve(lte.load_config(spec, settings | {"train.clip_norm": 1e9}))
        own = loaded_stack([Run(config, "unused")], jax.devices()[:1])
        own.train(0, 2)
        return jax.tree.leaves(own.state(0))

    expected = trained()
    monkeypatch.setattr(Chip, "of", lambda device: GPU)
    for ours, theirs in zip(trained(), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-5, rtol=1e-5, strict=True)


def test_a_stack_shrinks_by_quarters():
    assert sorted({turns.narrowed(18, runs) for runs in range(1, 19)}) == [1, 2, 3, 4, 6, 9, 13, 18]
    assert all(turns.narrowed(18, runs) >= runs for runs in range(1, 19))


@pytest.mark.parametrize(
    "platform, capability, dtype",
    [("gpu", "9.0", "bfloat16"), ("gpu", "12.0", "bfloat16"), ("gpu", "7.5", "float32"),
     ("tpu", None, "bfloat16"), ("cpu", None, "float32")],
)  # fmt: skip
def test_auto_is_bfloat16_on_a_chip_that_has_it(platform, capability, dtype):
    chip = Chip.of(SimpleNamespace(platform=platform, compute_capability=capability))
    assert (chip.dtype("auto"), chip.dtype("native")) == (dtype, "native")


def test_a_run_moves_between_chips_and_says_what_it_trained_in(tmp_path, monkeypatch):
    config = lte.load_config("program", TOY | {"model.dtype": "auto", "train.max_steps": 4})
    assert lte.train(config, tmp_path)["dtypes"] == ["float32"]
    monkeypatch.setattr(Chip, "of", lambda device: GPU)
    config.train.max_steps = 8
    assert lte.train(config, tmp_path)["dtypes"] == ["bfloat16", "float32"]
    assert "bfloat16 and float32 products" in lte.write_report(tmp_path).read_text()


def test_a_gpu_unrolls_its_scans_unless_the_user_has_chosen():
    def unroll(chip, runs, settings=None):
        step = Run(resolve(lte.load_config("program", settings)), "unused").step_config
        return step.on(chip, runs).network.fused.unroll

    assert [unroll(GPU, 1), unroll(GPU, 18), unroll(Chip("cpu"), 1)] == [10, 5, 1]
    assert unroll(GPU, 1, {"train.unroll": 1}) == 1 and unroll(GPU, 1, {"train.window": 136}) == 8


def test_a_users_own_xla_flags_win_and_xla_knows_ours(monkeypatch):
    ours = numerics.compiler_options("gpu")
    assert len(ours) == 2 and not numerics.compiler_options("cpu")
    assert numerics.jit_for("gpu", abs, ())(-1) == 1  # XLA refuses an option that it does not know.
    monkeypatch.setenv("XLA_FLAGS", "--xla_gpu_deterministic_ops=false")
    assert numerics.compiler_options("gpu") == {"xla_gpu_enable_triton_gemm": False}


def test_a_small_model_answers_on_the_cpu_and_the_papers_on_the_accelerator(monkeypatch):
    monkeypatch.setattr(jax, "local_devices", lambda backend: [backend or "accelerator"])
    for cells, device in ((120, "cpu"), (400, "accelerator")):
        network = Network(ModelConfig(hidden_size=cells), 42)
        assert attempts._device_for(SimpleNamespace(network=network)) == device


def test_prompts_of_every_length_are_read_from_the_primed_state():
    run = loaded_run("memorize", TOY)
    network, codec = run.way.network, run.way.codec
    params = jax.tree.map(lambda x: 9 * x, network.init_params(0))
    programs = np.array([b"1234567890"[:size] for size in range(1, 11)])
    sequences = codec.encode(programs, programs)
    start = decode.primed_state(network, params, decode.pad_primer(codec, run.data.primer))
    questions = decode.pad_questions(sequences, Sizes(16, 11))._replace(start=start)
    _, logits_BV = decode.read_prompts(network, params, questions, 0)
    carry = jax.tree.map(lambda x: np.tile(x, (10, 1)), start)
    tokens_TB = sequences.tokens.T
    _, plain_TBV = network.read(params, carry, tokens_TB, np.zeros(tokens_TB.shape, bool))
    np.testing.assert_allclose(
        logits_BV, plain_TBV[sequences.prompt_size - 1, np.arange(10)], atol=1e-5
    )


def test_the_time_left_follows_the_recorded_runs_of_the_papers_grid():
    runs = [(run, run.folder.metrics()) for run in recorded("paper_grid")]
    total = sum(run.result["step"] for run, _ in runs)
    for step in range(5000, 60_000, 5000):
        now = [(run, [line for line in lines if line["step"] <= step][-1]) for run, lines in runs]
        done = [
            schedule.share_done(r.config, schedule.progress_at(r.config, line)) for r, line in now
        ]
        taken = sum(line["step"] for _, line in now)
        left = taken * (1 / np.mean(done) - 1)
        assert left == pytest.approx(total - taken, rel=0.25, abs=0.03 * total)
