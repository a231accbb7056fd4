"""Takes the values that a network sows as it reads a text."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from lte.data.codec import END_OF_INPUT
from lte.errors import UserError
from lte.inference import decode
from lte.inference.attempts import LAST_TRY
from lte.inference.trained import Model
from lte.log import log
from lte.model import Network
from lte.model.numerics import standard_numerics

MAX_CHARS = 2000  # Attention's weights grow with the square of this.
_PADDED_TO = 64  # Texts are padded to a multiple of this, so that few shapes are compiled.


def is_attention(name: str, array: np.ndarray) -> bool:
    """Tells whether an array holds attention's weights, as [query, head, key]."""
    return "attention" in name.lower() and array.ndim == 3 and array.shape[2] >= len(array)


def while_reading(weights_QNK: np.ndarray, written_from: int) -> bool:
    """Tells whether attention belongs to characters of the prompt, and to none that is written."""
    return not weights_QNK[written_from - 1 :].any()


def most_varying(array_TU: np.ndarray, count: int) -> np.ndarray:
    """Returns the indices of the units that change most from one character to the next.

    The change is taken through a tanh, or a cell that only counts would always lead.
    """
    change_U = np.abs(np.diff(np.tanh(array_TU), axis=0)).mean(axis=0)
    return np.argsort(-change_U, kind="stable")[:count]


@functools.partial(jax.jit, static_argnums=0)
def _forward(network: Network, params: dict[str, Array], tokens_T1: Array, primer: Any) -> Any:
    carry = network.zero_carry(1, len(tokens_T1))
    if primer is not None:
        carry = jax.tree.map(lambda x: x[None], decode.primed_state(network, params, primer))
    reset_T1 = (jnp.arange(len(tokens_T1))[:, None] == 0) & (primer is None)
    (_, logits_T1V), sown = network.apply(
        {"params": params}, carry, tokens_T1, reset_T1, mutable="intermediates"
    )
    return {**sown.get("intermediates", {}), "probabilities": jax.nn.softmax(logits_T1V)}


def _flattened(name: str, value: Any) -> dict[str, Any]:
    """Names each array of a tree by its path. `sow` keeps a tuple, with an entry for each call."""
    if isinstance(value, tuple | list):
        if len(value) == 1:
            return _flattened(name, value[0])
        value = dict(enumerate(value))
    if not isinstance(value, dict):
        return {name: value}
    parts = (_flattened(f"{name}/{key}".lstrip("/"), part) for key, part in value.items())
    return {path: array for part in parts for path, array in part.items()}


def values_inside(model: Model, text: str) -> dict[str, np.ndarray]:
    """Returns what the network sows, and its `probabilities`, with a first axis along the text."""
    if len(text) > MAX_CHARS:
        raise UserError(
            f"the model reads and writes {len(text):,} characters for this program, "
            f"and an inspection is limited to {MAX_CHARS:,}"
        )
    T = math.ceil(len(text) / _PADDED_TO) * _PADDED_TO
    tokens_T1 = model.codec.tokens(np.array([text.ljust(T, ".").encode()])).T
    primer = decode.pad_primer(model.codec, model.primer)
    with standard_numerics():
        program = text.partition(END_OF_INPUT)[0].encode()
        options = model.network.limits.options_for([program], LAST_TRY)
        sown = _forward(model.network.with_options(options), model.params, tokens_T1, primer)
    arrays = {}
    for name, value in _flattened("", sown).items():
        value = np.asarray(value, np.float32)
        if value.shape[:2] not in ((T, 1), (1, T)):
            log.warning("warning: %s is left out: its first axes are not time and row", name)
            continue
        value = value.reshape(T, *value.shape[2:])[: len(text)]
        arrays[name] = value[..., : len(text)] if is_attention(name, value) else value
    return arrays


def worth_seeing(arrays: dict[str, np.ndarray], names: Sequence[str] = ()) -> list[str]:
    """Checks the names of arrays to show. Without any, picks each layer's memory and attention."""
    names = [names] if isinstance(names, str) else names
    for name in set(names) - set(arrays):
        raise UserError(f"there is no array {name!r}. This model has {', '.join(arrays)}")

    def stands_for_its_layer(name: str) -> bool:
        layer = name.rpartition("/")[0]
        memories = [key for key in (f"{layer}/cell", f"{layer}/hidden") if key in arrays]
        return memories[:1] in ([], [name])

    inner = [name for name in arrays if name != "probabilities" and stands_for_its_layer(name)]
    return list(names) or inner or ["probabilities"]
