"""Compiles training for an H100 with no GPU present, and estimates its kernels, bytes and memory.

It needs JAX's CUDA plugin: pip install ".[cuda]".
"""

import json
import os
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
from lte.config import RunConfig, resolve
from lte.errors import UserError
from lte.sweeps.plan import make_plan
from lte.training.run import Run
from lte.training.stack import scored_bound, train_steps
from lte.training.step import StepConfig, init_state

_BYTES_PER_SECOND = 3e12
Call = tuple[StepConfig, int | None, tuple]  # What `train_steps` takes, with shapes for arrays.


def _call(configs: list[RunConfig], sharding: Sharding | None) -> Call:
    """For the first block of these runs. The smallest programs have the most scored positions."""
    run = Run(configs[0], "unused")
    run.request_block()
    run.load_block()
    config, steps = run.step_config.on("gpu"), run.steps()

    def stacked(x: Any) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct((len(configs), *x.shape), x.dtype, sharding=sharding)

    state = jax.eval_shape(lambda params: init_state(config, params), config.network.shapes())
    span = jax.ShapeDtypeStruct((2,), np.int32, sharding=sharding)
    return config, scored_bound([steps]), (*jax.tree.map(stacked, (state, steps)), span)


def figure4_stack(sharding: Sharding | None = None) -> Call:
    return _call([job.config for job in make_plan(lte.load_config("figure4:fast")).jobs], sharding)


def _estimate(call: Call, device: jax.Device) -> tuple[dict[str, Any], str]:
    config, max_scored, arguments = call
    mesh = Mesh(np.array([[device]]), ("runs", "rows"))
    compiled = train_steps.lower(config, mesh, max_scored, *arguments).compile()
    text, memory = compiled.as_text(), compiled.memory_analysis()
    assert text and memory
    counts = traffic(text, config.window)
    characters = arguments[1].active.shape[0] * config.rows * config.window
    return {
        "characters_per_step": characters,
        "kernels_per_step": counts.kernels,
        "kernels_per_time_step": counts.in_scans,
        "bytes_per_character": round(counts.bytes / characters),
        "bound_characters_per_second": round(_BYTES_PER_SECOND * characters / counts.bytes),
        "memory_bytes": memory.argument_size_in_bytes + memory.temp_size_in_bytes,
    }, text


def define_flags() -> None:
    flags.DEFINE_string("hlo", None, "Where to write the stack's compiled program.")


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
    stack, text = _estimate(figure4_stack(sharding), device)
    paper, _ = _estimate(_call([resolve(lte.load_config("program"))], sharding), device)
    if flags.FLAGS.hlo:
        Path(flags.FLAGS.hlo).write_text(text)
    print(json.dumps(stack | {"paper_config": paper}, indent=1))


if __name__ == "__main__":
    absl_app.run(main, define_flags)
