"""Compiles training for an H100 with no GPU present, and estimates its kernels, bytes and memory.

It needs JAX's CUDA plugin: pip install ".[cuda]".
"""

import argparse
import json
import os
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.experimental import topologies
from jax.sharding import Mesh, Sharding, SingleDeviceSharding

import lte
from experiments.benchmark.traffic import traffic
from lte.config import RunConfig, resolve
from lte.sweeps.plan import make_plan
from lte.training.run import Run
from lte.training.stack import advance_all
from lte.training.step import Learner

_BYTES_PER_SECOND = 3e12
Call = tuple[Learner, int | None, tuple]  # What `advance_all` takes, with shapes for arrays.


def _call(configs: list[RunConfig], sharding: Sharding | None) -> Call:
    """For the first block of these runs. The smallest programs have the most scored positions."""
    run = Run(configs[0], "unused")
    learner, steps = run.learner, run.next_steps()

    def stacked(x: Any) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct((len(configs), *x.shape), x.dtype, sharding=sharding)

    state = jax.eval_shape(learner.init, learner.network.shapes())
    span = jax.ShapeDtypeStruct((2,), np.int32, sharding=sharding)
    places = learner.places_for(steps.batch.scored.sum(axis=(1, 2)).max())
    return learner, places, (*jax.tree.map(stacked, (state, steps)), span)


def figure4_stack(sharding: Sharding | None = None) -> Call:
    return _call([job.config for job in make_plan(lte.load_config("figure4:fast")).jobs], sharding)


def _estimate(call: Call, device: jax.Device) -> tuple[dict[str, Any], str]:
    learner, places, arguments = call
    mesh = Mesh(np.array([device]), ("runs",))
    compiled = advance_all.lower(learner, mesh, places, *arguments).compile()
    text, memory = compiled.as_text(), compiled.memory_analysis()
    assert text and memory
    counts = traffic(text, learner.window)
    characters = arguments[1].active.shape[0] * learner.rows * learner.window
    return {
        "characters_per_step": characters,
        "kernels_per_step": counts.kernels,
        "kernels_per_time_step": counts.in_scans,
        "bytes_per_character": round(counts.bytes / characters),
        "bound_characters_per_second": round(_BYTES_PER_SECOND * characters / counts.bytes),
        "memory_bytes": memory.argument_size_in_bytes + memory.temp_size_in_bytes,
    }, text


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m experiments.benchmark.h100")
    parser.description = __doc__
    parser.add_argument("--hlo", type=Path, help="where to write the stack's compiled program")
    arguments = parser.parse_args()
    os.environ["JAX_SKIP_CUDA_CONSTRAINTS_CHECK"] = "1"
    jax.config.update("jax_platforms", "cpu")
    target = Path(__file__).with_suffix(".txtpb").read_text()
    try:
        topology = topologies.get_topology_desc("", "cuda", topology="1x1x1", target_config=target)
    except NotImplementedError:
        parser.error('this needs JAX\'s CUDA plugin: pip install ".[cuda]"')
    [device] = topology.devices
    sharding = SingleDeviceSharding(device)
    stack, text = _estimate(figure4_stack(sharding), device)
    paper, _ = _estimate(_call([resolve(lte.load_config("program"))], sharding), device)
    if arguments.hlo:
        arguments.hlo.write_text(text)
    print(json.dumps(stack | {"paper_config": paper}, indent=1))


if __name__ == "__main__":
    main()
