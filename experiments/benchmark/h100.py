"""Compiles training for an H100 with no GPU present, and estimates its kernels, bytes and memory.

It needs JAX's CUDA plugin: pip install ".[cuda]". With no GPU, XLA compiles only under its own
options, so the products here are Triton's and not cuBLAS's.
"""

import dataclasses
import json
import math
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from absl import flags
from jax.experimental import topologies
from jax.sharding import Mesh, NamedSharding, PartitionSpec, Sharding

import lte
from experiments.benchmark.traffic import traffic
from lte.commands import absl_app
from lte.config import resolve
from lte.curriculum import only
from lte.data.primer import draw_primer
from lte.errors import UserError
from lte.inference.decode import CHUNK, PRIMER_CHUNK, Questions, pad_primer, pad_questions
from lte.sweeps.plan import make_plan
from lte.training.checks import held_out_sets
from lte.training.chips import Chip
from lte.training.run import Run
from lte.training.stack import decode, prime, scored_bound, train_steps
from lte.training.step import StepConfig, init_state

_BYTES_PER_SECOND, _H100 = 3e12, Chip("gpu", has_bfloat16=True)
Call = tuple[StepConfig, int | None, tuple]  # What `train_steps` takes, with shapes for arrays.


def _stacked(tree: Any, runs: int, sharding: Sharding | None) -> Any:
    """Returns the shapes of so many runs' arrays."""
    return jax.tree.map(
        lambda x: jax.ShapeDtypeStruct((runs, *x.shape), jax.typeof(x).dtype, sharding=sharding),
        tree,
    )


def _runs(spec: str) -> list[Run]:
    """Returns a config's runs, those with the shortest programs first, as a sweep trains them."""
    config = lte.load_config(spec)
    configs = [job.config for job in make_plan(config).jobs] if "sweep" in config else [config]
    return sorted((Run(resolve(own), "unused") for own in configs), key=lambda run: run.sizes)


def first_call(spec: str, sharding: Sharding | None = None) -> Call:
    """Describes the first block of a config's runs, as one stack with its rows padded."""
    run, *others = _runs(spec)  # The shortest programs have the most scored positions.
    runs = 1 + len(others)
    run.request_block()
    run.load_block()
    run.close()
    config, multiple = run.step_config.on(_H100, runs), _H100.row_multiple(run.step_config.network)
    steps = run.steps().with_rows_padded(multiple)
    padded = dataclasses.replace(config, rows=steps.batch.inputs.shape[-1])
    state = jax.eval_shape(lambda params: init_state(padded, params), config.network.shapes())
    span = jax.ShapeDtypeStruct((2,), np.int32, sharding=sharding)
    return config, scored_bound([steps]), (*_stacked((state, steps), runs, sharding), span)


def _step(spec: str, sharding: NamedSharding) -> tuple[dict[str, Any], str]:
    """Estimates a training step. Padding is charged, but does not count as characters."""
    config, max_scored, arguments = first_call(spec, sharding)
    function = jax.jit(train_steps, static_argnums=(0, 1, 2), donate_argnums=3)
    compiled = function.lower(config, sharding.mesh, max_scored, *arguments).compile()
    text, memory = compiled.as_text(), compiled.memory_analysis()
    assert text and memory and config.network.fused
    counts = traffic(text, config.window, config.network.fused.unroll)
    characters = arguments[1].active.shape[0] * config.rows * config.window
    return {
        "characters_per_step": characters,
        "kernels_per_step": counts.kernels,
        "kernels_per_time_step": counts.in_scans,
        "bytes_per_character": round(counts.bytes / characters),
        "bound_characters_per_second": round(_BYTES_PER_SECOND * characters / counts.bytes),
        "memory_bytes": memory.argument_size_in_bytes + memory.temp_size_in_bytes,
    }, text


def _check_bytes(runs: Sequence[Run], sharding: NamedSharding) -> float:
    """Estimates a stack's check at the last level, for each character of one run's block."""
    run, step = runs[-1], runs[-1].step_config  # The longest programs set every width.
    way = dataclasses.replace(run.way, network=_H100.adapt(run.way.network))
    examples = held_out_sets(run)["validation"].examples
    questions = pad_questions(way.codec.encode(examples.program, examples.target), run.sizes)
    primer = pad_primer(way.codec, draw_primer(run.task, way.codec, only(run.config.task.target)))
    assert primer
    start = jax.tree.map(lambda x: x[0], way.network.zero_carry(1))

    def moved(function: Callable, static: Any, asked: Questions, chunk: int) -> float:
        arguments = _stacked((way.network.shapes(), asked), len(runs), sharding)
        lowered = jax.jit(function, static_argnums=(0, 1)).lower(static, sharding.mesh, *arguments)
        chunks = math.ceil(asked.prompt_size.max() / chunk)
        return traffic(lowered.compile().as_text() or "", chunk, passes=chunks).bytes

    total = moved(prime, way.network, primer, PRIMER_CHUNK)
    total += 2 * moved(decode, way, questions._replace(start=start), CHUNK)
    return total / (step.check_every * step.rows * step.window)


def define_flags() -> None:
    flags.DEFINE_string("hlo", None, "Where to write the compiled step of the paper's grid.")


def main(argv: list[str]) -> None:
    os.environ["JAX_SKIP_CUDA_CONSTRAINTS_CHECK"] = "1"
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_enable_compilation_cache", False)
    target = Path(__file__).with_suffix(".txtpb").read_text()
    try:
        topology = topologies.get_topology_desc("", "cuda", topology="1x1x1", target_config=target)
    except NotImplementedError:
        raise UserError('this needs JAX\'s CUDA plugin: pip install ".[cuda]"') from None
    [device] = topology.devices
    sharding = NamedSharding(Mesh(np.array([[device]]), ("runs", "rows")), PartitionSpec())
    fast, _ = _step("figure4:fast", sharding)
    grid, text = _step("figure4", sharding)
    runs = _runs("figure4")
    halves = runs[: len(runs) // 2], runs[len(runs) // 2 :]  # The two stacks that take turns.
    checked = sum(_check_bytes(half, sharding) for half in halves) / len(runs)
    grid["check_share_of_block"] = round(checked / (checked + grid["bytes_per_character"]), 3)
    if flags.FLAGS.hlo:
        Path(flags.FLAGS.hlo).write_text(text)
    others = {"paper_grid": grid, "paper_config": _step("program", sharding)[0]}
    print(json.dumps(fast | others, indent=1))


if __name__ == "__main__":
    absl_app.run(main, define_flags)
