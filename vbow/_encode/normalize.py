"""The normalisations that encoders end with."""

import numpy as np


def signed_power(values: np.ndarray, power: float) -> np.ndarray:
    """sign(x) |x|^power."""
    return values if power == 1 else np.copysign(np.abs(values) ** power, values)


def divide(values: np.ndarray, norms: np.ndarray) -> np.ndarray:
    """values / norms, where a norm of zero leaves its zeros alone."""
    return values / np.where(norms > 0, norms, 1)


def unit_length(values: np.ndarray) -> np.ndarray:
    """Scale to unit Euclidean length along the last axis."""
    return divide(values, np.sqrt(np.einsum("...i,...i", values, values))[..., np.newaxis])


def join_cells(cells: np.ndarray) -> np.ndarray:
    """One unit vector to which every cell that is not empty contributes equally."""
    cells = unit_length(cells.reshape(len(cells), -1))
    return cells[0] if len(cells) == 1 else unit_length(cells.ravel())
