"""Divides a file's rows among the training, validation and test splits."""

import math
import zlib

import numpy as np

from lte.errors import UserError

HELD_OUT = 0.05  # Of the distinct programs, for each held-out split that the file does not have.
_NAMES = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_NAMES |= dict.fromkeys(("validation", "valid", "val", "dev"), "validation")


def split_name(cell: str) -> str:
    """Reads a cell of a `split` column as one of `SPLITS`."""
    if cell.lower() not in _NAMES:
        raise UserError(f"its split is {cell!r}, not train, validation or test")
    return _NAMES[cell.lower()]


def hold_out(programs: np.ndarray, splits: np.ndarray) -> np.ndarray:
    """Fills each held-out split that is empty with training programs, chosen by a hash.

    Args:
      programs: Each row's program, as bytes. Copies of one stay together.
      splits: Each row's index into `SPLITS`.

    Returns:
      The new indices.
    """
    splits = splits.copy()
    distinct = sorted(set(programs[splits == 0].tolist()), key=lambda p: (zlib.crc32(p), p))
    share = math.ceil(HELD_OUT * len(distinct))
    for split in {1, 2} - set(splits.tolist()):
        splits[np.isin(programs, distinct[(split - 1) * share :][:share]) & (splits == 0)] = split
    return splits
