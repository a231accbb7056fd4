"""Another model's weights as the start of a run, for `train.init_from`."""

from typing import Any

from lte.config import RunConfig, flatten
from lte.config.schema import OPTIONS
from lte.errors import UserError
from lte.inference.trained import Model
from lte.runs import checkpoints
from lte.runs.exporting import read_model

# The weights mean the same whatever these are.
_FREE = "model.init", "model.dtype", "model.dropout"


def starting_model(config: RunConfig) -> Model:
    """Loads the model that a run starts from, and checks that it fits the run's config."""
    source = config.train.init_from
    try:
        model = read_model(source)
    except UserError as error:
        raise UserError(f"train.init_from: {error}") from error
    theirs, ours = flatten(model.config), flatten(config)
    free = [*_FREE, *(OPTIONS + name for name in model.network.limits.options)]
    keys = (key for key in theirs | ours if key.startswith("model.") and key not in free)
    lines = [
        f"  {key}: {theirs.get(key)!r} there, {ours.get(key)!r} here"
        for key in keys
        if theirs.get(key) != ours.get(key)
    ]
    if (there := model.codec.vocabulary) != (here := config.task.codec.vocabulary):
        lines.append(f"  the alphabet: {there!r} there, {here!r} here")
    if lines:
        raise UserError("\n".join([f"train.init_from={source} does not fit this config:", *lines]))
    return model


def describe_origin(config: RunConfig, model: Model) -> dict[str, Any]:
    """Says, for `result.json`, whose weights a run started from."""
    checksum = checkpoints.checksum(checkpoints.to_arrays(model.params), None)
    return {"source": config.train.init_from, "step": model.step, "checksum": checksum}
