"""An inspection as one HTML page that needs no network. The template is `page.html`."""

import base64
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lte.errors import UserError
from lte.inference.views import render
from lte.inspection.recording import Recording
from lte.inspection.values import is_attention, most_varying, while_reading, worth_seeing
from lte.reports.outputs import PAGE_START

SIGNATURE = PAGE_START + b"Inside a model</title>"
MAX_VALUES = 30_000_000  # Each takes a byte and a third.
_LEAST_WEIGHT, _CANDIDATES = 0.02, 5  # What the page keeps of attention, and of the probabilities.


def _units(array: np.ndarray) -> dict[str, Any]:
    """Rounds each unit's values to one of 256 levels between its lowest and its highest."""
    array_TU = np.nan_to_num(array.reshape(len(array), -1), posinf=0, neginf=0)
    low_U, high_U = array_TU.min(axis=0), array_TU.max(axis=0)
    levels_TU = np.rint(255 * (array_TU - low_U) / np.maximum(high_U - low_U, 1e-30))
    return {
        "levels": base64.b64encode(levels_TU.astype(np.uint8).tobytes()).decode(),
        "low": low_U.astype(float).round(4).tolist(),
        "high": high_U.astype(float).round(4).tolist(),
        "order": most_varying(array_TU, array_TU.shape[1]).tolist(),
    }


def _largest(shares: np.ndarray, least: float, most: int | None = None) -> list[tuple[int, float]]:
    """Lists the index and the size of the largest shares, from the top."""
    kept = np.flatnonzero(shares >= least)
    return [(int(i), round(float(shares[i]), 3)) for i in kept[np.argsort(-shares[kept])][:most]]


def _reads(weights_QK: np.ndarray, start: int, of_prompt: bool) -> list[list[tuple[int, float]]]:
    """Lists what a head read at each character of the prompt, or else to write each of the rest."""
    if of_prompt:
        return [_largest(row, _LEAST_WEIGHT) for row in weights_QK]
    return [[]] * start + [_largest(row, _LEAST_WEIGHT) for row in weights_QK[start - 1 : -1]]


def as_html(inspection: Recording, names: Sequence[str] = ()) -> str:
    """Returns the page. It has every array, and opens on the last of `names` that has units."""
    arrays, start = inspection.arrays, inspection.written_from
    attention = {name: array for name, array in arrays.items() if is_attention(name, array)}
    units = {name: array for name, array in arrays.items() if name not in attention}
    if (count := sum(array.size for array in units.values())) > MAX_VALUES:
        raise UserError(f"a page holds {MAX_VALUES:,} values, and this would have {count:,}")
    opening = ["probabilities", *(name for name in worth_seeing(arrays, names) if name in units)]
    data = {
        "text": inspection.text,
        "vocabulary": inspection.vocabulary,
        "writtenFrom": inspection.written_from,
        "firstWrong": inspection.first_wrong,
        "opening": opening[-1],
        "units": [[name, _units(array)] for name, array in units.items()],
        "candidates": [  # For each written character.
            _largest(row, 0.001, _CANDIDATES) for row in arrays["probabilities"][start - 1 : -1]
        ],
        "heads": [
            [f"{name}, head {head}", _reads(array[:, head], start, while_reading(array, start))]
            for name, array in attention.items()
            for head in range(array.shape[1])
        ],
    }
    return render(Path(__file__).with_suffix(".html"), inspection=inspection, data=data)
