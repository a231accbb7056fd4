"""Arrays of byte strings, which let a task write thousands of examples in one NumPy call."""

import functools

import numpy as np

# 10^18 is the last power of ten that a 64-bit integer holds.
MAX_DIGITS = 18
DIGITS = "0123456789"

_GROUP = 10_000
_GROUPS = np.array([b"%04d" % n for n in range(_GROUP)]).view(np.uint32)


def literals(rng: np.random.Generator, lengths: np.ndarray) -> np.ndarray:
    """Numbers uniform on [1, 10^length], both ends included."""
    return rng.integers(1, 10 ** lengths.astype(np.int64), endpoint=True)


def typical(
    rng: np.random.Generator, values: np.ndarray, lengths: np.ndarray, beside: np.ndarray
) -> np.ndarray:
    """Literals that people type and a uniform draw all but never gives, none above 10^length."""
    top = 10 ** lengths.astype(np.int64)
    unit = 10 ** rng.integers(lengths, dtype=np.int64)
    near = beside + rng.integers(-1, 2, len(values)) * unit
    kinds = [
        np.zeros_like(values),
        values // unit * unit,  # Round.
        values // (top // 10) * (top // 10),  # One digit, then zeros.
        values // unit * unit - 1,  # It ends in nines.
        top // unit,  # A power of ten.
        top // unit - 1,  # Only nines.
        near,  # Almost the number before it, or the very same.
        top - beside % top + rng.integers(-1, 2, len(values)),  # Their sum carries all the way.
    ]
    return np.choose(rng.integers(len(kinds), size=len(values)), kinds).clip(0, top)


def decimal(values: np.ndarray) -> np.ndarray:
    """Integers as byte strings. Like `astype(bytes)`, but several times faster."""
    if values.dtype == object:
        return np.array([b"%d" % value for value in values], dtype=bytes)
    rest = np.abs(values)
    groups = np.empty((len(values), (len(str(rest.max(initial=0))) + 3) // 4), np.uint32)
    for column in reversed(range(groups.shape[1])):
        higher = rest // _GROUP
        groups[:, column] = _GROUPS[rest - higher * _GROUP]
        rest = higher
    text = np.strings.lstrip(from_matrix(groups.view(np.uint8)), b"0")
    text[values == 0] = b"0"
    negative = values < 0
    return join(np.where(negative, b"-", b""), text) if negative.any() else text


def join(*parts: np.ndarray | bytes) -> np.ndarray:
    """Concatenates the parts, element by element."""
    return functools.reduce(np.strings.add, map(np.asarray, parts))


def to_matrix(text: np.ndarray) -> np.ndarray:
    """A row of bytes for each string, padded with zeros."""
    return np.ascontiguousarray(text).view(np.uint8).reshape(len(text), text.itemsize)


def from_matrix(matrix: np.ndarray) -> np.ndarray:
    """The inverse of `to_matrix`."""
    return np.ascontiguousarray(matrix).view(f"S{matrix.shape[1]}")[:, 0]


def trim(text: np.ndarray) -> np.ndarray:
    """The same strings in the narrowest array that holds them."""
    return text.astype(f"S{np.strings.str_len(text).max(initial=1)}")


def put(column: np.ndarray, rows: np.ndarray, strings: np.ndarray) -> np.ndarray:
    """Sets `column[rows]`, widening the column first if the strings would be cut."""
    strings = trim(strings)
    if strings.itemsize > column.itemsize:
        column = column.astype(strings.dtype)
    column[rows] = strings
    return column
