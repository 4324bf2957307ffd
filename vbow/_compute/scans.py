"""Passes over pixels and descriptors, where NumPy would make more, or slower ones."""

import numpy as np

from vbow._compute.jit import brief_kernel, kernel

_RED, _BLUE = np.float32(0.2125), np.float32(0.0721)  # Rec. 709; green has the rest


def luma(rgb: np.ndarray, white: np.float32) -> np.ndarray:
    """The grey of (H, W, 3) samples, on a 0-1 scale."""
    grey = np.empty(rgb.shape[:2], np.float32)  # NumPy asks for huge pages, and Numba does not
    _fill_luma(rgb.ravel(), white, grey.ravel())
    return grey


@kernel
def _fill_luma(values: np.ndarray, white: np.float32, out: np.ndarray) -> None:
    for i in range(len(out)):
        red = np.float32(values[3 * i]) / white
        green = np.float32(values[3 * i + 1]) / white
        blue = np.float32(values[3 * i + 2]) / white
        # Written as differences, so that grey stored as RGB comes back exactly.
        out[i] = green + _RED * (red - green) + _BLUE * (blue - green)


@brief_kernel
def is_constant(pixels: np.ndarray, tolerance: float) -> bool:
    """Whether all (H, W, C) pixels are within `tolerance` of the first."""
    for row in range(pixels.shape[0]):
        for col in range(pixels.shape[1]):
            for channel in range(pixels.shape[2]):
                if abs(pixels[row, col, channel] - pixels[0, 0, channel]) > tolerance:
                    return False
    return True


@kernel
def is_bounded(values: np.ndarray, limit: np.float32) -> bool:
    """Whether every value of a flat array has a magnitude under `limit`, and so is not NaN."""
    bounded = True
    for i in range(len(values)):
        bounded &= abs(values[i]) < limit
    return bounded


@kernel
def subtract_mean(rows: np.ndarray) -> np.ndarray:
    """Centre float32 `rows` in place, and return their mean."""
    total, mean = np.zeros(rows.shape[1]), np.empty(rows.shape[1], np.float32)
    for i in range(len(rows)):
        for dim in range(len(mean)):
            total[dim] += rows[i, dim]
    for dim in range(len(mean)):
        mean[dim] = total[dim] / len(rows)
    for i in range(len(rows)):
        for dim in range(len(mean)):
            rows[i, dim] -= mean[dim]
    return mean
